"""Scores a run's probes in every condition."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from revoca.evaluation.comparison import Comparison, redrawn
from revoca.evaluation.decision_rates import DecisionRates
from revoca.evaluation.encoding import Encoded, encoded, read_in_chunks
from revoca.evaluation.softmax import WithSoftmax
from revoca.evaluation.spread import Figures, with_repeats
from revoca.evaluation.trial import Trial, trial
from revoca.pipeline.splitting import Data
from revoca.pipeline.strangers import Strangers
from revoca.runs.open_run import OpenRun
from revoca_core.data.datasets import Sample
from revoca_core.errors import InputError
from revoca_core.metrics.scores import Blocks, Impostors, Roc, Scores, roc
from revoca_core.metrics.spool import Spool
from revoca_core.protectors.measuring import Conditions
from revoca_core.protectors.protector import Protector
from revoca_core.wording import option


@dataclass(frozen=True)
class SchemeResult:
    """`conditions` has the headline first. `strangers` holds, by condition, scores of people not enrolled.

    `in_force` counts the decisions on probes and on strangers, for the condition that is `deciding`.
    """

    run: OpenRun
    trial: Trial
    conditions: Mapping[str, Scores]
    strangers: Mapping[str, Impostors]
    strangers_samples: Sequence[Sample]
    counts: Mapping[str, int]
    deciding: str
    meanings: Mapping[str, str]
    in_force: Mapping[str, DecisionRates]
    further_draws: Sequence[Figures] = ()

    def groups(self, condition: str) -> dict[str, Blocks]:
        """The condition's scores by who made the claim."""
        scores = self.conditions[condition]
        strangers = {"stranger": self.strangers[condition]} if condition in self.strangers else {}
        return {"genuine": [scores.genuine], "impostor": scores.impostor, **strangers}

    @cached_property
    def open_set(self) -> dict[str, Roc]:
        """By condition, the FNIR against the FPIR."""
        return {name: scores.open_set(self.strangers.get(name)) for name, scores in self.conditions.items()}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        figures = {name: scores.summary() for name, scores in self.conditions.items()}
        for name, curve in self.open_set.items():
            figures[name]["open_set"] = {
                "non_mated": "strangers" if name in self.strangers else "probes",
                "fnir_at_fpir": {f"{rate:g}": curve.frr_at(rate) for rate in (0.1, 0.01, 0.001)},
            }
        for name, scores in self.strangers.items():
            curve = roc(self.conditions[name].genuine, scores)
            figures[name]["strangers"] = {"impostor": scores.count(), "eer": curve.eer}
        if "probes" in self.in_force:
            figures[self.deciding]["in_force"] = self.in_force["probes"].figures
        if "strangers" in self.in_force:
            figures[self.deciding]["strangers"]["far_in_force"] = self.in_force["strangers"].far
        return with_repeats({"conditions": figures, "data": dict(self.counts)}, self.further_draws)


def measure_scheme(
    run: OpenRun, data: Data | None, strangers: Data | None, comparison: Comparison
) -> dict[str, SchemeResult]:
    """By the labels of the `comparison`. Only the run's own protector has a threshold in force."""
    found = trial(run, data)
    pipeline, subjects = found.pipeline, len(found.subjects)
    if not found.probes:
        raise InputError(
            f"{run.vault.location}: every sample enrols, so there are no probes; train with fewer "
            + option("shots")
        )
    unseen = found.strangers(strangers) if strangers else None
    blocks: dict[str, Iterable[Encoded]] = {
        "probes": encoded(pipeline, read_in_chunks(pipeline, found.probes), subjects)
    }
    if unseen:
        blocks["strangers"] = encoded(pipeline, unseen.samples.chunks(), subjects)
    if comparison.varies:
        blocks = {group: list(each) for group, each in blocks.items()}

    def measured(protector: Protector, draw: int) -> SchemeResult:
        threshold = found.threshold if protector is pipeline.protector else None
        protector, tokens = redrawn(protector, found.enrolled.tokens, draw)
        varied = replace(
            found,
            pipeline=replace(pipeline, protector=protector),
            enrolled=found.enrolled._replace(tokens=tokens),
            threshold=threshold,
        )
        return _scored(run, varied, unseen, blocks, comparison.bits)

    return comparison.measure(run, pipeline.protector, found.enrolled.vectors, measured)


def _scored(
    run: OpenRun,
    found: Trial,
    unseen: Strangers | None,
    blocks: Mapping[str, Iterable[Encoded]],
    bits: Sequence[int],
) -> SchemeResult:
    pipeline, oddities = found.pipeline, Counter[str]()
    score = pipeline.protector.conditions(found.enrolled, bits)
    if found.classes is not None and pipeline.encoder.classifies and pipeline.finder.layout.regions == 1:
        score = WithSoftmax(score, found.classes)
    tallies = (
        {}
        if found.threshold is None
        else {name: DecisionRates(found, score, found.threshold) for name in blocks}
    )

    def probes() -> Iterable[Encoded]:
        for block in blocks["probes"]:
            oddities["probes in which too little was found"] += int(np.sum(~block.usable))
            unlike = int(np.sum(block.usable & ~block.familiar))
            oddities["probes that verify would reject as unlike the training images"] += unlike
            yield block

    matrices = _matrices(found, score, probes(), found.owners, tallies.get("probes"))
    scored = {name: scores for name, rows in matrices.items() if len((scores := Scores(*rows)).genuine)}
    others = {}
    if unseen:
        matrices = _matrices(
            found, score, blocks["strangers"], np.full(len(unseen.owners), -1), tallies.get("strangers")
        )
        others = {name: Impostors(*rows) for name, rows in matrices.items() if name in scored}
    extra = {
        "enrolment samples that the quality gate refused": found.refused,
        **oddities,
        "files that the network was trained on": found.trained_on if found.classes is None else 0,
        "strangers' photos": len(unseen.owners) if unseen else 0,
    }
    counts = {**found.split.counts(), "subjects": len(found.subjects), "probes": len(found.probes)}
    counts.update({name: count for name, count in extra.items() if count})
    listed = unseen.listed if unseen else []
    return SchemeResult(run, found, scored, others, listed, counts, score.deciding, score.meanings, tallies)


def _matrices(
    found: Trial,
    score: Conditions,
    blocks: Iterable[Encoded],
    owners: np.ndarray,
    tally: DecisionRates | None,
) -> dict[str, tuple[Spool, np.ndarray]]:
    """Each condition's scores, (rows, subjects), and each row's owner. A probe may have several rows."""
    matrices: dict[str, Spool] = defaultdict(lambda: Spool(len(found.subjects)))
    start = 0
    for vectors, _, familiar in blocks:
        rows = slice(start, start := start + len(vectors))
        for name, matrix in (scores := score(vectors, owners[rows])).items():
            matrices[name].append(matrix)
        if tally:
            tally.add(familiar, vectors, scores, owners[rows])
    return {name: (one, np.repeat(owners, len(one) // len(owners))) for name, one in matrices.items()}
