"""DSE's protection step inside an exported graph. No code leaves it."""

from __future__ import annotations

import tensorflow as tf

from dse_tf.hashing.sha256 import sha256
from revoca_core.nn.packing import pack_signs
from revoca_core.protectors.protector import ServingGraph


def serving_graph(bits: int, crops: int) -> ServingGraph:
    """The outputs are each crop's "digests" and "confidence", both (batch, crops)."""

    def protect(vectors: tf.Tensor) -> dict[str, tf.Tensor]:
        codes = tf.reshape(pack_signs(vectors[..., :-1], bits), (-1, bits // 8))
        return {"digests": tf.reshape(sha256(codes), (-1, crops)), "confidence": vectors[..., -1]}

    return ServingGraph({}, protect)
