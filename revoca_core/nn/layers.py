"""Input preparation: Keras layers from pixels in 0..255 to what a network sees."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
from keras import ops


class Float32Layer(keras.layers.Layer):
    """A layer that computes in float32 under any dtype policy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})


@keras.saving.register_keras_serializable("revoca")
class LocalContrast(Float32Layer):
    """Local contrast normalisation, which takes out most of the lighting.

    The image in 0..1 is raised to `gamma`, loses its Gaussian blur of σ `blur`, and is divided by its
    deviation under a Gaussian of σ `window` plus `floor` times that deviation's mean.

    images: (batch, height, width, channels) in 0..255. Each channel is normalised on its own.
    """

    def __init__(self, gamma: float, blur: float, window: float, floor: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if min(gamma, blur, window) <= 0:
            raise ValueError(f"gamma, blur and window must be above 0. Received: {gamma}, {blur}, {window}")
        self.gamma, self.blur, self.window, self.floor = gamma, blur, window, floor

    def call(self, images: Any) -> Any:
        return ops.concatenate([self._normalised(images[..., at]) for at in range(images.shape[-1])], axis=-1)

    def _normalised(self, channel: Any) -> Any:
        light = ops.cast(channel, "float32") / 255
        if self.gamma != 1:
            light = ops.power(light, self.gamma)
        detail = light - _blur(light, self.blur)
        deviation = ops.sqrt(_blur(detail * detail, self.window))
        # The constant keeps rounding errors in a blank image from being raised to full contrast.
        floor = self.floor * ops.mean(deviation, axis=(1, 2), keepdims=True) + 1e-4
        return (detail / (deviation + floor))[..., None]

    def get_config(self) -> dict[str, Any]:
        own = {"gamma": self.gamma, "blur": self.blur, "window": self.window, "floor": self.floor}
        return {**super().get_config(), **own}


def gaussian_weights(length: int, centres: np.ndarray, sigma: float) -> np.ndarray:
    """(centres, length): how much each position takes from each centre. Every column sums to 1."""
    weights = np.exp(-0.5 * ((centres[:, None] - np.arange(length)) / sigma) ** 2)
    weights[weights < 1e-4] = 0  # subnormal floats are slow
    return (weights / weights.sum(axis=0)).astype(np.float32)


def apply_separably(images: Any, down: np.ndarray, across: np.ndarray) -> Any:
    """Multiplies (batch, h, w) by `down`, (h, H), and by `across`, (w, W), to give (batch, H, W)."""
    return ops.matmul(ops.matmul(down.T, images), across)


def _blur(images: Any, sigma: float) -> Any:
    down, across = (gaussian_weights(n, np.arange(n), sigma) for n in images.shape[1:])
    return apply_separably(images, down, across)
