"""A faster order of work for the paper's layers, which go from one channel to one channel."""

from __future__ import annotations

from typing import Any

from keras import ops


def folded(images: Any, filters: Any, weights: Any) -> Any:
    """The sum of relu(images * filter) × weight over the filters, with "same" padding.

    A convolution fills the processor's vectors with channels, and here there is one. So pixels fill them.

    images: (batch, height, width, 1). filters: (rows, columns, 1, n). weights: (1, 1, n, 1).
    """
    (height, width), (rows, columns) = images.shape[1:3], filters.shape[:2]
    margins = [((side - 1) // 2, side // 2) for side in (rows, columns)]
    shifted = ops.pad(ops.reshape(images, (-1, 1, height, width)), [(0, 0), (0, 0), *margins])
    shifted = ops.concatenate([shifted[..., at : at + width] for at in range(columns)], axis=1)
    shifted = ops.concatenate([shifted[:, :, at : at + height] for at in range(rows)], axis=1)

    # w·relu(z) = relu(z) + (w - 1)·relu(-z) + (w - 1)·z. LiteRT does the first two terms in one pass. The
    # third is linear, so its sum is one more filter, which a slope of -1 lets through unchanged.
    filters, slopes = ops.transpose(ops.reshape(filters, (rows * columns, -1))), weights[0, 0] - 1
    filters = ops.concatenate([filters, ops.sum(slopes * filters, axis=0, keepdims=True)])
    slopes = ops.pad(slopes, ((0, 1), (0, 0)), constant_values=-1)
    maps = ops.matmul(filters[None], ops.reshape(shifted, (-1, rows * columns, height * width)))
    return ops.reshape(ops.sum(ops.relu(maps) + slopes * ops.relu(-maps), axis=1), (-1, height, width, 1))
