"""What the notebooks show. Nothing here is written to a run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from revoca.evaluation.scoring import SchemeResult
from revoca.report import plots
from revoca.report.summary import Evaluation


def gallery(images: Iterable[ArrayLike], titles: Sequence[str] = (), columns: int = 8) -> Figure:
    """Images, filters or bit strings in rows. Grey ones are each stretched to their own range."""
    shown = [np.atleast_2d(np.squeeze(np.asarray(image))) for image in images]
    columns = min(columns, len(shown))
    rows, aspect = -(-len(shown) // columns), shown[0].shape[0] / shown[0].shape[1]
    figure = Figure((10, rows * (10 / columns * aspect + 0.3)), layout="constrained")
    for index, image in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1, xticks=[], yticks=[])
        axes.imshow(image, cmap="gray", interpolation="nearest")
        axes.set_title(titles[index] if index < len(titles) else "", fontsize=9, parse_math=False)
    return figure


def distributions(evaluation: Evaluation, condition: str) -> Figure:
    """The genuine, impostor and strangers' scores of a run in one condition."""
    return plots.distribution_plot(_only(evaluation).groups(condition))


def curves(evaluation: Evaluation, *conditions: str) -> Figure:
    """The ROC of a run in each of these conditions."""
    return plots.roc_plot({name: _only(evaluation).conditions[name] for name in conditions})


def _only(evaluation: Evaluation) -> SchemeResult:
    (result,) = (result for result in evaluation.results.values() if isinstance(result, SchemeResult))
    return result
