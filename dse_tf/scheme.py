"""Deep Secure Encoding behind the interface of `revoca_core.scheme`. Keras is imported only when needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dse_tf.conditions import MEANINGS, Scenarios
from dse_tf.leak import recovered_codes
from dse_tf.protector import CodeProtector
from dse_tf.recipe import FAST, PAPER, DseRecipe
from revoca_core.errors import RevocaError
from revoca_core.samples import Layout
from revoca_core.scheme import Leak, TrainingSet

if TYPE_CHECKING:
    import keras

    from revoca_core.training import Task


class Dse:
    name = "dse"
    title = "Deep Secure Encoding"
    recipes: Mapping[str, Any] = {"fast": FAST, "paper": PAPER}
    split = "random"
    retrains = True
    takes_parts = False
    meanings: Mapping[str, str] = MEANINGS

    def shots(self, samples: int) -> int:
        return min(10, (samples + 1) // 2)

    def task(self, recipe: DseRecipe, data: TrainingSet, share: Callable[[np.ndarray], np.ndarray]) -> Task:
        from dse_tf.task import training_task

        return training_task(recipe, data, share)

    def encoder(self, recipe: DseRecipe, trained: keras.Model, images: np.ndarray) -> keras.Model:
        from dse_tf.model import encoder

        return encoder(recipe, trained)

    def register_layers(self) -> None:
        import dse_tf.model  # noqa: F401

    def protector(self, recipe: DseRecipe, layout: Layout, length: int, run_token: bytes) -> CodeProtector:
        return CodeProtector(recipe)

    def conditions(
        self,
        protector: CodeProtector,
        enrolled: Sequence[np.ndarray | None],
        tokens: Sequence[bytes],
        bits: Sequence[int],
        classes: np.ndarray | None,
    ) -> Scenarios:
        if bits:
            raise RevocaError(
                "--bits: a DSE network learns codes of one length; train it again with --bits N"
            )
        return Scenarios(protector, tokens)

    def leak(
        self,
        protector: CodeProtector,
        enrolled: Sequence[np.ndarray | None],
        tokens: Sequence[bytes],
        encode: Callable[[np.ndarray], np.ndarray],
        photos: np.ndarray,
    ) -> Leak:
        return recovered_codes(protector, tokens, encode, photos)

    def serving(self, protector: CodeProtector) -> tuple[Mapping[str, Any], Callable[..., Mapping[str, Any]]]:
        from dse_tf.serving import protection

        return protection(protector)


SCHEME = Dse()
