"""The first dense layer on every crop at once. That is a convolution with a large, dilated kernel."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
from keras import ops

_TAPS = 4  # Winograd's method takes a kernel in groups of this many taps a side
_POINTS = (np.inf, 0, 1, -1, 0.5, -2)  # enough for three outputs; more would lose precision


def slide(maps: Any, kernel: Any, step: int, rows: int, columns: int) -> Any:
    """The first rows × columns outputs under a kernel dilated by `step`, as (batch × rows × columns, units).

    maps: (batch, height, width, channels). kernel: (height, width, channels, units).
    """
    suits = all(
        taps % _TAPS == 0 and 2 * step <= outputs <= (len(_POINTS) - _TAPS + 1) * step
        for taps, outputs in zip(kernel.shape, (rows, columns), strict=False)
    )
    # One image and its mirror are what LiteRT is given, and only there is the kernel transformed just once.
    single = maps.shape[0] == 2
    return (_by_winograd if suits and single else _by_rows)(maps, kernel, step, rows, columns)


def _by_rows(maps: Any, kernel: Any, step: int, rows: int, columns: int) -> Any:
    """One row of the kernel at a time stays in the processor's cache, which halves the time."""
    height, width, channels, units = kernel.shape
    across = ops.concatenate([maps[:, :, at : at + columns] for at in range(0, width * step, step)], axis=-1)
    kernel = ops.reshape(kernel, (height, width * channels, units))
    products = (
        ops.matmul(
            ops.reshape(across[:, row * step : row * step + rows], (-1, width * channels)), kernel[row]
        )
        for row in range(height)
    )
    return functools.reduce(ops.add, products)


def _by_winograd(maps: Any, kernel: Any, step: int, rows: int, columns: int) -> Any:
    """Winograd's minimal filtering (Lavin and Gray, 2016), which saves two products in three."""
    (batch, height, width, channels), units = maps.shape, kernel.shape[-1]
    down, across = _Axis(kernel.shape[0], step, rows, height), _Axis(kernel.shape[1], step, columns, width)
    kernel = ops.reshape(kernel, (down.groups, _TAPS, across.groups, _TAPS, channels * units))
    kernel = ops.reshape(ops.transpose(kernel, (1, 3, 0, 2, 4)), (_TAPS**2, -1))

    maps = ops.matmul(down.before[None], ops.reshape(maps, (batch, height, -1)))
    maps = ops.matmul(across.before[None], ops.reshape(maps, (-1, width, channels)))
    maps = ops.reshape(maps, (batch, -1, down.groups, across.slots, across.groups * channels))
    maps = ops.reshape(ops.transpose(maps, (0, 1, 3, 2, 4)), (batch, down.slots, across.slots, -1))

    def product(vertical: tuple[np.ndarray, slice], horizontal: tuple[np.ndarray, slice]) -> Any:
        weights = ops.matmul(np.kron(vertical[0], horizontal[0]).astype(np.float32)[None], kernel)
        part = maps[:, vertical[1], horizontal[1]]
        result = ops.matmul(ops.reshape(part, (-1, maps.shape[-1])), ops.reshape(weights, (-1, units)))
        return ops.reshape(result, (-1, part.shape[2], units))

    def band(vertical: tuple[np.ndarray, slice]) -> Any:
        products = ops.concatenate([product(vertical, horizontal) for horizontal in across.points], axis=1)
        return ops.reshape(ops.matmul(across.after[None], products), (batch, -1, columns * units))

    bands = ops.concatenate([band(vertical) for vertical in down.points], axis=1)
    return ops.reshape(ops.matmul(down.after[None], bands), (-1, units))


class _Axis:
    """The transforms along one axis. Outputs that lie `step` apart share their inputs, and form a phase.

    A group of taps is a polynomial. A phase of n outputs needs its value at n + taps - 1 points, and has a
    slot for each. `before`, (slots × groups, length), fills the slots from the inputs, and `after`,
    (outputs, slots), turns their products into the outputs. `points` lists each point's powers and slots.
    """

    def __init__(self, taps: int, step: int, outputs: int, length: int) -> None:
        phases = [np.arange(first, outputs, step) for first in range(step)]
        slots = [
            (point, phase)
            for point in range(len(_POINTS))
            for phase in phases
            if point < len(phase) + _TAPS - 1
        ]
        self.groups, self.slots = taps // _TAPS, len(slots)
        before = np.zeros((self.slots, self.groups, length), np.float32)
        self.after = np.zeros((outputs, self.slots), np.float32)
        for slot, (point, phase) in enumerate(slots):
            count = len(phase) + _TAPS - 1
            for group in range(self.groups):
                inputs = phase[0] + step * (group * _TAPS + np.arange(count))
                before[slot, group, inputs] = np.linalg.inv(_powers(count)[:count])[:, point]
            self.after[phase, slot] = _powers(len(phase))[point]
        self.before = before.reshape(-1, length)
        edges = itertools.pairwise(np.cumsum([0, *np.bincount([point for point, _ in slots])]).tolist())
        self.points = [(_powers(_TAPS)[point], slice(*pair)) for point, pair in enumerate(edges)]


def _powers(count: int) -> np.ndarray:
    """(points, count): what evaluates a polynomial of `count` terms. At infinity that is its last term."""
    return np.vstack([np.eye(count)[-1], np.vander(_POINTS[1:], count, increasing=True)])
