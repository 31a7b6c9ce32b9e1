"""Trains one detector on several YOLO sets, each of which may label only some of the classes."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from revoca_core.images.reading import read_all, read_image
from revoca_core.nn.trainer import Task, Trainer
from roi_detector.detector import at_area
from roi_detector.network.faster_rcnn import FasterRCNN
from roi_detector.recipe import DetectorRecipe
from roi_detector.training import self_labelling
from roi_detector.training.examples import Batches, Example
from roi_detector.yolo.sets import Photo, YoloSet


def fit_detector(sets: Sequence[YoloSet], recipe: DetectorRecipe, trainer: Trainer) -> FasterRCNN:
    """A detector of every class of `sets`, trained on their training splits.

    If one set has knuckles without nails and another has nails, a first stage learns enough to label
    the missing nails, and the second goes on from its weights with those labels added.
    """
    classes = list(dict.fromkeys(name for labelled in sets for name in labelled.classes))
    photos = [(photo, labelled) for labelled in sets for photo in labelled.train]
    examples = read_all(lambda item: example_of(*item, recipe.size), photos)

    def fit(stage: str, shown: list[Example], share: float, start: FasterRCNN | None = None) -> FasterRCNN:
        def build() -> FasterRCNN:
            model = FasterRCNN(classes, recipe.as_json())
            if start is not None:
                model.set_weights(start.get_weights())
            return model

        task = Task(build, len(shown), Batches(shown, classes, recipe))
        return trainer.fit(task, dataclasses.replace(recipe, epochs=recipe.epochs * share), stage)

    if not (recipe.self_labelling and self_labelling.applies(examples)):
        return fit("detector", examples, 1)
    guessed = self_labelling.with_nails(examples, recipe, None)
    labeller = fit("labeller", guessed, recipe.self_labelling)
    labelled = self_labelling.with_nails(examples, recipe, labeller.detector())
    return fit("detector", labelled, 1 - recipe.self_labelling, labeller)


def example_of(photo: Photo, labelled: YoloSet, size: int) -> Example:
    image = at_area(read_image(photo.path, "RGB"), size)
    return Example(np.asarray(image), photo.boxes.scaled(*image.size), frozenset(labelled.classes))
