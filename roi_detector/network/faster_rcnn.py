"""Faster R-CNN (Ren, He, Girshick and Sun, 2015), sized for a CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf
from keras.utils import bounding_boxes

from roi_detector.detector import Detector
from roi_detector.network.backbone import build_backbone
from roi_detector.network.deltas import decode
from roi_detector.network.head import RegionHead
from roi_detector.network.losses import proposal_loss, region_loss
from roi_detector.network.proposals import ProposalNetwork
from roi_detector.recipe import DetectorRecipe

_Found: TypeAlias = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # boxes, scores and classes

_IMAGE = tf.TensorSpec((1, None, None, 3), tf.uint8)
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
        self.recipe = recipe = DetectorRecipe.from_json(settings)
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
        most = self.recipe.proposals
        boxes, scores = tf.stop_gradient(decode(anchors, deltas)[:, :, None]), tf.stop_gradient(scores)
        proposed = tf.image.combined_non_max_suppression(
            boxes, scores, most, most, _PROPOSAL_OVERLAP, _FLOOR, clip_boxes=False
        )
        regions = tf.concat([proposed.nmsed_boxes, batch["hints"]], 1)
        logits, deltas = self.head(maps, regions / _extent(batch["images"]))
        self.add_loss(region_loss(regions, logits, deltas, batch))
        return logits

    def detector(self) -> Detector:
        """Detects with these weights, through TensorFlow."""
        return Detector(self.classes, self.recipe.size, self.recipe.threshold, self.locate)

    def first_stage(self) -> Detector:
        """Detects the regions that the first stage hands to the second."""
        return Detector(self.classes, self.recipe.size, 0, self._proposals)

    @tf.function(input_signature=[_IMAGE], autograph=False)
    def locate(self, image: tf.Tensor) -> _Found:
        """Detects in one RGB image of one of the recipe's shapes, in operations that LiteRT has too.

        Returns boxes (n, 4) as x1, y1, x2, y2 in the image's pixels, scores (n,) from the highest down,
        and classes (n,) as indices. Padding scores 0.
        """
        views = tf.concat([_flipped(tf.cast(image, tf.float32), *mirror) for mirror in _MIRRORS], 0)
        maps, extent = self.backbone(views, training=False), _extent(image)
        proposals, objectness, proposed = self._propose(maps[-1][:1])
        # The head scores how well a region fits, so it looks again at the regions that it has corrected.
        _, regions = self._examine(maps, proposals / extent)
        scores, regions = self._examine(maps, regions)
        regions *= extent
        # The head has seen little plain background, so the first stage has an equal say.
        scores = tf.sqrt(scores * tf.one_hot(proposed, len(self.classes)) * objectness[:, None])
        boxes, kept, classes = self._suppress(regions, scores, self.recipe.overlap)
        # The regions that NMS dropped vote on the box that it kept, which steadies it between photos.
        agree = bounding_boxes.compute_iou(boxes, regions, "xyxy") >= _VOTING_OVERLAP
        votes = tf.gather(tf.transpose(scores), classes) ** 2 * tf.cast(agree, tf.float32)
        return votes @ regions / tf.maximum(tf.reduce_sum(votes, -1, keepdims=True), 1e-12), kept, classes

    def _proposals(self, image: tf.Tensor) -> _Found:
        return self._propose(self.backbone(tf.cast(image, tf.float32), training=False)[-1])

    def _propose(self, features: tf.Tensor) -> _Found:
        anchors, logits, deltas = self.proposer(features)
        return self._suppress(decode(anchors, deltas)[0], tf.sigmoid(logits[0]), _PROPOSAL_OVERLAP)

    def _suppress(self, boxes: tf.Tensor, scores: tf.Tensor, overlap: float) -> _Found:
        """NMS of boxes (n, 4) within each class of scores (n, classes)."""
        each = self.recipe.proposals
        kept_rows, kept_scores = [], []
        for column in tf.unstack(scores, axis=1):
            rows, count = tf.raw_ops.NonMaxSuppressionV4(
                boxes=boxes,
                scores=column,
                max_output_size=each,
                iou_threshold=overlap,
                score_threshold=_FLOOR,
                pad_to_max_output_size=True,
            )
            kept_rows.append(tf.ensure_shape(rows, [each]))
            kept_scores.append(tf.gather(column, kept_rows[-1]) * tf.cast(tf.range(each) < count, tf.float32))
        best, order = tf.math.top_k(tf.concat(kept_scores, 0), each * len(kept_rows))
        return tf.gather(boxes, tf.gather(tf.concat(kept_rows, 0), order)), best, order // each

    def _examine(self, maps: Sequence[tf.Tensor], regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The head's scores and corrected regions, averaged over the mirrored views in `maps`."""
        seen = tf.stack([_mirrored(regions, *mirror) for mirror in _MIRRORS])
        logits, deltas = self.head(maps, seen)
        corrected = tf.unstack(decode(seen, deltas))
        boxes = [_mirrored(view, *mirror) for view, mirror in zip(corrected, _MIRRORS, strict=True)]
        return tf.reduce_mean(tf.sigmoid(logits), 0), tf.clip_by_value(tf.reduce_mean(boxes, 0), 0, 1)


def _extent(images: tf.Tensor) -> tf.Tensor:
    """Width, height, width, height: the box that covers the images."""
    return tf.cast(tf.gather(tf.shape(images), [2, 1, 2, 1]), tf.float32)


def _flipped(images: tf.Tensor, across: bool, down: bool) -> tf.Tensor:
    return tf.reverse(images, [1] * down + [2] * across) if across or down else images


def _mirrored(regions: tf.Tensor, across: bool, down: bool) -> tf.Tensor:
    return tf.where([across, down, across, down], 1 - tf.roll(regions, 2, axis=-1), regions)
