"""Section 3.2.1: the crops of an image. They are numbered row by row, and then again for its mirror image."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
from keras import ops

from revoca_core.nn.layers import Float32Layer


def crop_pixels(size: tuple[int, int], crop: int) -> np.ndarray:
    """(crops, crop, crop): where each pixel of each crop lies in the flattened image."""
    image = np.arange(size[0] * size[1], dtype=np.int32).reshape(size)
    sides = np.stack([image, image[:, ::-1]])
    return np.lib.stride_tricks.sliding_window_view(sides, (crop, crop), axis=(1, 2)).reshape(-1, crop, crop)


@keras.saving.register_keras_serializable("revoca")
class Crops(Float32Layer):
    """Cuts one numbered crop from each image, or all of its crops when no numbers are given.

    images: (batch, height, width, 1). numbers: (batch,). The result is (batch or batch × crops, n, n, 1).
    """

    def __init__(self, crop: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.crop = crop

    def call(self, images: Any, numbers: Any = None) -> Any:
        height, width = images.shape[1:3]
        table = crop_pixels((height, width), self.crop)
        if numbers is None:
            crops = ops.take(ops.reshape(images, (-1, height * width)), table, axis=1)
        else:
            first = ops.arange(ops.shape(images)[0], dtype="int32")[:, None, None] * (height * width)
            crops = ops.take(ops.reshape(images, (-1,)), ops.take(table, numbers, axis=0) + first, axis=0)
        return ops.reshape(crops, (-1, self.crop, self.crop, 1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "crop": self.crop}
