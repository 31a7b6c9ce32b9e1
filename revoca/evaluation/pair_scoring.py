"""Scores pairs under LFW's protocol: one sample enrols, the other claims, and nothing is refused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from revoca.evaluation.comparison import Comparison, redrawn
from revoca.evaluation.encoding import vectors_of_samples
from revoca.evaluation.spread import Figures, with_repeats
from revoca.pipeline.reading import require_same_parts
from revoca.pipeline.schemes import VECTORS
from revoca.pipeline.splitting import Data, read_dataset
from revoca.runs.open_run import OpenRun
from revoca_core.data.pairs import Pairs, read_pairs
from revoca_core.errors import UnsupportedError
from revoca_core.faces.finder import FaceFinder
from revoca_core.metrics.scores import Blocks, Scores, fold_accuracies
from revoca_core.paths import Place
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.protector import Protector
from revoca_core.wording import option

_PAIRS_AT_ONCE = 16  # each probe is scored against all of them


@dataclass(frozen=True)
class PairsResult:
    """`scores` holds each condition's, as (folds, pairs)."""

    run: OpenRun
    pairs: Pairs
    scores: Mapping[str, np.ndarray]
    meanings: Mapping[str, str]
    counts: Mapping[str, int]
    further_draws: Sequence[Figures] = ()

    @cached_property
    def conditions(self) -> dict[str, Scores]:
        """A row for each pair. Its score is in the first column for one person, and in the second for two."""
        columns = self.pairs.same.reshape(-1, 1) == [True, False]
        return {
            name: Scores(np.where(columns, scores.reshape(-1, 1), np.nan), np.zeros(len(columns), int))
            for name, scores in self.scores.items()
        }

    def groups(self, condition: str) -> dict[str, Blocks]:
        return {
            "genuine": [self.conditions[condition].genuine],
            "impostor": self.conditions[condition].impostor,
        }

    @cached_property
    def metrics(self) -> dict[str, Any]:
        figures = {}
        for name, scores in self.scores.items():
            folds = fold_accuracies(scores, self.pairs.same)
            pairs = {"accuracy": float(folds.mean()), "std": float(folds.std(ddof=1))}
            figures[name] = {"pairs": pairs, **self.conditions[name].error_rates()}
        return with_repeats({"conditions": figures, "data": dict(self.counts)}, self.further_draws)


def measure_pairs(run: OpenRun, data: Data, file: Place, comparison: Comparison) -> dict[str, PairsResult]:
    """By the labels of the `comparison`. Of several faces, the one nearest to the middle counts."""
    if run.scheme.enrolment != "direct":
        raise UnsupportedError(f"{run.kind} knows only its own subjects; leave out {option('pairs')}")
    with run.reading() as contents:
        pipeline = run.pipeline(contents)
    if isinstance(pipeline.finder, FaceFinder):
        pipeline = replace(pipeline, finder=replace(pipeline.finder, centre_face=True))
    require_same_parts(pipeline.finder, dataset := read_dataset(data, run.kind == VECTORS))
    pairs = read_pairs(file, dataset)
    vectors, places = vectors_of_samples(pipeline, pairs.samples), pairs.places.reshape(-1, 2)
    claimed = [pairs.samples[place].subject for place in places[:, 0]]
    tokens = [run.token(subject.encode(), "trial") for subject in claimed]
    counts = {"pairs": len(places), "folds": len(pairs.places), "samples": len(vectors)}
    counts["samples in which too little was found"] = int(np.isnan(vectors).all(axis=(1, 2)).sum())

    def measured(protector: Protector, draw: int) -> PairsResult:
        protector, drawn = redrawn(protector, tokens, draw)
        scores: dict[str, list[np.ndarray]] = defaultdict(list)
        for some in (slice(n, n + _PAIRS_AT_ONCE) for n in range(0, len(places), _PAIRS_AT_ONCE)):
            first, second = vectors[places[some].T]
            conditions = protector.conditions(Enrolled(list(first[:, None]), drawn[some]), comparison.bits)
            for name, matrix in conditions(second, np.full(len(second), -1)).items():
                if matrix.ndim == 2:
                    scores[name].append(np.nan_to_num(matrix.diagonal()))
        by_fold = {name: np.concatenate(each).reshape(pairs.same.shape) for name, each in scores.items()}
        return PairsResult(run, pairs, by_fold, conditions.meanings, counts)

    one_of_each = list(vectors[list(dict(zip(claimed, places[:, 0], strict=True)).values()), None])
    return comparison.measure(run, pipeline.protector, one_of_each, measured)
