"""FDFNet behind the interface of `revoca_core.scheme`. Keras is imported only by what needs it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fdfnet_tf.conditions import MEANINGS, TokenConditions
from fdfnet_tf.leak import recovered_features
from fdfnet_tf.protector import BioHashProtector
from fdfnet_tf.recipe import FAST, PAPER, FdfnetRecipe
from revoca_core.samples import Layout
from revoca_core.scheme import Leak, TrainingSet

if TYPE_CHECKING:
    import keras

    from revoca_core.training import Task


class Fdfnet:
    name = "fdfnet"
    title = "FDFNet with BioHash"
    recipes: Mapping[str, Any] = {"fast": FAST, "paper": PAPER}
    split = "first"
    retrains = False
    takes_parts = True
    meanings: Mapping[str, str] = MEANINGS

    def shots(self, samples: int) -> int:
        return (samples + 1) // 2

    def task(
        self, recipe: FdfnetRecipe, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]
    ) -> Task:
        from fdfnet_tf.task import training_task

        return training_task(recipe, data)

    def encoder(self, recipe: FdfnetRecipe, trained: keras.Model, images: np.ndarray) -> keras.Model:
        from fdfnet_tf.model import encoder

        return encoder(recipe, trained, images)

    def register_layers(self) -> None:
        import fdfnet_tf.model
        import fdfnet_tf.networks  # noqa: F401

    def protector(
        self, recipe: FdfnetRecipe, layout: Layout, length: int, run_token: bytes
    ) -> BioHashProtector:
        return BioHashProtector(recipe, layout, length, run_token)

    def conditions(
        self,
        protector: BioHashProtector,
        enrolled: Sequence[np.ndarray | None],
        tokens: Sequence[bytes],
        bits: Sequence[int],
        classes: np.ndarray | None,
    ) -> TokenConditions:
        return TokenConditions(protector, enrolled, tokens, bits, classes)

    def leak(
        self,
        protector: BioHashProtector,
        enrolled: Sequence[np.ndarray | None],
        tokens: Sequence[bytes],
        encode: Callable[[np.ndarray], np.ndarray],
        photos: np.ndarray,
    ) -> Leak:
        return recovered_features(protector, enrolled, tokens)

    def serving(
        self, protector: BioHashProtector
    ) -> tuple[Mapping[str, Any], Callable[..., Mapping[str, Any]]]:
        from fdfnet_tf.serving import protection

        return protection(protector)


SCHEME = Fdfnet()
