"""What an evaluation returns, and prints."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from revoca.evaluation.detector_scoring import DetectorResult
from revoca.evaluation.scoring import SchemeResult

_IN_FORCE = "  verify, from {threshold:.3f}: {frr:.3%} false rejects, {far:.3%} false accepts"
_ROWS = {
    "conditions": "  {:<22} EER {eer:8.3%}   rank-1 {rank1:7.2%}   DI {di:5.2f}",
    "classes": "  {:<22} AP50 {ap50:7.2%}   AP {ap:7.2%}   accuracy {accuracy50:7.2%}",
}


@dataclass(frozen=True)
class Evaluation:
    """`metrics` is the content of metrics.json, and `results` holds each run's scores by its name."""

    report: Path
    metrics: dict[str, Any]
    results: dict[str, SchemeResult | DetectorResult]

    def __str__(self) -> str:
        lines = []
        for name, result in self.results.items():
            lines.append(name)
            rows = result.metrics.get("conditions", {}).values()
            lines += [_IN_FORCE.format(**row["in_force"]) for row in rows if "in_force" in row]
            for table, form in _ROWS.items():
                lines += [form.format(label, **row) for label, row in result.metrics.get(table, {}).items()]
        return "\n".join([*lines, f"Report: {self.report}"])
