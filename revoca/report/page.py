"""What report.html shows, for one run or for several."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from revoca.evaluation.detector_scoring import DetectorResult
from revoca.evaluation.pair_scoring import PairsResult
from revoca.evaluation.scoring import SchemeResult
from revoca.report import plots
from revoca.report.html import write_page
from revoca.report.summary_table import Result, SummaryTable
from revoca.training.history import read_history

_WORST = 10


def write_report(
    folder: Path, results: Mapping[str, Result], protectors: Mapping[str, str], table: SummaryTable
) -> Path:
    """`protectors` holds the label of each result's, which is empty for the run's own."""
    schemes = {name: result for name, result in results.items() if not isinstance(result, DetectorResult)}
    detectors = {name: result for name, result in results.items() if isinstance(result, DetectorResult)}
    histories = {name: read_history(result.run.vault) for name, result in results.items()}

    def label(run: str, item: str) -> str:
        return f"{run}: {item}" if len(results) > 1 else item

    figures: dict[str, Figure] = {}
    if schemes:
        # One run shows its main conditions, and several runs show their headlines.
        shown = {
            label(run, name): (result, name)
            for run, result in schemes.items()
            for name in _plotted(result)[: 1 if len(results) > 1 else None]
        }
        curves = {title: result.conditions[name] for title, (result, name) in shown.items()}
        figures.update(ROC=plots.roc_plot(curves), DET=plots.det_plot(curves))
        searches = {
            title: one.open_set[name] for title, (one, name) in shown.items() if isinstance(one, SchemeResult)
        }
        if searches:
            figures.update(
                {"CMC": plots.cmc_plot(curves), "Open-set identification": plots.open_set_plot(searches)}
            )
        for title, (result, name) in shown.items():
            figures[f"Scores, {title}"] = plots.distribution_plot(result.groups(name))
    if detectors:
        classes = {
            label(run, name): one for run, result in detectors.items() for name, one in result.classes.items()
        }
        figures["Precision and recall at IoU 0.5"] = plots.precision_plot(classes)
    losses = {
        label(run, stage): v for run, h in histories.items() for stage, v in h.get("losses", {}).items()
    }
    if losses:
        figures["Training"] = plots.training_plot(losses)

    runs = [
        {
            "name": name,
            "settings": result.run.settings,
            "protector": protectors[name] or result.run.settings["fields"].get("protector"),
            "history": histories[name],
            **_tables(result),
        }
        for name, result in results.items()
    ]
    return write_page(folder / "report.html", runs=runs, figures=figures, table=table)


def _plotted(result: SchemeResult | PairsResult) -> list[str]:
    """With several parts these are the fused system and its pieces. Other lengths stay in the table."""
    headline, *others = result.conditions
    return [
        headline,
        *([name for name in others if "." in name] or [name for name in others if "@" not in name]),
    ]


def _tables(result: Result) -> dict[str, Any]:
    if isinstance(result, DetectorResult):
        return {"title": "Faster R-CNN", "sets": result.sets, **result.metrics}
    shared = {
        "title": result.run.scheme.title,
        "meanings": {name: text for name, text in result.meanings.items() if name in result.conditions},
        **result.metrics,
    }
    if isinstance(result, PairsResult):
        return {**shared, "of_pairs": True}
    headline, scores = next(iter(result.conditions.items()))
    probes, first = scores.by_subject()
    misses = probes - first
    worst = np.argsort(-misses / np.maximum(probes, 1), kind="stable")[:_WORST]
    return {
        **shared,
        "headline": headline,
        "deciding": result.deciding,
        "folder": result.trial.split.dataset.root.name,
        "unseen": not result.trial.trained_on,
        "worst": [(result.trial.subjects[s], int(misses[s]), int(probes[s])) for s in worst if misses[s]],
    }
