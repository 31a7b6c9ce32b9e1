"""The interface of a way to enrol. `revoca.enrolment` has the two that there are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from revoca.admission.request import EnrolmentRequest
from revoca.admission.score_levels import ScoreLevels
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import Row
from revoca.runs.open_run import OpenRun
from revoca.training.impostor_claims import ImpostorClaims
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import Samples
from revoca_core.data.splits import Split
from revoca_core.data.training_set import TrainingSet
from revoca_core.metrics.thresholds import Calibration


class EnrolmentMethod(Protocol):
    """All that depends on whether the network must learn a subject before they can have a template."""

    @property
    def claims(self) -> ImpostorClaims: ...

    def enrol(self, run: OpenRun, request: EnrolmentRequest) -> None:
        """Checks the pictures, and gives the subject a template."""

    def may_learn(self, good: np.ndarray) -> np.ndarray:
        """(samples,) bool: which a new network may see, when only the `good` ones may enrol."""

    def enrol_learnt(
        self, pipeline: Pipeline, calibration: Calibration | None, data: TrainingSet, rows: Sequence[Row]
    ) -> list[Row]:
        """Fills in the rows of a new network's subjects. They go with `data.tokens`, and have `sources`."""

    def score_levels(self, pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> ScoreLevels | None:
        """What mixtures and duplicates are judged by, from samples that have passed the gate."""

    def learnt_samples(self, rows: Sequence[Row], split: Split) -> list[Sample]:
        """The enrolled subjects' samples, to train calibration networks on."""
