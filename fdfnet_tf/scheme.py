"""The scheme "fdfnet". What only training needs is imported late, so that enrolment starts quickly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from revoca_core.scheme import Scheme

if TYPE_CHECKING:
    import keras
    import numpy as np

    from fdfnet_tf.recipe import FdfnetRecipe
    from revoca_core.data.training_set import TrainingSet
    from revoca_core.nn.trainer import Task


class FdfnetTraining:
    def recipes(self) -> Mapping[str, FdfnetRecipe]:
        from fdfnet_tf.recipe import RECIPES

        return RECIPES

    def task(
        self, recipe: FdfnetRecipe, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]
    ) -> Task:
        from fdfnet_tf.task import training_task

        return training_task(recipe, data)

    def encoder(self, recipe: FdfnetRecipe, trained: keras.Model, images: np.ndarray) -> keras.Model:
        from fdfnet_tf.model import encoder

        return encoder(recipe, trained, images)


SCHEME = Scheme(
    name="fdfnet",
    title="FDFNet",
    split="first",
    shots=lambda samples: (samples + 1) // 2,
    takes_parts=True,
    training=FdfnetTraining(),
)
