"""Faster R-CNN (Ren, He, Girshick and Sun, 2015), sized for a CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras.utils import bounding_boxes

from roi_detector.backbone import build_backbone
from roi_detector.deltas import decode
from roi_detector.head import RegionHead
from roi_detector.losses import proposal_loss, region_loss
from roi_detector.proposals import ProposalNetwork
from roi_detector.recipe import GRAIN, DetectorRecipe

_PHOTOS = tf.TensorSpec((None, None, None, 3), tf.uint8, name="images")
_PROPOSAL_OVERLAP = 0.5  # NMS between proposals is lax, so that several of them vote on each part
_VOTING_OVERLAP = 0.5
_FLOOR = 0.01  # the score below which a box is not worth returning
_MIRRORS = ((False, False), (True, False), (False, True), (True, True))  # left to right, top to bottom


@keras.saving.register_keras_serializable("revoca")
class FasterRCNN(keras.Model):
    """Calling the model computes its training loss; `locate` detects.

    settings: fields of `DetectorRecipe`, as JSON.
    """

    def __init__(self, classes: Sequence[str], settings: Mapping[str, Any], **kwargs: Any) -> None:
        # Mixed precision must not round the coordinates of boxes.
        super().__init__(autocast=False, **kwargs)
        self.classes = tuple(classes)
        self.recipe = recipe = DetectorRecipe().updated(settings)
        self.backbone = build_backbone(recipe.widths)
        self.proposer = ProposalNetwork(len(classes), recipe.anchors)
        self.head = RegionHead(len(classes), recipe.pool, recipe.hidden)
        self.proposer.build(self.backbone.output_shape[-1])
        self.head.build(self.backbone.output_shape)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {"classes": list(self.classes), "settings": self.recipe.as_json()}

    def call(self, batch: Mapping[str, tf.Tensor], training: bool = False) -> tf.Tensor:
        """Adds both stages' losses, and returns the head's logits.

        batch: images (batch, height, width, 3), uint8; hints (batch, n, 4), regions near the true boxes
        that teach the head before the proposals are any good; and the truth, as `losses` describes it.
        """
        maps = self.backbone(tf.cast(batch["images"], tf.float32), training=training)
        anchors, logits, deltas = self.proposer(maps[-1])
        self.add_loss(proposal_loss(anchors, logits, deltas, batch))
        scores = tf.reduce_max(tf.sigmoid(logits) * batch["known"][:, None], -1, keepdims=True)
        proposed = self._best(tf.stop_gradient(decode(anchors, deltas)), tf.stop_gradient(scores))
        regions = tf.concat([proposed.nmsed_boxes, batch["hints"]], 1)
        logits, deltas = self.head(maps, regions / _extent(batch["images"]))
        self.add_loss(region_loss(regions, logits, deltas, batch))
        return logits

    @tf.function(input_signature=[_PHOTOS], autograph=False)
    def locate(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        """Detects in images (batch, height, width, 3), uint8 RGB, of any one size.

        Returns boxes (batch, n, 4) as x1, y1, x2, y2 in the images' pixels, scores (batch, n) from the
        highest down, and classes (batch, n) as indices. Padding scores 0.
        """
        working = self._resized(images)
        views = tf.concat([tf.reverse(working, _axes(*mirror)) for mirror in _MIRRORS], 0)
        maps = self.backbone(views, training=False)
        regions, objectness, proposed = self._propose(maps[-1][: tf.shape(images)[0]], working)
        # The head scores how well a region fits, so it looks again at the regions that it has corrected.
        _, regions = self._examine(maps, regions)
        scores, regions = self._examine(maps, regions)
        # The head has seen little plain background, so the first stage has an equal say.
        scores = tf.sqrt(scores * tf.one_hot(proposed, len(self.classes)) * objectness[..., None])
        most = self.recipe.proposals
        boxes, kept, classes, _ = tf.image.combined_non_max_suppression(
            regions[:, :, None], scores, most, most * len(self.classes), self.recipe.overlap, _FLOOR
        )
        classes = tf.cast(classes, tf.int32)
        # The regions that NMS dropped vote on the box that it kept, which steadies it between photos.
        agree = bounding_boxes.compute_iou(boxes * _extent(working), regions * _extent(working), "xyxy")
        votes = tf.gather(tf.transpose(scores, (0, 2, 1)), classes, batch_dims=1) ** 2
        votes *= tf.cast(agree >= _VOTING_OVERLAP, tf.float32)
        boxes = tf.math.divide_no_nan(votes @ regions, tf.reduce_sum(votes, -1, keepdims=True))
        return {"boxes": boxes * _extent(images), "scores": kept, "classes": classes}

    @tf.function(input_signature=[_PHOTOS], autograph=False)
    def propose(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        """The first stage's regions, in the form that `locate` returns."""
        working = self._resized(images)
        boxes, scores, classes = self._propose(self.backbone(working, training=False)[-1], working)
        return {"boxes": boxes * _extent(images), "scores": scores, "classes": classes}

    def _resized(self, images: tf.Tensor) -> tf.Tensor:
        """Near the recipe's area and the images' shape, with sides that the backbone can halve."""
        shape = tf.cast(tf.shape(images)[1:3], tf.float32)
        grains = tf.round(shape * tf.math.rsqrt(tf.reduce_prod(shape)) * (self.recipe.size / GRAIN))
        return tf.image.resize(images, tf.cast(tf.maximum(grains, 1), tf.int32) * GRAIN, antialias=True)

    def _propose(self, features: tf.Tensor, working: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Regions (batch, n, 4) as fractions of the image, and their scores and classes."""
        anchors, logits, deltas = self.proposer(features)
        boxes, scores, classes, _ = self._best(decode(anchors, deltas), tf.sigmoid(logits))
        return boxes / _extent(working), scores, tf.cast(classes, tf.int32)

    def _best(self, boxes: tf.Tensor, scores: tf.Tensor) -> Any:
        """NMS of boxes (batch, n, 4) within each class of scores (batch, n, classes)."""
        each = self.recipe.proposals
        return tf.image.combined_non_max_suppression(
            boxes[:, :, None],
            scores,
            each,
            each * scores.shape[-1],
            _PROPOSAL_OVERLAP,
            _FLOOR,
            clip_boxes=False,
        )

    def _examine(self, maps: Sequence[tf.Tensor], regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The head's scores and corrected regions, averaged over the mirrored views in `maps`."""
        seen = tf.concat([_mirrored(regions, *mirror) for mirror in _MIRRORS], 0)
        logits, deltas = self.head(maps, seen)
        corrected = tf.split(decode(seen, deltas), len(_MIRRORS))
        boxes = [_mirrored(view, *mirror) for view, mirror in zip(corrected, _MIRRORS, strict=True)]
        scores = tf.reduce_mean(tf.split(tf.sigmoid(logits), len(_MIRRORS)), 0)
        return scores, tf.clip_by_value(tf.reduce_mean(boxes, 0), 0, 1)


def _extent(images: tf.Tensor) -> tf.Tensor:
    """Width, height, width, height: the box that covers the images."""
    return tf.cast(tf.gather(tf.shape(images), [2, 1, 2, 1]), tf.float32)


def _axes(across: bool, down: bool) -> tf.Tensor:
    return tf.constant([2] * across + [1] * down, tf.int32)


def _mirrored(regions: tf.Tensor, across: bool, down: bool) -> tf.Tensor:
    return tf.where([across, down, across, down], 1 - tf.roll(regions, 2, axis=-1), regions)
