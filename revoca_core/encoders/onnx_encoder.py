"""Runs a user's own pretrained network, from an ONNX file, through OpenCV."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from revoca_core.errors import InputError
from revoca_core.paths import Place, path_of
from revoca_core.process.quiet import silenced_in_a_command
from revoca_core.storage.arrays import bytes_array
from revoca_core.storage.parts import StoredPart

_USUAL_SIDE = 112  # for a network that takes any size
_LENGTHS = range(16, 8192 + 1)


class InputScaling(NamedTuple):
    """The network gets (pixels − mean) / std, from pixels in 0..255, with its channels in this `order`."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    order: str


class OnnxEncoder:
    """An `Encoder` of colour regions. `shape` is that of a region."""

    name, version, classifies = "onnx", 1, False

    def __init__(
        self, network: np.ndarray, shape: tuple[int, ...], channels_first: bool, scaling: InputScaling
    ) -> None:
        self._network, self.shape, self._channels_first, self._scaling = (
            network,
            shape,
            channels_first,
            scaling,
        )
        self._idle: list[cv2.dnn.Net] = []
        self._trial = self._vector(np.arange(np.prod(shape)).astype(np.uint8).reshape(shape))
        self.length = self._trial.size

    @classmethod
    def from_file(cls, file: Place, scaling: InputScaling) -> OnnxEncoder:
        import onnx
        from google.protobuf.message import DecodeError

        if not (path := path_of(file).expanduser()).is_file():
            raise InputError(f"{path}: no such file; name an ONNX file")
        try:
            model = onnx.load(path, "protobuf")  # with any weights that lie beside it
            weights = {tensor.name for tensor in model.graph.initializer}
            (source,) = (value for value in model.graph.input if value.name not in weights)
            _, *sizes = (size.dim_value or _USUAL_SIDE for size in source.type.tensor_type.shape.dim)
            height, width, channels = (*sizes[1:], 3) if sizes[0] == 3 else sizes
            network = bytes_array(model.SerializeToString())
            encoder = cls(network, (height, width, channels), sizes[0] == 3, scaling)
            if channels != 3 or encoder.length not in _LENGTHS or not np.isfinite(encoder._trial).all():
                raise ValueError
        except (DecodeError, onnx.checker.ValidationError, ValueError, IndexError, cv2.error) as error:
            raise InputError(
                f"{path}: not an ONNX network that OpenCV can run, from one colour image to "
                f"{_LENGTHS[0]} to {_LENGTHS[-1]:,} finite values; name another"
            ) from error
        return encoder

    def stored(self) -> StoredPart:
        settings = {"shape": self.shape, "channels_first": self._channels_first, **self._scaling._asdict()}
        return StoredPart(self.name, self.version, settings, {"network": self._network})

    @classmethod
    def restore(cls, part: StoredPart) -> OnnxEncoder:
        own = part.settings
        scaling = InputScaling(tuple(own["mean"]), tuple(own["std"]), own["order"])
        return cls(part.arrays["network"], tuple(own["shape"]), own["channels_first"], scaling)

    def encode(self, regions: np.ndarray) -> np.ndarray:
        return np.array([self._vector(region) for region in regions], np.float32).reshape(-1, self.length)

    def _vector(self, region: np.ndarray) -> np.ndarray:
        mean, std, order = self._scaling
        pixels = ((region if order == "RGB" else region[..., ::-1]) - np.array(mean)) / np.array(std)
        try:
            network = self._idle.pop()
        except IndexError:
            with silenced_in_a_command():
                network = cv2.dnn.readNetFromONNX(self._network)
        network.setInput(
            np.ascontiguousarray([pixels.transpose(2, 0, 1) if self._channels_first else pixels], np.float32)
        )
        vector = network.forward().flatten()
        self._idle.append(network)
        return vector
