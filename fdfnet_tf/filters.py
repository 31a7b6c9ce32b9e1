"""Section 2: the fixed filters, as Conv2D kernels of (height, width, channels, filters)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def border_cells(height: int, width: int) -> list[tuple[int, int]]:
    """The (row, column) of a kernel's border cells, clockwise from the top left."""
    return [
        *((0, column) for column in range(width - 1)),
        *((row, width - 1) for row in range(height - 1)),
        *((height - 1, column) for column in range(width - 1, 0, -1)),
        *((row, 0) for row in range(height - 1, 0, -1)),
    ]


def ordinal_filters(size: tuple[int, int], gaps: Sequence[int]) -> np.ndarray:
    """Bubble ordinal patterns: for each gap and border cell, +1 at that cell and -1 `gap` cells on."""
    cells = border_cells(*size)
    kernel = np.zeros((*size, 1, len(gaps), len(cells)), np.float32)
    for group, gap in enumerate(gaps):
        for index, cell in enumerate(cells):
            kernel[(*cell, 0, group, index)] = 1
            kernel[(*cells[(index + gap) % len(cells)], 0, group, index)] = -1
    return kernel.reshape(*size, 1, -1)


def lbc_filters(shape: tuple[int, ...], sparsity: float, seed: int) -> np.ndarray:
    """Local binary convolution filters: in each, `sparsity` of the cells are 0 and the rest +1 or -1."""
    rng = np.random.default_rng(seed)
    cells = int(np.prod(shape[:-1]))
    kept = rng.random((cells, shape[-1])).argsort(axis=0) >= round(sparsity * cells)
    return (kept * rng.choice([-1, 1], kept.shape)).reshape(shape).astype(np.float32)
