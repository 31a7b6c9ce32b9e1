"""The scheme "dse". What only training needs is imported late, so that enrolment starts quickly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from revoca_core.scheme import Scheme

if TYPE_CHECKING:
    import keras
    import numpy as np

    from dse_tf.recipe import DseRecipe
    from revoca_core.data.training_set import TrainingSet
    from revoca_core.nn.trainer import Task


class DseTraining:
    def recipes(self) -> Mapping[str, DseRecipe]:
        from dse_tf.recipe import RECIPES

        return RECIPES

    def task(self, recipe: DseRecipe, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]) -> Task:
        from dse_tf.task import training_task

        return training_task(recipe, data, share)

    def encoder(self, recipe: DseRecipe, trained: keras.Model, images: np.ndarray) -> keras.Model:
        from dse_tf.model import encoder

        return encoder(recipe, trained)


SCHEME = Scheme(
    name="dse",
    title="Deep Secure Encoding",
    split="random",
    shots=lambda samples: min(10, (samples + 1) // 2),
    enrolment="retraining",
    takes_faces=True,
    training=DseTraining(),
)
