"""Writes an audit's findings as audit.html and audit.json, and every attack's figures as attacks.json."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from revoca.evaluation.auditing.findings import Finding
from revoca.pipeline.protectors import protector_name
from revoca.report import plots
from revoca.report.html import write_page
from revoca.report.json_files import write_json
from revoca.runs.open_run import OpenRun


@dataclass(frozen=True)
class Audit:
    page: Path
    findings: list[Finding]

    def __str__(self) -> str:
        lines = [f"{finding.title}: {finding.figure} ({finding.verdict})" for finding in self.findings]
        return "\n".join([*lines, f"Report: {self.page}"])

    @property
    def figures(self) -> dict[str, float | None]:
        """The content of audit.json."""
        return {finding.key: finding.value for finding in self.findings}


def write_audit(folder: Path, run: OpenRun, findings: list[Finding]) -> Audit:
    folder.mkdir(parents=True, exist_ok=True)
    values = {"name": run.name, "enrolled": len(run.subjects()), "scheme": run.scheme.title}
    with run.reading() as contents:
        protector = protector_name(run.pipeline(contents).protector)
    figures = {finding.key: plot for finding in findings if (plot := _plot(finding))}
    page = write_page(
        folder / "audit.html", findings=findings, figures=figures, protector=protector, **values
    )
    write_json(folder / "audit.json", (result := Audit(page, findings)).figures)
    write_json(
        folder / "attacks.json", {finding.key: each for finding in findings if (each := _attacks(finding))}
    )
    return result


def _plot(finding: Finding) -> Figure | None:
    if finding.linkages:
        return plots.linkability_plot(finding.linkages[0].curve)
    if not any(one.as_subject.any() for one in finding.inversions):
        return None
    best = max(finding.inversions, key=lambda one: one.accepted)
    return plots.distribution_plot(
        {"as the subject": [best.as_subject], "as others": [best.as_others]}, best.threshold
    )


def _attacks(finding: Finding) -> list[dict[str, Any]]:
    linkages = [
        {"method": method, "d_sys": curve.d_sys, "chance": chance, "d": curve.local.tolist()}
        | {name: values.tolist() for name, values in curve._asdict().items()}
        for method, curve, chance in finding.linkages
    ]
    names = ("attack", "templates", "accepted", "chance", "genuine", "cosine", "seconds", "threshold")
    return linkages + [{name: getattr(one, name) for name in names} for one in finding.inversions]
