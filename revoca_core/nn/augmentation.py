"""Augmentation inside the graph."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
from keras import ops

from revoca_core.nn.layers import Float32Layer, apply_separably, gaussian_weights

_FIELD_POINTS = 4  # a smooth random field is interpolated from this many points a side


@keras.saving.register_keras_serializable("revoca")
class RandomDistortion(Float32Layer):
    """Moves, warps, relights and roughens each prepared image. Active in training only.

    images: (batch, height, width, channels), of about unit variance.

    Args:
        rotation: the largest turn, in degrees.
        scale: the largest change of size on each axis, as a share.
        shift: the largest move, as shares of (height, width).
        warp: the largest smooth displacement, in pixels.
        gain: the largest smooth change of contrast, as a share.
        noise: the largest standard deviation of pixel noise.
    """

    def __init__(
        self,
        rotation: float = 0.0,
        scale: float = 0.0,
        shift: tuple[float, float] = (0.0, 0.0),
        warp: float = 0.0,
        gain: float = 0.0,
        noise: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rotation, self.scale, self.shift = rotation, scale, tuple(shift)
        self.warp, self.gain, self.noise, self.seed = warp, gain, noise, seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, images: Any, training: bool = False) -> Any:
        if not training:
            return images
        batch, (height, width) = ops.shape(images)[0], images.shape[1:3]
        knots = [np.linspace(0, n - 1, _FIELD_POINTS, dtype=np.float32) for n in (height, width)]

        def draw(limit: float, side: int = 1) -> Any:
            return keras.random.uniform((batch, side, side), -1.0, 1.0, seed=self.seed_generator) * limit

        # Linear interpolation carries an affine map exactly, so the geometry is worked out on the knots.
        linear = [
            np.stack([np.interp(np.arange(n), at, unit) for unit in np.eye(_FIELD_POINTS)]).astype(np.float32)
            for n, at in zip((height, width), knots, strict=True)
        ]
        angle, zoom = draw(np.deg2rad(self.rotation).item()), 1 + draw(self.scale)
        y = (knots[0][:, None] - (height - 1) / 2) * (zoom + draw(self.scale / 2))
        x = (knots[1][None, :] - (width - 1) / 2) * zoom
        rows = ops.cos(angle) * y + ops.sin(angle) * x + draw(self.shift[0] * height) + (height - 1) / 2
        columns = ops.cos(angle) * x - ops.sin(angle) * y + draw(self.shift[1] * width) + (width - 1) / 2
        rows, columns = (
            apply_separably(at + draw(self.warp, _FIELD_POINTS), *linear) for at in (rows, columns)
        )
        moved = ops.stack([_sample(images[..., at], rows, columns) for at in range(images.shape[-1])])

        smooth = [gaussian_weights(n, at, n / 8) for n, at in zip((height, width), knots, strict=True)]
        gain = apply_separably(1 + draw(self.gain, _FIELD_POINTS), *smooth)
        # Uniform noise of unit variance, which is drawn several times faster than Gaussian noise.
        grain = keras.random.uniform(ops.shape(moved), -(3**0.5), 3**0.5, seed=self.seed_generator)
        return ops.transpose(moved * gain + grain * ops.abs(draw(self.noise)), (1, 2, 3, 0))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("rotation", "scale", "shift", "warp", "gain", "noise", "seed")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _sample(images: Any, rows: Any, columns: Any) -> Any:
    """Bilinear samples of one channel at (batch, height, width) positions. Outside the image they are 0."""
    padded = ops.pad(images, ((0, 0), (1, 2), (1, 2)))
    height, width = padded.shape[1:]
    rows, columns = ops.clip(rows + 1, 0, height - 2), ops.clip(columns + 1, 0, width - 2)
    top, left = ops.floor(rows), ops.floor(columns)
    first = ops.arange(ops.shape(images)[0], dtype="int32")[:, None, None] * (height * width)
    corner = ops.cast(top * width + left, "int32") + first
    flat = ops.reshape(padded, (-1,))
    a, b, c, d = (ops.take(flat[step:], corner, axis=0) for step in (0, 1, width, width + 1))
    across = columns - left
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return upper + (lower - upper) * (rows - top)
