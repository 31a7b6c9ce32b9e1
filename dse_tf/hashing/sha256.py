"""SHA-256 (FIPS 180-4) in standard TensorFlow ops, which have no hash of their own."""

from __future__ import annotations

import math

import numpy as np
import tensorflow as tf

_PRIMES = [n for n in range(2, 312) if all(n % d for d in range(2, math.isqrt(n) + 1))]
# The first 32 bits of the fractional parts of the primes' square and cube roots.
_START, _ROUND = (
    (np.modf(root)[0] * 2**32).astype(np.uint32) for root in (np.sqrt(_PRIMES[:8]), np.cbrt(_PRIMES))
)


def sha256(messages: tf.Tensor) -> tf.Tensor:
    """From bytes, (rows, length) integers of a fixed length, to hexadecimal digests, (rows,) strings."""
    rows, length = tf.shape(messages)[0], messages.shape[1]
    tail = b"\x80" + bytes(-(length + 9) % 64) + (8 * length).to_bytes(8, "big")
    padded = tf.concat(
        [tf.cast(messages, tf.int64), tf.tile(tf.constant([list(tail)], tf.int64), (rows, 1))], 1
    )
    words = tf.reduce_sum(
        tf.reshape(padded, (rows, (length + len(tail)) // 4, 4)) * [2**24, 2**16, 2**8, 1], -1
    )
    schedule = tf.unstack(tf.cast(words, tf.uint32), axis=1)
    state = [tf.fill((rows,), tf.constant(word)) for word in _START]
    for start in range(0, len(schedule), 16):
        state = [
            old + new for old, new in zip(state, _compress(state, schedule[start : start + 16]), strict=True)
        ]
    shifted = tf.cast(tf.stack(state, 1), tf.int64)[..., None] // [2**24, 2**16, 2**8, 1] % 256
    return tf.strings.reduce_join(tf.gather([f"{byte:02x}" for byte in range(256)], shifted), axis=(2, 1))


def _compress(state: list[tf.Tensor], block: list[tf.Tensor]) -> list[tf.Tensor]:
    """The 64 rounds, as a loop in the graph. `w` is the next 16 words of the message schedule."""
    xor, both = tf.bitwise.bitwise_xor, tf.bitwise.bitwise_and

    def one_round(index: tf.Tensor, state: list[tf.Tensor], w: list[tf.Tensor]) -> tuple[object, ...]:
        a, b, c, d, e, f, g, h = state
        first = h + _mix(e, (6, 11, 25)) + xor(g, both(e, xor(f, g))) + tf.gather(_ROUND, index) + w[0]
        second = _mix(a, (2, 13, 22)) + xor(both(a, b), both(c, xor(a, b)))
        word = w[0] + _mix(w[1], (7, 18), 3) + w[9] + _mix(w[14], (17, 19), 10)
        return index + 1, [first + second, a, b, c, d + first, e, f, g], [*w[1:], word]

    return list(
        tf.while_loop(lambda index, *_: index < 64, one_round, (0, state, block), parallel_iterations=1)[1]
    )


def _mix(word: tf.Tensor, rotations: tuple[int, ...], shift: int = 0) -> tf.Tensor:
    """The exclusive or of the word rotated right by each of `rotations`, and shifted right by `shift`."""
    right, left = tf.bitwise.right_shift, tf.bitwise.left_shift
    mixed = right(word, shift) if shift else tf.zeros_like(word)
    for count in rotations:
        mixed = tf.bitwise.bitwise_xor(
            mixed, tf.bitwise.bitwise_or(right(word, count), left(word, 32 - count))
        )
    return mixed
