"""Reads the samples that a network is to be trained on."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Sequence

import numpy as np

from revoca.pipeline.reading import read_samples
from revoca_core.data.datasets import Sample
from revoca_core.data.splits import owners_of
from revoca_core.data.training_set import TrainingSet
from revoca_core.errors import InputError
from revoca_core.finders.finder import Finder

log = logging.getLogger("revoca")


def read_training_set(
    finder: Finder, samples: Sequence[Sample], tokens: Sequence[bytes], seed: int
) -> tuple[list[Sample], TrainingSet]:
    """The samples in which enough is found, and the same samples read."""
    read = read_samples(finder, [sample.files for sample in samples])
    subjects, owners = owners_of(samples)
    if lost := [subjects[index] for index in np.setdiff1d(owners, owners[read.usable])]:
        raise InputError(f"too little was found in every enrolment photo of {lost}; replace or remove them")
    if not read.usable.all():
        log.warning("%9s skipped: enrolment samples in which too little was found", np.sum(~read.usable))
    data = TrainingSet(read[read.usable], owners[read.usable], tokens, finder.layout, seed)
    return list(itertools.compress(samples, read.usable)), data
