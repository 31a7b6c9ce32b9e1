"""What the weights give away: the network maps nearly any picture to some enrolled code."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from dse_tf.hashing.codes import HashGallery, template_of
from revoca_core.images.reading import resize
from revoca_core.protectors.measuring import Encode, Leak

_TRIES_A_SUBJECT = 20
_MOST_TRIES = 4000
_AT_ONCE = 128


def recovered_codes(tokens: Sequence[bytes], bits: int, encode: Encode, photos: np.ndarray) -> Leak:
    """Shows the network noise and strangers' `photos`, and counts the templates that some crop hashes to."""
    gallery = HashGallery([template_of(token, bits) for token in tokens])
    rng = np.random.default_rng(0)
    sides = rng.choice([6, 8, 12, 16, 24], min(_TRIES_A_SUBJECT * len(tokens), _MOST_TRIES))
    noise = [
        resize(Image.fromarray(rng.integers(0, 256, (n, n), np.uint8)), (photos.shape[1], photos.shape[2]))
        for n in sides
    ]
    pictures = np.concatenate([noise, photos[:_MOST_TRIES]])
    found: set[int] = set()
    for start in range(0, len(pictures), _AT_ONCE):
        found.update(np.unique(gallery.matches(encode(pictures[start : start + _AT_ONCE])[:, None])).tolist())
    return Leak(
        "Share of the secret codes that the weights give away",
        len(found - {-1}) / len(tokens),
        f"The network was shown {len(noise):,} pictures of noise and {len(pictures) - len(noise):,} photos "
        "of strangers. A code counts as given away when any of them produced it. A longer search finds more.",
    )
