"""Puts the pictures that a training is about to enrol through the quality gate."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from revoca.admission import grouped_advice
from revoca.strangers import Strangers
from revoca_core.datasets import Sample
from revoca_core.quality import QualityGate
from revoca_core.samples import Samples
from revoca_core.scheme import TrainingSet

log = logging.getLogger("revoca")


def first_gate(data: TrainingSet, strangers: Strangers | None) -> QualityGate:
    """A gate for the training images and any strangers' photos, without which a small team has too few."""
    from revoca_core.quality_fitting import fit_gate

    samples, owners = data.samples, data.owners
    if strangers:
        more = strangers.samples
        samples = Samples(
            np.vstack([samples.pixels, more.pixels]), np.vstack([samples.present, more.present])
        )
        owners = np.concatenate([owners, strangers.owners + owners.max() + 1])
    return fit_gate(samples, owners, len(data.layout.parts))


def screen(gate: QualityGate, samples: Sequence[Sample], data: TrainingSet) -> np.ndarray:
    """(samples,) bool: which may enrol. Every other one is logged by name, with what to change."""
    objections = gate.objections(data.samples)
    for line in grouped_advice({samples[i].key: advice for i, advice in objections.items()}, len(samples)):
        log.warning("Not enrolled from %s", line)
    return ~np.isin(np.arange(len(samples)), list(objections))


def without_good_pictures(samples: Sequence[Sample], good: np.ndarray) -> list[str]:
    """The subjects all of whose samples were refused."""
    served = {sample.subject for sample, passed in zip(samples, good, strict=True) if passed}
    return list(dict.fromkeys(sample.subject for sample in samples if sample.subject not in served))
