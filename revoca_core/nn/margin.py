"""The large-margin cosine loss (CosFace: Wang and others, 2018) and its head."""

from __future__ import annotations

from typing import Any

import keras
from keras import ops

from revoca_core.nn.layers import Float32Layer


@keras.saving.register_keras_serializable("revoca")
class Cosines(Float32Layer):
    """From embeddings, (batch, length), to their cosines with one learnt centre a class, (batch, classes)."""

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.centres = self.add_weight((input_shape[-1], self.classes), "glorot_uniform", name="centres")

    def call(self, embeddings: Any) -> Any:
        return ops.matmul(ops.normalize(embeddings, axis=-1), ops.normalize(self.centres, axis=0))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "classes": self.classes}


@keras.saving.register_keras_serializable("revoca")
class MarginLoss(keras.losses.Loss):
    """Cross-entropy on `scale` × cosines, after taking `margin` from the true class's.

    With `nobody`, one more class has that fixed cosine. Its examples push every other cosine below it.
    """

    def __init__(self, scale: float, margin: float, nobody: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.margin, self.nobody = scale, margin, nobody

    def call(self, labels: Any, cosines: Any) -> Any:
        if self.nobody is not None:
            cosines = ops.pad(cosines, ((0, 0), (0, 1)), constant_values=self.nobody)
        truth = ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), cosines.shape[-1])
        logits = self.scale * (cosines - self.margin * truth)
        return ops.categorical_crossentropy(truth, logits, from_logits=True)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale, "margin": self.margin, "nobody": self.nobody}
