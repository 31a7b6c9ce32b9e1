"""Scores a run's probes, or its detector's held-out photos."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from revoca.in_force import Tally
from revoca.protocol import Trial, trial
from revoca.run import Run
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.metrics import Blocks, Impostors, Scores, roc
from revoca_core.samples import Samples
from revoca_core.scheme import Conditions
from revoca_core.spool import Spool

if TYPE_CHECKING:
    from roi_detector.precision import ClassResult

_PROBES_AT_ONCE = 128


@dataclass(frozen=True)
class SchemeResult:
    """`conditions` has the headline first. `strangers` holds, by condition, scores of people not enrolled.

    `in_force` counts the decisions on probes and on strangers, for the condition that is `deciding`.
    """

    run: Run
    trial: Trial
    conditions: Mapping[str, Scores]
    strangers: Mapping[str, Impostors]
    counts: Mapping[str, int]
    deciding: str
    in_force: Mapping[str, Tally]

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


@dataclass(frozen=True)
class DetectorResult:
    run: Run
    classes: Mapping[str, ClassResult]
    sets: Sequence[str]

    @property
    def metrics(self) -> dict[str, Any]:
        names = ("ap50", "ap", "accuracy50", "boxes")
        return {"classes": {label: {n: getattr(r, n) for n in names} for label, r in self.classes.items()}}


def measure_scheme(
    run: Run, data: Place | None, strangers: Place | None, bits: Sequence[int]
) -> SchemeResult:
    found = trial(run, data)
    system, reader = found.loaded.system, found.loaded.reader
    if not found.probes:
        raise RevocaError(
            f"{run.path}: every sample enrols, so there are no probes; train with fewer --shots"
        )
    score = system.design.scheme.conditions(
        system.protector, found.enrolled, found.tokens, bits, found.classes
    )
    unseen = found.strangers(strangers) if strangers else None
    failed = unfamiliar = 0
    groups = ["probes", *(["strangers"] if unseen else [])]
    tallies = (
        {} if found.threshold is None else {name: Tally(found, score, found.threshold) for name in groups}
    )

    def probes() -> Iterable[Samples]:
        nonlocal failed, unfamiliar
        for start in range(0, len(found.probes), _PROBES_AT_ONCE):
            chunk = reader.read([p.files for p in found.probes[start : start + _PROBES_AT_ONCE]])
            failed += int(np.sum(~chunk.usable))
            unfamiliar += int(np.sum(chunk.usable & ~system.likeness.familiar(chunk)))
            yield chunk

    matrices = _matrices(found, score, probes(), found.owners, tallies.get("probes"))
    conditions = {name: Scores(*rows) for name, rows in matrices.items()}
    others = {}
    if unseen:
        nobody = np.full(len(unseen.owners), -1)
        matrices = _matrices(found, score, unseen.samples.chunks(), nobody, tallies.get("strangers"))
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
    return SchemeResult(run, found, scored, others, counts, score.deciding, tallies)


def measure_detector(run: Run, data: Sequence[Place]) -> DetectorResult:
    from revoca.detector_training import yolo_digests
    from roi_detector.precision import evaluate_detector
    from roi_detector.yolo import read_yolo

    with run.store.reading() as contents:
        trained = json.loads(contents.file("split"))
    sets = [read_yolo(file) for file in data or trained]
    if not data and yolo_digests(sets) != list(trained.values()):
        raise RevocaError(f"{', '.join(trained)}: the data has changed since training; name it with --data")
    described = [
        f"{s.path.parent.name}: {len(s.held_out)} photos of the {s.held_out_name} split" for s in sets
    ]
    return DetectorResult(run, evaluate_detector(run.detector, sets), described)


def _matrices(
    found: Trial, score: Conditions, chunks: Iterable[Samples], owners: np.ndarray, tally: Tally | None
) -> dict[str, tuple[Spool, np.ndarray]]:
    """Each condition's scores, (rows, subjects), and each row's owner. A probe may have several rows."""
    matrices: dict[str, Spool] = defaultdict(lambda: Spool(len(found.subjects)))
    start = 0
    with tqdm(total=len(owners), desc="scoring", unit="probe", disable=None, leave=False) as bar:
        for chunk in chunks:
            rows = slice(start, start := start + len(chunk))
            vectors = found.loaded.system.encoder(chunk)
            for name, matrix in (scores := score(vectors, owners[rows])).items():
                matrices[name].append(matrix)
            if tally:
                tally.add(chunk, vectors, scores, owners[rows])
            bar.update(len(chunk))
    return {name: (one, np.repeat(owners, len(one) // len(owners))) for name, one in matrices.items()}
