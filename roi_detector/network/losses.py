"""What each stage should have said, and the loss for what it did say.

`truth` holds, for a batch: boxes (batch, m, 4), padded with zeros; labels (batch, m, classes), one-hot
and padded with zeros; and known (batch, classes), which is 1 where a photo labels every box of a class.
The scores of other classes get no loss on that photo: an unlabelled class is not background.
"""

from __future__ import annotations

from collections.abc import Mapping

import tensorflow as tf
from keras.utils import bounding_boxes

from roi_detector.network.deltas import encode

_BACKGROUND = 0.3  # the IoU below which an anchor or region shows no part
_FOREGROUND = 0.7  # the IoU from which a region should score 1
_NEAR_BEST = 0.75  # an anchor is positive with this share of the best IoU that any anchor has for its box


def proposal_loss(
    anchors: tf.Tensor, logits: tf.Tensor, deltas: tf.Tensor, truth: Mapping[str, tf.Tensor]
) -> tf.Tensor:
    """A focal loss over every anchor, in place of Ren and others' sampling, plus the box loss.

    anchors: (n, 4). logits: (batch, n, classes). deltas: (batch, n, 4).
    """
    overlaps = bounding_boxes.compute_iou(truth["boxes"], anchors, "xyxy")
    # Relative to each box's best anchor, so that small and narrow boxes get their share of positives.
    merit = tf.math.divide_no_nan(overlaps, tf.reduce_max(overlaps, 2, keepdims=True))
    boxes, labels = _matched(merit, truth)
    positive = tf.cast(tf.reduce_max(merit, 1) >= _NEAR_BEST, tf.float32)
    decided = tf.maximum(positive, tf.cast(tf.reduce_max(overlaps, 1) < _BACKGROUND, tf.float32))
    targets = labels * positive[..., None]
    focal = tf.square(targets - tf.sigmoid(logits)) * tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
    taught = decided[..., None] * truth["known"][:, None]
    scoring = tf.reduce_sum(focal * taught) / tf.maximum(tf.reduce_sum(positive), 1)
    return scoring + _box_loss(anchors, deltas, boxes, positive)


def region_loss(
    regions: tf.Tensor, logits: tf.Tensor, deltas: tf.Tensor, truth: Mapping[str, tf.Tensor]
) -> tf.Tensor:
    """Cross-entropy to a target that rises with the IoU, so that better boxes rank first, plus the box loss.

    regions and deltas: (batch, n, 4). logits: (batch, n, classes).
    """
    overlaps = bounding_boxes.compute_iou(truth["boxes"], regions, "xyxy")
    boxes, labels = _matched(overlaps, truth)
    quality = tf.clip_by_value((tf.reduce_max(overlaps, 1) - _BACKGROUND) / (_FOREGROUND - _BACKGROUND), 0, 1)
    positive = tf.sign(quality)
    entropy = tf.nn.sigmoid_cross_entropy_with_logits(labels * quality[..., None], logits)
    scoring = tf.reduce_mean(tf.reduce_sum(entropy * truth["known"][:, None], -1))
    return scoring + _box_loss(regions, deltas, boxes, positive)


def _matched(merit: tf.Tensor, truth: Mapping[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """The box and label with the highest merit (batch, m, n) for each of n candidates."""
    best = tf.argmax(merit, 1)
    return tf.gather(truth["boxes"], best, batch_dims=1), tf.gather(truth["labels"], best, batch_dims=1)


def _box_loss(references: tf.Tensor, deltas: tf.Tensor, boxes: tf.Tensor, positive: tf.Tensor) -> tf.Tensor:
    errors = tf.reduce_mean(tf.abs(deltas - encode(references, boxes)), -1)
    return tf.reduce_sum(errors * positive) / tf.maximum(tf.reduce_sum(positive), 1)
