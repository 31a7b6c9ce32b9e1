"""Writes an audit's findings as audit.html and audit.json."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from revoca.evaluation.audit import Finding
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
    values = {"name": run.path.name, "enrolled": len(run.subjects()), "scheme": run.scheme.title}
    result = Audit(write_page(folder / "audit.html", findings=findings, **values), findings)
    write_json(folder / "audit.json", result.figures)
    return result
