"""Section 2 and Figure 4: fixed filters, then ReLU, then a trainable 1×1 convolution."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from fdfnet_tf.filters import border_cells, lbc_filters, ordinal_filters
from fdfnet_tf.folding import folded


class FrozenConv2D(keras.layers.Conv2D):
    """A Conv2D that stays non-trainable when the model around it is thawed."""

    @property
    def trainable(self) -> bool:
        return False

    @trainable.setter
    def trainable(self, value: bool) -> None:
        pass


class FixedFilters(keras.layers.Layer):
    """A non-trainable Conv2D, ReLU, and a trainable 1×1 Conv2D to `channels`. Subclasses give `kernel`.

    With `normalise`, batch normalisation stands before the ReLU.
    """

    def __init__(
        self,
        filters: int,
        size: Sequence[int] = (3, 5),
        channels: int = 1,
        strides: int = 1,
        normalise: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.size, self.channels = filters, (size[0], size[1]), channels
        self.strides, self.normalise = strides, normalise
        policy = self.dtype_policy
        self.fixed = FrozenConv2D(
            filters,
            self.size,
            strides,
            "same",
            use_bias=False,
            kernel_initializer=lambda shape, dtype: keras.ops.cast(self.kernel(tuple(shape)), dtype),
            trainable=False,
            dtype=policy,
        )
        self.norm = keras.layers.BatchNormalization(momentum=0.9, dtype=policy) if normalise else None
        self.mix = keras.layers.Conv2D(channels, 1, use_bias=False, dtype=policy)

    def kernel(self, shape: tuple[int, ...]) -> np.ndarray:
        """The fixed filters, (height, width, input channels, filters)."""
        raise NotImplementedError

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.fixed.build(input_shape)
        maps = self.fixed.compute_output_shape(input_shape)
        if self.norm is not None:
            self.norm.build(maps)
        self.mix.build(maps)

    def bit_maps(self, images: Any, training: bool = False) -> Any:
        """Figure 5: the filters' responses after the ReLU, (batch, height, width, filters)."""
        maps = self.fixed(images)
        return keras.ops.relu(maps if self.norm is None else self.norm(maps, training=training))

    def call(self, images: Any, training: bool = False) -> Any:
        plain = self.norm is None and type(self).bit_maps is FixedFilters.bit_maps
        single = (images.shape[0], images.shape[-1], self.channels, self.strides) == (1, 1, 1, 1)
        if plain and single and self.compute_dtype == "float32" and not training:  # as LiteRT runs it
            return folded(images, self.fixed.kernel, self.mix.kernel)
        return self.mix(self.bit_maps(images, training))

    def get_config(self) -> dict[str, Any]:
        names = ("filters", "size", "channels", "strides", "normalise")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@keras.saving.register_keras_serializable("revoca")
class Ordinal(FixedFilters):
    """A bubble ordinal pattern (BOP) layer on one channel: a filter for each gap and border cell."""

    def __init__(self, gaps: Sequence[int], size: Sequence[int] = (3, 5), **kwargs: Any) -> None:
        cells = len(border_cells(*size))
        if not gaps or not all(0 < gap < cells for gap in gaps):
            raise ValueError(f"gaps must lie between 1 and {cells - 1}. Received: gaps={gaps}")
        super().__init__(**{**kwargs, "filters": len(gaps) * cells, "size": size})
        self.gaps = tuple(gaps)

    def kernel(self, shape: tuple[int, ...]) -> np.ndarray:
        if shape[2] != 1:
            raise ValueError(f"An ordinal layer takes one channel. Received: {shape[2]}")
        return ordinal_filters(self.size, self.gaps)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "gaps": self.gaps}


@keras.saving.register_keras_serializable("revoca")
class LocalBinary(FixedFilters):
    """A local binary convolution (LBC) layer: random filters of -1, 0 and 1, `sparsity` of them 0."""

    def __init__(self, filters: int, sparsity: float = 0.5, seed: int | None = None, **kwargs: Any) -> None:
        if not 0 <= sparsity < 1:
            raise ValueError(f"sparsity must be from 0 to below 1. Received: sparsity={sparsity}")
        super().__init__(filters, **kwargs)
        self.sparsity = sparsity
        self.seed = random.randrange(2**31) if seed is None else seed

    def kernel(self, shape: tuple[int, ...]) -> np.ndarray:
        return lbc_filters(shape, self.sparsity, self.seed)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sparsity": self.sparsity, "seed": self.seed}
