"""`revoca.evaluate`: measures runs and writes their report."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from revoca.measuring import DetectorResult, SchemeResult, measure_detector, measure_scheme
from revoca.run import Run, load
from revoca.schemes import DETECTOR
from revoca_core.errors import RevocaError
from revoca_core.files import Place, path_of, write_whole
from revoca_core.store import KeyFile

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


def evaluate(
    *runs: Place | Run,
    data: Place | Sequence[Place] | None = None,
    strangers: Place | None = None,
    out: Place | None = None,
    scores: bool = False,
    bits: Sequence[int] = (),
    key_file: KeyFile = None,
) -> Evaluation:
    """Writes report.html and metrics.json. The arguments are the flags of `revoca evaluate`.

    They go to `out`, or else to RUN/report, or for several runs to "comparison" beside the first.
    """
    from revoca.report.page import write_report
    from revoca.report.score_files import write_scores

    chosen = path_of(out) if out else None
    opened = [run if isinstance(run, Run) else load(run, key_file=key_file) for run in runs]
    if not opened:
        raise RevocaError("no run was given; name one or more")
    sources = [data] if isinstance(data, str | bytes | os.PathLike) else list(data or ())
    results: dict[str, SchemeResult | DetectorResult] = {}
    for run in opened:
        name = (
            run.path.name
            if sum(r.path.name == run.path.name for r in opened) == 1
            else _long_name(run, opened)
        )
        if run.store.folder.kind == DETECTOR:
            if strangers or bits or scores:
                raise RevocaError(
                    "--strangers, --bits and --scores do not apply to a detector; leave them out"
                )
            results[name] = measure_detector(run, sources)
        elif len(sources) > 1:
            raise RevocaError(f"--data: {run.path} is evaluated on one folder; got {len(sources)}")
        else:
            results[name] = measure_scheme(run, sources[0] if sources else None, strangers, bits)

    first, several = opened[0].path, len(results) > 1
    folder = chosen or (first.with_name("comparison") if several else first / "report")
    folder.mkdir(parents=True, exist_ok=True)
    each = {name: result.metrics for name, result in results.items()}
    metrics = {"runs": each} if several else next(iter(each.values()))
    write_json(folder / "metrics.json", metrics)
    for number, result in enumerate(results.values(), 1):
        if scores and isinstance(result, SchemeResult):
            write_scores(folder / "scores" / (f"{number}-{result.run.path.name}" if several else ""), result)
    return Evaluation(write_report(folder, results), metrics, results)


def write_json(path: Path, figures: dict[str, Any]) -> None:
    """JSON has no infinity, which a decidability index can be, so that is written as null."""
    finite = json.loads(json.dumps(figures), parse_constant=lambda _: None)
    write_whole(path, json.dumps(finite, indent=2, ensure_ascii=False).encode() + b"\n")


def _long_name(run: Run, runs: Sequence[Run]) -> str:
    return run.path.relative_to(os.path.commonpath([other.path.parent for other in runs])).as_posix()
