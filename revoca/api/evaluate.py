"""`revoca.evaluate`: measures runs and writes their report."""

from __future__ import annotations

import os
from collections.abc import Sequence

from revoca.api.run import Run, opened
from revoca.evaluation.detector_scoring import DetectorResult, measure_detector
from revoca.evaluation.scoring import SchemeResult, measure_scheme
from revoca.pipeline.schemes import DETECTOR
from revoca.report.json_files import write_json
from revoca.report.summary import Evaluation
from revoca.runs.open_run import OpenRun
from revoca.runs.sealed_run import KeyFile
from revoca_core.errors import InputError
from revoca_core.paths import Place, path_of
from revoca_core.wording import option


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
    measured = [opened(run, key_file) for run in runs]
    if not measured:
        raise InputError("no run was given; name one or more")
    sources = [data] if isinstance(data, str | bytes | os.PathLike) else list(data or ())
    results: dict[str, SchemeResult | DetectorResult] = {}
    for run in measured:
        name = (
            run.path.name
            if sum(r.path.name == run.path.name for r in measured) == 1
            else _long_name(run, measured)
        )
        if run.kind == DETECTOR:
            if strangers or bits or scores:
                others = ", ".join(map(option, ("strangers", "bits", "scores")))
                raise InputError(f"{others} do not apply to a detector; leave them out")
            results[name] = measure_detector(run, sources)
        elif len(sources) > 1:
            raise InputError(f"{option('data')}: {run.path} is evaluated on one folder; got {len(sources)}")
        else:
            results[name] = measure_scheme(run, sources[0] if sources else None, strangers, bits)

    first, several = measured[0].path, len(results) > 1
    folder = chosen or (first.with_name("comparison") if several else first / "report")
    folder.mkdir(parents=True, exist_ok=True)
    each = {name: result.metrics for name, result in results.items()}
    metrics = {"runs": each} if several else next(iter(each.values()))
    write_json(folder / "metrics.json", metrics)
    for number, result in enumerate(results.values(), 1):
        if scores and isinstance(result, SchemeResult):
            write_scores(folder / "scores" / (f"{number}-{result.run.path.name}" if several else ""), result)
    return Evaluation(write_report(folder, results), metrics, results)


def _long_name(run: OpenRun, runs: Sequence[OpenRun]) -> str:
    return run.path.relative_to(os.path.commonpath([other.path.parent for other in runs])).as_posix()
