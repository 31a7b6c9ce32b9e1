"""Boxes as offsets from reference boxes (Ren and others, equation 2). All are x1, y1, x2, y2 in float32."""

from __future__ import annotations

import tensorflow as tf
from keras.utils import bounding_boxes

_UNIT = [0.2, 0.2, 0.4, 0.4]  # brings usual offsets near 1
_LIMIT = 8.0  # keeps an untrained network's exponentials finite


def encode(references: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """The offsets (..., 4) that lead from `references` to `boxes`."""
    return bounding_boxes.encode_box_to_deltas(references, boxes, "xyxy", "xyxy", variance=_UNIT)


def decode(references: tf.Tensor, deltas: tf.Tensor) -> tf.Tensor:
    """The inverse of `encode`."""
    deltas = tf.clip_by_value(deltas, -_LIMIT, _LIMIT)
    return bounding_boxes.decode_deltas_to_boxes(references, deltas, "xyxy", "xyxy", variance=_UNIT)
