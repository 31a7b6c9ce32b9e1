"""Section 4.3: what is trained. Every crop of every sample is mapped to its subject's code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dse_tf.composites import Composites
from dse_tf.hashing.codes import code_of
from dse_tf.model import training_model
from dse_tf.recipe import DseRecipe
from revoca_core.data.training_set import TrainingSet
from revoca_core.nn.trainer import Task


def training_task(recipe: DseRecipe, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]) -> Task:
    codes = share(np.stack([code_of(token, recipe.bits) for token in data.tokens])).astype(np.float32)
    images = data.samples.pixels[:, 0]
    composites = Composites(recipe, images, data.owners, data.seed)
    outputs = np.concatenate([codes, np.full_like(codes[:1], 0.5)])  # the last row is nobody's

    def batch(indices: np.ndarray, rng: np.random.Generator) -> tuple[Any, Any]:
        crops, samples = np.divmod(indices % (len(images) * recipe.crops), len(images))
        pixels, owners = composites(samples, rng)
        targets = {"code": outputs[owners]}
        if recipe.margin_weight:
            targets["subject"] = owners.astype(np.int32)
        return {"pixels": pixels[..., None], "crop": crops.astype(np.int32)}, targets

    examples = max(len(images) * recipe.crops, recipe.min_epoch)
    return Task(lambda: training_model(recipe, len(codes)), examples, batch)
