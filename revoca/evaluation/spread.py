"""The mean and the deviation of the main figures, over draws of the tokens or over runs of one recipe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

# By condition or class, and then by figure.
Figures: TypeAlias = dict[str, dict[str, float]]
Spread: TypeAlias = dict[str, dict[str, dict[str, float]]]

# Where each of the main figures lies in a condition's or a class's entry of metrics.json.
_PLACES = {
    "accuracy": ("pairs", "accuracy"),
    "eer": ("eer",),
    "rank1": ("rank1",),
    "di": ("di",),
    "frr_at_far_0.01": ("frr_at_far", "0.01"),
    "frr_at_far_0.001": ("frr_at_far", "0.001"),
    "fnir_at_fpir_0.01": ("open_set", "fnir_at_fpir", "0.01"),
    "frr_in_force": ("in_force", "frr"),
    "far_in_force": ("in_force", "far"),
    **{name: (name,) for name in ("ap50", "ap", "accuracy50")},
}
FIGURES = tuple(_PLACES)


def main_figures(metrics: Mapping[str, Any]) -> Figures:
    """A run's, as means if it was measured with several draws."""
    if "repeats" in metrics:
        rows = metrics["repeats"]["conditions"].items()
        return {name: {figure: value["mean"] for figure, value in row.items()} for name, row in rows}
    figures: Figures = {}
    for name, row in (metrics.get("conditions") or metrics["classes"]).items():
        for figure, place in _PLACES.items():
            value = row
            for key in place:
                value = value and value.get(key)
            if value is not None:
                figures.setdefault(name, {})[figure] = value
    return figures


def spread_of(each: Sequence[Figures]) -> Spread:
    """Of the figures that all have. The deviation is the sample's, and not a number for one measurement."""
    spread: Spread = {}
    for name, row in each[0].items():
        for figure in row:
            values = np.array([one[name][figure] for one in each if figure in one.get(name, {})])
            if len(values) == len(each):
                with np.errstate(invalid="ignore"):
                    deviation = np.sqrt(np.sum((values - values.mean()) ** 2) / (len(values) - 1))
                spread.setdefault(name, {})[figure] = {"mean": float(values.mean()), "std": float(deviation)}
    return spread


def with_repeats(metrics: Mapping[str, Any], further: Sequence[Figures]) -> dict[str, Any]:
    """The first draw's `metrics`, with the entry "repeats" if there are `further` draws."""
    if not further:
        return dict(metrics)
    return {
        **metrics,
        "repeats": {"count": 1 + len(further), "conditions": spread_of([main_figures(metrics), *further])},
    }
