"""What is trained: a classifier of fingers, whose features then serve any finger."""

from __future__ import annotations

import numpy as np

from fdfnet_tf.augmentor import augmented
from fdfnet_tf.model import frozen_encoder, training_model
from fdfnet_tf.recipe import FdfnetRecipe
from revoca_core.data.training_set import TrainingSet
from revoca_core.nn.trainer import Task
from revoca_core.quality.flaws import with_random_flaw


def training_task(recipe: FdfnetRecipe, data: TrainingSet) -> Task:
    """One network serves all parts. Parts whose features will be summed share a class."""
    samples, regions = np.nonzero(data.samples.present)
    images = data.samples.pixels[samples, regions]
    summed, each = data.layout.summed, data.layout.units
    labels = (data.owners[samples] * each + regions // summed).astype(np.int32)
    classes = len(data.tokens) * each

    def batch(indices: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        pixels, targets = images[indices % len(images)], labels[indices % len(images)]
        if recipe.augmentor:
            pixels = augmented(pixels, indices % (len(images) * recipe.views), data.seed)
        if recipe.flawed:
            for index in np.flatnonzero(rng.random(len(indices)) < recipe.flawed):
                pixels[index] = with_random_flaw(pixels[index], rng)
        if recipe.mirrored_classes:
            mirrored = rng.random(len(indices)) < 0.5
            pixels[mirrored] = pixels[mirrored, :, ::-1]
            targets[mirrored] += classes
        return pixels.reshape(*pixels.shape[:3], -1).astype(np.float32), targets

    if recipe.frozen:
        return Task(lambda: frozen_encoder(recipe, classes), 0, batch)
    outputs = classes * (2 if recipe.mirrored_classes else 1)
    return Task(
        lambda: training_model(recipe, outputs), max(len(images) * recipe.views, recipe.min_epoch), batch
    )
