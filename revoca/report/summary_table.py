"""The summary table: a row for each run and condition, and for each recipe that several runs share."""

from __future__ import annotations

import csv
import io
import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from revoca.evaluation.detector_scoring import DetectorResult
from revoca.evaluation.pair_scoring import PairsResult
from revoca.evaluation.scoring import SchemeResult
from revoca.evaluation.spread import FIGURES, main_figures, spread_of
from revoca.report.score_files import as_text
from revoca_core.storage.whole_files import write_whole

Result: TypeAlias = SchemeResult | PairsResult | DetectorResult

_TITLES = {
    "accuracy": "Accuracy",
    "eer": "EER",
    "rank1": "Rank-1",
    "di": "DI",
    "frr_at_far_0.01": "FRR at FAR 1%",
    "frr_at_far_0.001": "FRR at FAR 0.1%",
    "fnir_at_fpir_0.01": "FNIR at FPIR 1%",
    "frr_in_force": "FRR in force",
    "far_in_force": "FAR in force",
    "ap50": "AP50",
    "ap": "AP",
    "accuracy50": "Accuracy at IoU 0.5",
}
_IN_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        character: f"{{{character}}}" for character in "[*"
    }  # or the row before would take them as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)


class SummaryRow(NamedTuple):
    """`figures` each have a "mean" and a "std", over so many `measurements`."""

    run: str
    condition: str
    measurements: int
    figures: Mapping[str, Mapping[str, float]]

    def cell(self, figure: str) -> str:
        """A rate is in percent."""
        if figure not in self.figures:
            return ""
        scale, digits = (1, 2) if figure == "di" else (100, 4 if figure == "far_in_force" else 2)
        values = (self.figures[figure][key] * scale for key in ("mean", "std"))
        return " ± ".join(f"{value:.{digits}f}" for value in values if not math.isnan(value))


@dataclass(frozen=True)
class SummaryTable:
    """`recipes` is the entry of metrics.json for the runs that share one."""

    rows: list[SummaryRow]
    recipes: list[dict[str, Any]]

    @classmethod
    def of(cls, results: Mapping[str, Result], protectors: Mapping[str, str]) -> SummaryTable:
        """`protectors` holds the label of each result's."""
        rows, alike = [], defaultdict(list)
        for name, result in results.items():
            alone = {"count": 1, "conditions": spread_of([main_figures(result.metrics)])}
            draws = result.metrics.get("repeats", alone)
            rows += [
                SummaryRow(name, condition, draws["count"], row)
                for condition, row in draws["conditions"].items()
            ]
            shared = [result.run.settings.get(key) for key in ("kind", "fields", "data", "shots", "split")]
            alike[json.dumps([shared, protectors[name]], sort_keys=True)].append(name)
        recipes = []
        for names in (names for names in alike.values() if len(names) > 1):
            spread = spread_of([main_figures(results[name].metrics) for name in names])
            recipes.append({"runs": names, "conditions": spread})
            label = f"mean of {names[0]} and {len(names) - 1} more"
            rows += [SummaryRow(label, condition, len(names), row) for condition, row in spread.items()]
        return cls(rows, recipes)

    @property
    def titles(self) -> dict[str, str]:
        """Those of the figures that some row has."""
        return {name: _TITLES[name] for name in FIGURES if any(name in row.figures for row in self.rows)}

    @property
    def means(self) -> list[SummaryRow]:
        return [row for row in self.rows if row.measurements > 1]

    def write(self, folder: Path) -> None:
        for name, text in (("summary.csv", self._as_csv()), ("summary.tex", self._as_latex())):
            write_whole(folder / name, text.encode(errors="backslashreplace"))

    def _as_csv(self) -> str:
        columns = [(name, key) for name in self.titles for key in ("mean", "std")[: 1 + bool(self.means)]]
        writer = csv.writer(text := io.StringIO())
        writer.writerow(["run", "condition", "n", *(name + "_std" * (key == "std") for name, key in columns)])
        for run, condition, count, figures in self.rows:
            values = (figures[name][key] if name in figures else math.nan for name, key in columns)
            writer.writerow(
                [as_text(run), as_text(condition), count, *("" if math.isnan(v) else v for v in values)]
            )
        return text.getvalue()

    def _as_latex(self) -> str:
        def line(*cells: str) -> str:
            return " & ".join(cell.translate(_IN_LATEX) for cell in cells) + r" \\"

        header = line(
            "Run", "Condition", *(title + " (%)" * (name != "di") for name, title in self.titles.items())
        )
        rows = [line(row.run, row.condition, *map(row.cell, self.titles)) for row in self.rows]
        begin = r"\begin{tabular}{ll" + "r" * len(self.titles) + "}"
        return "\n".join([begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])
