"""The figures, sized and styled for one column of a paper."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from scipy.special import ndtr, ndtri

from revoca_core.metrics.linkability import Linkability
from revoca_core.metrics.scores import Blocks, Roc, Scores

if TYPE_CHECKING:
    from roi_detector.precision import ClassResult

# Okabe and Ito's colours, which readers with any kind of colour vision tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_DET_TICKS = (1e-5, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5)
_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:.6g}")
_BINS = 60
_CURVE_POINTS = 200


def roc_plot(curves: Mapping[str, Scores]) -> Figure:
    figure, axes = _axes("False accept rate (%)", "Genuine accept rate (%)")
    floor = 1 / max(math.prod(scores.matrix.shape) for scores in curves.values())
    for scores, style in zip(curves.values(), _styles(), strict=False):
        far, frr = _dense(scores)
        axes.plot(np.maximum(far, floor / 2), 1 - frr, **style)
    axes.set(xscale="log", xlim=(floor, 1))
    _end_at_all(axes)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    return _with_legend(figure, axes, list(curves))


def det_plot(curves: Mapping[str, Scores]) -> Figure:
    """Both axes are normal deviates. The grey diagonal is where the two rates are equal."""
    figure, axes = _axes("False accept rate (%)", "False reject rate (%)")
    for scores, style in zip(curves.values(), _styles(), strict=False):
        axes.plot(*_dense(scores), **style)
    probit = (lambda rate: ndtri(np.clip(rate, 1e-9, 1 - 1e-9)), ndtr)
    axes.set_xscale("function", functions=probit)
    axes.set_yscale("function", functions=probit)
    axes.plot([1e-5, 0.6], [1e-5, 0.6], color="0.7", linewidth=0.6)
    axes.set(xticks=_DET_TICKS, yticks=_DET_TICKS[1:], xlim=(1e-5, 0.6), ylim=(1e-4, 0.6))
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    # These axes have no zero, so the curve of scores that do not overlap lies outside them.
    labels = [name if scores.roc.eer else f"{name}: no errors" for name, scores in curves.items()]
    return _with_legend(figure, axes, labels)


def cmc_plot(curves: Mapping[str, Scores]) -> Figure:
    figure, axes = _axes("Rank", "Identification rate (%)")
    for scores, style in zip(curves.values(), _styles(), strict=False):
        rates = scores.cmc()[:20]
        axes.plot(np.arange(1, len(rates) + 1), rates, marker=".", markersize=4, **style)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _end_at_all(axes)
    axes.yaxis.set_major_formatter(_PERCENT)
    return _with_legend(figure, axes, list(curves))


def open_set_plot(curves: Mapping[str, Roc]) -> Figure:
    figure, axes = _axes("False positive identification rate (%)", "False negative identification rate (%)")
    floor = min(curve.far[curve.far > 0].min() for curve in curves.values())
    for curve, style in zip(curves.values(), _styles(), strict=False):
        axes.step(np.maximum(curve.far, floor / 2), curve.frr, where="post", **style)
    highest = max(curve.frr_at(0) for curve in curves.values())
    axes.set(xscale="log", xlim=(floor / 2, 1), ylim=(0, max(1.1 * highest, 0.01)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    return _with_legend(figure, axes, list(curves))


def linkability_plot(curve: Linkability) -> Figure:
    """The bins are narrow in the tails and so are drawn equally wide, each under its lowest score."""
    figure, axes = _axes("Linkage score", "Share of scores, and D(s)")
    used = curve.mated + curve.non_mated > 0
    for shares, colour in zip((curve.mated, curve.non_mated), _COLOURS, strict=False):
        axes.stairs(shares[used], fill=True, facecolor=(colour, 0.25), edgecolor=colour, linewidth=1)
    axes.stairs(curve.local[used], baseline=None, color="black", linewidth=1.4)
    lowest, ticks = curve.edges[:-1][used], np.arange(0, used.sum(), 1 + used.sum() // 5)
    axes.set(ylim=(0, 1.02), xticks=ticks, xticklabels=[f"{lowest[tick]:.4g}" for tick in ticks])
    return _with_legend(figure, axes, ["mated", "non-mated", "D(s)"])


def distribution_plot(groups: Mapping[str, Blocks], threshold: float | None = None) -> Figure:
    """Each group's scores as shares of that group, on a log scale so that the tails show."""
    figure, axes = _axes("Score", "Share of scores (%)")
    ends = np.array([(b.min(), b.max()) for blocks in groups.values() for b in blocks if len(b)], float)
    span = (ends.min(), max(ends.max(), ends.min() + 1e-3))
    edges = np.linspace(*span, _BINS + 1)
    for blocks, colour in zip(groups.values(), itertools.cycle(_COLOURS), strict=False):
        counts = np.sum([np.histogram(block, _BINS, span)[0] for block in blocks], axis=0)
        axes.stairs(
            counts / counts.sum(), edges, fill=True, facecolor=(colour, 0.25), edgecolor=colour, linewidth=1
        )
    axes.set_yscale("log")
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(_PERCENT)
    if threshold is None:
        return _with_legend(figure, axes, list(groups))
    axes.axvline(threshold, color="black", linewidth=1)
    return _with_legend(figure, axes, ["threshold", *groups])


def training_plot(losses: Mapping[str, Sequence[float]]) -> Figure:
    figure, axes = _axes("Step", "Training loss")
    for values, style in zip(losses.values(), _styles(), strict=False):
        spans = np.array_split(np.arange(len(values)), min(len(values), _CURVE_POINTS))
        axes.plot([s[-1] + 1 for s in spans], [np.mean(values[s[0] : s[-1] + 1]) for s in spans], **style)
    axes.set_yscale("log")
    return _with_legend(figure, axes, list(losses))


def precision_plot(classes: Mapping[str, ClassResult]) -> Figure:
    figure, axes = _axes("Recall (%)", "Precision (%)")
    for result, style in zip(classes.values(), _styles(), strict=False):
        axes.plot(result.recall, result.precision, **style)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    return _with_legend(figure, axes, list(classes))


def _dense(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """The ROC with points added along tied scores' segments, which are not straight on these axes."""
    far, frr = scores.roc.far, scores.roc.frr
    ties = np.flatnonzero((np.diff(far) != 0) & (np.diff(frr) != 0))
    places = np.union1d(np.arange(len(far)), (ties[:, None] + 1 - np.geomspace(1e-5, 1, 40)).ravel())
    return np.interp(places, np.arange(len(far)), far), np.interp(places, np.arange(len(far)), frr)


def _end_at_all(axes: Axes) -> None:
    """Keeps rates over 100% off the vertical axis, which a curve that is flat at 100% would be centred on."""
    low, high = axes.get_ylim()
    axes.set_ylim(low, min(high, 1 + (1 - low) / 30))


def _axes(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((4.2, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    return figure, axes


def _styles() -> Iterator[dict[str, Any]]:
    for colour, dash in zip(itertools.cycle(_COLOURS), itertools.cycle(_DASHES), strict=False):
        yield {"color": colour, "linestyle": dash, "linewidth": 1.4}


def _with_legend(figure: Figure, axes: Axes, labels: list[str]) -> Figure:
    handles = [*axes.lines, *axes.patches][: len(labels)]
    columns = max(1, min(3, 52 // (max(map(len, labels)) + 6)))
    legend = figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=8
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a name with dollar signs stays text
    return figure
