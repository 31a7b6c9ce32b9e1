"""BioHash inside an exported graph. No feature leaves it."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from revoca_core.nn.packing import pack_signs
from revoca_core.protectors.biohash.projections import Shuffled
from revoca_core.protectors.hashing.hasher import Hasher
from revoca_core.protectors.protector import ServingGraph


def serving_graph(hasher: Hasher) -> ServingGraph:
    """The input "projection" holds the claimed subjects' keys, (units, subjects, ...).

    The output "bits" is (units, subjects, bits / 8). A unit is one image, or under the sum rule the
    images of a finger's parts, one after another.
    """
    projections, summed = hasher.transform, hasher.layout.summed

    def protect(features: tf.Tensor, projection: tf.Tensor) -> dict[str, tf.Tensor]:
        if summed > 1:
            features = _sum_rule(tf.reshape(features, (-1, summed, hasher.length)))
        if isinstance(projections, Shuffled):
            shuffled = tf.gather(tf.concat([features, -features], 1), projection, batch_dims=1)
            projected = tf.tensordot(shuffled, projections.shared, 1)
        else:
            projected = tf.einsum("ul,uslb->usb", features, projection)
        return {"bits": pack_signs(projected, 8 * projections.size)}

    example = hasher.keys([b"warm-up"], 0)[None]
    kind = np.int32 if isinstance(projections, Shuffled) else np.float32
    return ServingGraph({"projection": example.astype(kind)}, protect)


def _sum_rule(features: tf.Tensor) -> tf.Tensor:
    low, high = tf.reduce_min(features, -1, keepdims=True), tf.reduce_max(features, -1, keepdims=True)
    total = tf.reduce_sum((features - low) / tf.maximum(high - low, 1e-12), -2)
    return total - tf.reduce_mean(total, -1, keepdims=True)
