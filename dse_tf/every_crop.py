"""Runs a network on all the crops of an image without repeating the work that they share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import keras
from keras import layers, ops

from dse_tf.crops import Crops
from dse_tf.sliding import slide
from dse_tf.stochastic import Stochastic

_POINTWISE = (layers.BatchNormalization, layers.ReLU, layers.Dropout, Stochastic)


@keras.saving.register_keras_serializable("revoca")
class EveryCrop(keras.layers.Layer):
    """From images, (batch, height, width, 1), to each crop's logits and confidence, (batch, crops, bits + 1).

    The confidence is the embedding's size times the fourth power of its cosine with the nearest centre of
    `cosines`, or 1 without them. The cosine tells strangers from subjects. The size keeps the confidence from
    changing much with the number of subjects, which calibration relies on.

    Crops overlap, so unpadded convolutions and 2×2 max poolings run once on the whole image: each pooling
    keeps all its phases and doubles the dilation of what follows, and the first dense layer slides over
    the result. The results are those of one crop at a time, which is how any other network is run.
    """

    def __init__(self, network: keras.Model, cosines: keras.Layer | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = network
        self.cosines = cosines

    def build(self, input_shape: tuple[int, ...]) -> None:
        if self.cosines is not None and not self.cosines.built:
            self.cosines.build(self.network.get_layer("embedding").output.shape)

    def call(self, images: Any) -> Any:
        crop = self.network.input_shape[1]
        rows, columns = (side - crop + 1 for side in images.shape[1:3])
        if _can_share(self.network):
            logits, embedding = self._shared(images, rows, columns)
        else:
            crops = Crops(crop)(images)
            logits, embedding = (
                with_embedding(self.network)(crops) if self.cosines else (self.network(crops), None)
            )
        if self.cosines is None:
            confidence = ops.ones_like(logits[:, :1])
        else:
            nearest = ops.relu(ops.max(self.cosines(embedding), axis=-1, keepdims=True))
            size = ops.sqrt(ops.mean(embedding * embedding, axis=-1, keepdims=True))
            confidence = ops.square(nearest * nearest) * size
        vectors = ops.concatenate([logits, confidence], axis=-1)
        return ops.reshape(vectors, (-1, 2 * rows * columns, vectors.shape[-1]))

    def _shared(self, images: Any, rows: int, columns: int) -> tuple[Any, Any]:
        x = ops.reshape(ops.stack([images, ops.flip(images, axis=2)], axis=1), (-1, *images.shape[1:]))
        step, embedding = 1, None
        window: tuple[int, ...] = ()  # the first dense layer's input, until that layer is reached
        for layer in self.network.layers:
            if isinstance(layer, layers.Conv2D):
                x = _affine(layer, ops.conv(x, layer.kernel, dilation_rate=step))
            elif isinstance(layer, layers.MaxPooling2D):
                x = ops.maximum(x[:, step:], x[:, :-step])
                x = ops.maximum(x[:, :, step:], x[:, :, :-step])
                step *= 2
            elif isinstance(layer, layers.Flatten):
                window = tuple(layer.input.shape[1:])
            elif isinstance(layer, layers.Dense) and window:
                x = slide(x, ops.reshape(layer.kernel, (*window, layer.units)), step, rows, columns)
                x, window = _affine(layer, x), ()
            else:
                x = layer(x)
            if layer.name == "embedding":
                embedding = x
        return x, embedding

    def get_config(self) -> dict[str, Any]:
        parts = {
            name: keras.saving.serialize_keras_object(getattr(self, name)) for name in ("network", "cosines")
        }
        return {**super().get_config(), **parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> EveryCrop:
        parts = {name: keras.saving.deserialize_keras_object(config[name]) for name in ("network", "cosines")}
        return cls(**{**config, **parts})


def with_embedding(network: keras.Model) -> keras.Model:
    """The network with a second output, that of its layer named "embedding"."""
    return keras.Model(network.inputs[0], [network.outputs[0], network.get_layer("embedding").output])


def _affine(layer: keras.Layer, x: Any) -> Any:
    return layer.activation(x + layer.bias if layer.use_bias else x)


def _can_share(network: keras.Model) -> bool:
    if not isinstance(network, keras.Sequential):
        return False
    remaining: Iterator[keras.Layer] = iter(network.layers)
    for layer in remaining:
        if type(layer) is layers.Flatten:
            return type(next((a for a in remaining if type(a) is not layers.Dropout), None)) is layers.Dense
        if type(layer) is layers.Conv2D:
            plain = (layer.strides, layer.dilation_rate, layer.padding) == ((1, 1), (1, 1), "valid")
        elif type(layer) is layers.MaxPooling2D:
            plain = (layer.pool_size, layer.strides, layer.padding) == ((2, 2), (2, 2), "valid")
        else:
            plain = type(layer) in _POINTWISE
        if not plain:
            return False
    return False
