"""`revoca.evaluate`: measures runs and writes their report."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from revoca.api.run import Run, opened
from revoca.evaluation.comparison import Comparison
from revoca.evaluation.detector_scoring import DetectorResult, measure_detector
from revoca.evaluation.pair_scoring import measure_pairs
from revoca.evaluation.scoring import measure_scheme
from revoca.pipeline.protectors import ProtectorChoice
from revoca.pipeline.schemes import DETECTOR
from revoca.pipeline.splitting import Data
from revoca.report.json_files import write_json
from revoca.report.summary import Evaluation
from revoca.report.summary_table import Result, SummaryTable
from revoca.runs.open_run import OpenRun
from revoca.runs.sealed_run import KeyFile
from revoca_core.errors import InputError
from revoca_core.paths import Place, path_of
from revoca_core.wording import option


def evaluate(
    *runs: Place | Run,
    data: Data | Sequence[Place] | None = None,
    strangers: Data | None = None,
    out: Place | None = None,
    scores: bool = False,
    bits: Sequence[int] = (),
    protector: ProtectorChoice | Sequence[ProtectorChoice] = (),
    pairs: Place | None = None,
    repeats: int = 1,
    key_file: KeyFile = None,
) -> Evaluation:
    """Writes report.html, metrics.json and summary tables. The arguments are `revoca evaluate`'s flags.

    They go to `out`, or else to RUN/report, or for several runs to "comparison" beside the first. Each
    `protector` is a name, a class or an object.
    """
    from revoca.report.page import write_report
    from revoca.report.score_files import write_scores

    chosen = path_of(out) if out else None
    measured = [opened(run, key_file) for run in runs]
    if not measured:
        raise InputError("no run was given; name one or more")
    sources: list[Any] = [data] if isinstance(data, str | bytes | os.PathLike | Mapping) else list(data or ())
    choices = [name.strip() for name in protector.split(",")] if isinstance(protector, str) else protector
    comparison = Comparison(choices if isinstance(choices, Sequence) else [choices], repeats, bits)
    for run in measured:
        _require_possible(run, sources, comparison, strangers, pairs, scores)
    results: dict[str, Result] = {}
    labels: dict[str, str] = {}
    for run in measured:
        unique = sum(other.name == run.name for other in measured) == 1
        name = run.name if unique else _long_name(run, measured)
        for label, result in _measure(run, sources, comparison, strangers, pairs).items():
            whole = f"{name}: {label}" if label and len(measured) > 1 else label or name
            results[whole], labels[whole] = result, label

    first, several = measured[0], len(results) > 1
    beside = first.vault.folder or first.report_folder
    folder = chosen or (beside.with_name("comparison") if len(measured) > 1 else first.report_folder)
    folder.mkdir(parents=True, exist_ok=True)
    each, table = {name: result.metrics for name, result in results.items()}, SummaryTable.of(results, labels)
    metrics: dict[str, Any] = {"runs": each} if several else next(iter(each.values()))
    if table.recipes:
        metrics["recipes"] = table.recipes
    write_json(folder / "metrics.json", metrics)
    table.write(folder)
    for number, (name, result) in enumerate(results.items(), 1):
        if scores and not isinstance(result, DetectorResult):
            own = "-".join([str(number), result.run.name, *re.findall(r"\w+", labels[name])[:2]])
            write_scores(folder / "scores" / (own if several else ""), result)
    return Evaluation(write_report(folder, results, labels, table), metrics, results, table)


def _require_possible(
    run: OpenRun,
    sources: list[Any],
    comparison: Comparison,
    strangers: Data | None,
    pairs: Place | None,
    scores: bool,
) -> None:
    if run.kind == DETECTOR:
        if strangers or pairs or scores or comparison.varies or comparison.bits:
            others = ", ".join(map(option, ("strangers", "bits", "scores", "protector", "pairs", "repeats")))
            raise InputError(f"{others} do not apply to a detector; leave them out")
        return
    if len(sources) > 1:
        raise InputError(
            f"{option('data')}: {run.vault.location} is evaluated on one folder; got {len(sources)}"
        )
    if pairs and (strangers or not sources):
        raise InputError(
            f"{option('pairs')} needs their samples as {option('data')}, and no {option('strangers')}"
        )
    comparison.require_possible(run)


def _measure(
    run: OpenRun, sources: list[Any], comparison: Comparison, strangers: Data | None, pairs: Place | None
) -> Mapping[str, Result]:
    """By the label of each protector, which is empty for the run's own."""
    if run.kind == DETECTOR:
        return {"": measure_detector(run, sources)}
    if pairs:
        return measure_pairs(run, sources[0], pairs, comparison)
    return measure_scheme(run, sources[0] if sources else None, strangers, comparison)


def _long_name(run: OpenRun, runs: Sequence[OpenRun]) -> str:
    if not run.vault.folder:
        return run.vault.location
    parents = [other.vault.folder.parent for other in runs if other.vault.folder]
    return run.vault.folder.relative_to(os.path.commonpath(parents)).as_posix()
