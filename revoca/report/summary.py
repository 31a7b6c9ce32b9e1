"""What an evaluation returns, and prints."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from revoca.evaluation.detector_scoring import DetectorResult
from revoca.evaluation.pair_scoring import PairsResult
from revoca.evaluation.scoring import SchemeResult
from revoca.report.summary_table import Result, SummaryTable

_IN_FORCE = "  verify, from {threshold:.3f}: {frr:.3%} false rejects, {far:.3%} false accepts"
_ROWS = {
    PairsResult: "  {:<22} accuracy {pairs[accuracy]:7.2%} ± {pairs[std]:.2%}   EER {eer:8.3%}",
    SchemeResult: "  {:<22} EER {eer:8.3%}   rank-1 {rank1:7.2%}   DI {di:5.2f}",
    DetectorResult: "  {:<22} AP50 {ap50:7.2%}   AP {ap:7.2%}   accuracy {accuracy50:7.2%}",
}


@dataclass(frozen=True)
class Evaluation:
    """`metrics` is the content of metrics.json, and `results` holds each run's scores by its name."""

    report: Path
    metrics: dict[str, Any]
    results: dict[str, Result]
    table: SummaryTable

    def __str__(self) -> str:
        lines = []
        for name, result in self.results.items():
            lines.append(name)
            rows = result.metrics.get("conditions") or result.metrics["classes"]
            lines += [_IN_FORCE.format(**row["in_force"]) for row in rows.values() if "in_force" in row]
            lines += [_ROWS[type(result)].format(label, **row) for label, row in rows.items()]
        for run, means in itertools.groupby(
            self.table.means, lambda row: f"{row.run}, over {row.measurements}"
        ):
            lines.append(f"{run}: means and deviations, with rates in percent")
            for row in means:
                cells = (f"{self.table.titles[name]} {row.cell(name)}" for name in list(row.figures)[:3])
                lines.append(f"  {row.condition:<22} {'   '.join(cells)}")
        return "\n".join([*lines, f"Report: {self.report}"])
