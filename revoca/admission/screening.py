"""Decides which of the pictures that a training is about to enrol may do so."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from revoca.admission.checks import grouped_advice
from revoca.pipeline.strangers import Strangers
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import Samples
from revoca_core.data.splits import Split
from revoca_core.data.training_set import TrainingSet
from revoca_core.protectors.protector import NO_VECTORS
from revoca_core.quality.gate import Gate, QualityGate
from revoca_core.quality.texture import TextureGate

log = logging.getLogger("revoca")


def first_gate(data: TrainingSet, strangers: Strangers | None) -> QualityGate:
    """A gate for the training images and any strangers' photos, without which a small team has too few."""
    from revoca_core.quality.gate_fitting import fit_gate

    samples, owners = data.samples, data.owners
    if strangers:
        strangers = strangers.only_familiar(TextureGate.fit(samples, owners).accepts)
        pixels = np.vstack([samples.pixels, strangers.samples.pixels])
        samples = Samples(pixels, np.vstack([samples.present, strangers.samples.present]))
        owners = np.concatenate([owners, strangers.owners + owners.max() + 1])
    return fit_gate(samples, owners, len(data.layout.parts))


def copied_files(split: Split) -> dict[str, str]:
    """By its key, what is wrong with each enrolment sample whose very file enrols an earlier subject."""
    owners: dict[str, str] = {}
    return {
        sample.key: f"the same file enrols {owners[digest]!r}; keep it under one name"
        for sample, digest, enrols in zip(split.dataset.samples, split.digests, split.enrols, strict=True)
        if enrols and owners.setdefault(digest, sample.subject) != sample.subject
    }


def screen(
    gate: Gate, samples: Sequence[Sample], data: TrainingSet, also_refused: Mapping[str, str]
) -> np.ndarray:
    """(samples,) bool: which may enrol. Every other one is logged by its key, with what to change."""
    objections = gate.objections(data.samples, data.owners, NO_VECTORS)  # a trained scheme's gate sees pixels
    refused = {samples[index].key: advice for index, advice in objections.items()}
    refused |= also_refused
    for line in grouped_advice(refused, len(refused)):
        log.warning("Not enrolled from %s", line)
    return np.array([sample.key not in refused for sample in samples])


def without_good_pictures(samples: Sequence[Sample], good: np.ndarray) -> list[str]:
    """The subjects all of whose samples were refused, quoted for a message."""
    served = {sample.subject for sample, passed in zip(samples, good, strict=True) if passed}
    return list(dict.fromkeys(repr(sample.subject) for sample in samples if sample.subject not in served))
