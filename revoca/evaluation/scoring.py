"""Scores a run's probes in every condition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from tqdm import tqdm

from revoca.evaluation.decision_rates import DecisionRates
from revoca.evaluation.softmax import WithSoftmax
from revoca.evaluation.trial import Trial, trial
from revoca.runs.open_run import OpenRun
from revoca_core.data.samples import Samples
from revoca_core.errors import InputError
from revoca_core.metrics.scores import Blocks, Impostors, Scores, roc
from revoca_core.metrics.spool import Spool
from revoca_core.paths import Place
from revoca_core.protectors.measuring import Conditions
from revoca_core.wording import option

_PROBES_AT_ONCE = 128


@dataclass(frozen=True)
class SchemeResult:
    """`conditions` has the headline first. `strangers` holds, by condition, scores of people not enrolled.

    `in_force` counts the decisions on probes and on strangers, for the condition that is `deciding`.
    """

    run: OpenRun
    trial: Trial
    conditions: Mapping[str, Scores]
    strangers: Mapping[str, Impostors]
    counts: Mapping[str, int]
    deciding: str
    meanings: Mapping[str, str]
    in_force: Mapping[str, DecisionRates]

    def groups(self, condition: str) -> dict[str, Blocks]:
        """The condition's scores by who made the claim."""
        scores = self.conditions[condition]
        strangers = {"stranger": self.strangers[condition]} if condition in self.strangers else {}
        return {"genuine": [scores.genuine], "impostor": scores.impostor, **strangers}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        figures = {name: scores.summary() for name, scores in self.conditions.items()}
        for name, scores in self.strangers.items():
            curve = roc(self.conditions[name].genuine, scores)
            figures[name]["strangers"] = {"impostor": scores.count(), "eer": curve.eer}
        if "probes" in self.in_force:
            figures[self.deciding]["in_force"] = self.in_force["probes"].figures
        if "strangers" in self.in_force:
            figures[self.deciding]["strangers"]["far_in_force"] = self.in_force["strangers"].far
        return {"conditions": figures, "data": dict(self.counts)}


def measure_scheme(
    run: OpenRun, data: Place | None, strangers: Place | None, bits: Sequence[int]
) -> SchemeResult:
    found = trial(run, data)
    pipeline = found.pipeline
    if not found.probes:
        raise InputError(
            f"{run.path}: every sample enrols, so there are no probes; train with fewer {option('shots')}"
        )
    score = pipeline.protector.conditions(found.enrolled, bits)
    if found.classes is not None and pipeline.encoder.classifies and pipeline.finder.layout.regions == 1:
        score = WithSoftmax(score, found.classes)
    unseen = found.strangers(strangers) if strangers else None
    failed = unfamiliar = 0
    groups = ["probes", *(["strangers"] if unseen else [])]
    tallies = (
        {}
        if found.threshold is None
        else {name: DecisionRates(found, score, found.threshold) for name in groups}
    )

    def probes() -> Iterable[tuple[Samples, np.ndarray]]:
        nonlocal failed, unfamiliar
        for start in range(0, len(found.probes), _PROBES_AT_ONCE):
            chunk = pipeline.read([p.files for p in found.probes[start : start + _PROBES_AT_ONCE]])
            familiar = pipeline.familiar(chunk)
            failed += int(np.sum(~chunk.usable))
            unfamiliar += int(np.sum(chunk.usable & ~familiar))
            yield chunk, familiar

    matrices = _matrices(found, score, probes(), found.owners, tallies.get("probes"))
    conditions = {name: Scores(*rows) for name, rows in matrices.items()}
    others = {}
    if unseen:
        nobody = np.full(len(unseen.owners), -1)
        chunks = ((chunk, pipeline.familiar(chunk)) for chunk in unseen.samples.chunks())
        matrices = _matrices(found, score, chunks, nobody, tallies.get("strangers"))
        others = {name: Impostors(*rows) for name, rows in matrices.items()}
    extra = {
        "enrolment samples that the quality gate refused": found.refused,
        "probes in which too little was found": failed,
        "probes that verify would reject as unlike the training images": unfamiliar,
        "files that the network was trained on": found.trained_on if found.classes is None else 0,
        "strangers' photos": len(unseen.owners) if unseen else 0,
    }
    counts = {**found.split.counts(), "subjects": len(found.subjects), "probes": len(found.probes)}
    counts.update({name: count for name, count in extra.items() if count})
    scored = {name: scores for name, scores in conditions.items() if len(scores.genuine)}
    others = {name: others[name] for name in others if name in scored}
    return SchemeResult(run, found, scored, others, counts, score.deciding, score.meanings, tallies)


def _matrices(
    found: Trial,
    score: Conditions,
    chunks: Iterable[tuple[Samples, np.ndarray]],
    owners: np.ndarray,
    tally: DecisionRates | None,
) -> dict[str, tuple[Spool, np.ndarray]]:
    """Each condition's scores, (rows, subjects), and each row's owner. A probe may have several rows.

    Each of the `chunks` comes with which of its samples pass the texture test.
    """
    matrices: dict[str, Spool] = defaultdict(lambda: Spool(len(found.subjects)))
    start = 0
    with tqdm(total=len(owners), desc="scoring", unit="probe", disable=None, leave=False) as bar:
        for chunk, familiar in chunks:
            rows = slice(start, start := start + len(chunk))
            vectors = found.pipeline.vectors(chunk)
            for name, matrix in (scores := score(vectors, owners[rows])).items():
                matrices[name].append(matrix)
            if tally:
                tally.add(familiar, vectors, scores, owners[rows])
            bar.update(len(chunk))
    return {name: (one, np.repeat(owners, len(one) // len(owners))) for name, one in matrices.items()}
