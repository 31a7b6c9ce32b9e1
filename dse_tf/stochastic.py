"""The stochastic activation of section 3.2."""

from __future__ import annotations

from typing import Any

import keras


@keras.saving.register_keras_serializable("revoca")
class Stochastic(keras.layers.Layer):
    """η + s(x + η) with η ~ N(0, stddev²) in training, and s(x) otherwise.

    The gradient is the paper's straight-through one: η counts as a constant, which leaves s'(x + η).
    """

    def __init__(
        self, stddev: float, activation: Any = "relu", seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if stddev < 0:
            raise ValueError(f"stddev must not be negative. Received: stddev={stddev}")
        self.stddev = stddev
        self.activation = keras.activations.get(activation)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, x: Any, training: bool = False) -> Any:
        if not training:
            return self.activation(x)
        eta = keras.random.normal(keras.ops.shape(x), stddev=self.stddev, seed=self.seed_generator)
        eta = keras.ops.cast(eta, self.compute_dtype)
        return eta + self.activation(x + eta)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return {**super().get_config(), "stddev": self.stddev, "activation": activation, "seed": self.seed}
