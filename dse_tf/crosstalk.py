"""Training noise that teaches the last layers to settle on one code."""

from __future__ import annotations

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("revoca")
class Crosstalk(keras.layers.Layer):
    """In training, adds up to `share` of two other examples to each one, and fades it by up to `share`.

    A hard probe's embedding is faint and resembles several subjects. Without such examples the network
    answers with a blend of their codes, which hashes to no template.

    x: (batch, length).
    """

    def __init__(self, share: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share, self.seed = share, seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, x: Any, training: bool = False) -> Any:
        if not training:
            return x
        drawn = keras.random.uniform((3, ops.shape(x)[0], 1), maxval=self.share, seed=self.seed_generator)
        first, second, fade = ops.unstack(ops.cast(drawn, self.compute_dtype))
        others = ops.stop_gradient(x)
        return (x + first * ops.roll(others, 1, axis=0) + second * ops.roll(others, 2, axis=0)) * (1 - fade)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "share": self.share, "seed": self.seed}
