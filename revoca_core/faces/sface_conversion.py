"""Rewrites SFace's ONNX file for LiteRT, which runs it faster and starts sooner than OpenCV does.

SFace is one chain of convolutions, each with a batch normalisation and a PReLU, and then a dense layer. The
normalisations are folded into the weights beside them, and the channels move to the last axis. The weights
that mix channels are rounded to 8 bits. That makes the file a quarter of its size, and leaves the vectors at
a cosine of about 0.9995 to OpenCV's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from revoca_core.faces.sface import SHAPE

_OPERATORS = schema.BuiltinOperator


def convert_sface(content: bytes) -> bytes:
    """A LiteRT model from (1, 112, 112, 3) RGB in 0..255 to (1, 128)."""
    graph = onnx.load_from_string(content).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def weights(node: onnx.NodeProto) -> list[np.ndarray]:
        return [constants[name] for name in node.input[1:]]

    def scale_and_shift(normalisation: onnx.NodeProto) -> tuple[np.ndarray, np.ndarray]:
        gamma, beta, mean, variance = weights(normalisation)
        scale = gamma / np.sqrt(variance + onnx.helper.get_node_attr_value(normalisation, "epsilon"))
        return scale, beta - mean * scale

    subtract, multiply, *blocks, before, _dropout, _flatten, dense, after = graph.node
    chain = _Chain((1, *SHAPE))
    chain.add(_OPERATORS.SUB, weights(subtract), schema.SubOptionsT())
    chain.add(_OPERATORS.MUL, weights(multiply), schema.MulOptionsT())
    for convolution, normalisation, activation in zip(blocks[::3], blocks[1::3], blocks[2::3], strict=True):
        (kernel,), (scale, shift) = weights(convolution), scale_and_shift(normalisation)
        stride, _ = onnx.helper.get_node_attr_value(convolution, "strides")
        chain.convolve(kernel * scale[:, None, None, None], shift, stride)
        chain.add(_OPERATORS.PRELU, [weights(activation)[0].reshape(1, 1, -1)])

    (matrix, bias), (scale, shift) = weights(dense), scale_and_shift(before)
    matrix = matrix.reshape(len(bias), len(scale), -1).transpose(0, 2, 1)
    matrix, bias = (matrix * scale).reshape(len(bias), -1), bias + matrix.sum(axis=1) @ shift
    scale, shift = scale_and_shift(after)
    folded = [matrix * scale[:, None], bias * scale + shift]
    chain.add(_OPERATORS.FULLY_CONNECTED, folded, schema.FullyConnectedOptionsT(), (1, len(bias)))
    return chain.packed()


class _Chain:
    """A LiteRT model in which each operator takes the output of the one before, and constants."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._buffers = [schema.BufferT()]
        self._codes: list[int] = []
        self._shape, self._graph.inputs = shape, [self._tensor(shape)]

    def add(
        self, code: int, constants: Sequence[np.ndarray], options: Any = None, shape: tuple[int, ...] = ()
    ) -> None:
        """`shape` is that of the output, if it differs from the input's."""
        inputs = [len(self._graph.tensors) - 1, *(self._tensor(array.shape, array) for array in constants)]
        self._shape = shape or self._shape
        self._graph.outputs = [self._tensor(self._shape)]
        self._codes += [] if code in self._codes else [code]
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        self._graph.operators.append(
            schema.OperatorT(self._codes.index(code), inputs, self._graph.outputs, kind, options)
        )

    def convolve(self, kernel: np.ndarray, bias: np.ndarray, stride: int) -> None:
        """`kernel` is as ONNX has it: (outputs, inputs, height, width), with one input if it is depthwise."""
        _, side, _, channels = self._shape
        options = {"padding": schema.Padding.SAME, "strideH": stride, "strideW": stride}
        if stride > 1:  # ONNX pads before the first pixel, where LiteRT would pad after the last
            edges = np.array([[0, 0], [1, 0], [1, 0], [0, 0]], np.int32)
            self.add(_OPERATORS.PAD, [edges], schema.PadOptionsT(), (1, side + 1, side + 1, channels))
            options["padding"] = schema.Padding.VALID
        shape = (1, side // stride, side // stride, len(kernel))
        if kernel.shape[1] == 1:
            depthwise = schema.DepthwiseConv2DOptionsT(**options, depthMultiplier=1)
            self.add(_OPERATORS.DEPTHWISE_CONV_2D, [kernel.transpose(1, 2, 3, 0), bias], depthwise, shape)
        else:
            plain = schema.Conv2DOptionsT(**options)
            self.add(_OPERATORS.CONV_2D, [kernel.transpose(0, 2, 3, 1), bias], plain, shape)

    def packed(self) -> bytes:
        codes = [schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in self._codes]
        model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[self._graph], buffers=self._buffers)
        builder = flatbuffers.Builder(0)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, shape: tuple[int, ...], values: np.ndarray | None = None) -> int:
        tensor = schema.TensorT(shape=list(shape))
        if values is not None:
            if _mixes_channels(values):
                steps = np.abs(values).max(axis=-1, keepdims=True) / 127
                values = np.rint(values / steps).astype(np.int8)
                tensor.quantization = schema.QuantizationParametersT(
                    scale=steps.ravel(), zeroPoint=[0] * len(steps)
                )
            tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
            tensor.buffer = len(self._buffers)
            self._buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1


def _mixes_channels(values: np.ndarray) -> bool:
    """Whether these are the weights of the dense layer or of a 1×1 convolution."""
    return values.dtype == np.float32 and (values.ndim == 2 or values.shape[1:-1] == (1, 1))
