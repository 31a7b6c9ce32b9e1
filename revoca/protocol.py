"""Finds what a run is measured on: its own split, or another data set, with templates made for it."""

from __future__ import annotations

import itertools
import json
import os
from dataclasses import dataclass

import numpy as np

from revoca.calibration import Strangers
from revoca.run import Loaded, Run
from revoca.training import split_for
from revoca_core.datasets import Sample
from revoca_core.errors import RevocaError
from revoca_core.splits import Split, owners_of


@dataclass(frozen=True)
class Trial:
    """`enrolled` and `tokens` go with `subjects`, and `owners` with `probes`. Nothing in the run changes.

    `classes` are the subjects' places in training, or None for data that the network never saw.
    """

    loaded: Loaded
    split: Split
    subjects: list[str]
    enrolled: list[np.ndarray | None]
    tokens: list[bytes]
    classes: np.ndarray | None
    probes: list[Sample]
    owners: np.ndarray
    used: set[str]  # digests of every photo that the run has seen

    def strangers(self, folder: str | os.PathLike[str]) -> Strangers:
        return Strangers.read(folder, self.loaded.reader, self.used)


def trial(run: Run, data: str | os.PathLike[str] | None = None) -> Trial:
    """The run's own protocol, over those of its subjects that are still enrolled, or the same on `data`."""
    store = run.store
    with store.reading() as contents:
        loaded, rows = run.loaded(contents), {row.subject: row for row in contents.rows()}
        trained, calibrated_on = Split.load(contents.file("split")), json.loads(contents.file("strangers"))
    scheme = loaded.system.design.scheme
    split = trained.checked() if data is None else split_for(scheme, data, store.settings, store.settings["seed"])
    own = split.contents() == trained.contents()
    if scheme.retrains and not own:
        raise RevocaError(
            f"{data}: not the data that {run.path} was trained on, and {scheme.name} knows only its own subjects; "
            "give other people as --strangers"
        )
    enrolment = [sample for sample in split.enrolment if not own or sample.subject in rows]
    subjects, owners = owners_of(enrolment)
    if len(subjects) < 2:
        raise RevocaError(f"{run.path}: fewer than two of the subjects it was trained on are still enrolled")
    enrolled: list[np.ndarray | None] = [None] * len(subjects)
    if not scheme.retrains:
        samples = loaded.reader.read([sample.files for sample in enrolment], strict=False)
        enrolled = loaded.system.enrolment_vectors(samples, owners, len(subjects))

    # A re-issued template may have been learnt from what used to be probes.
    learnt = {digest for row in rows.values() if row.sources for _, digest in json.loads(row.sources)}
    relearnt = learnt - set(itertools.compress(split.digests, split.enrols))
    places = {subject: place for place, subject in enumerate(subjects)}
    probes = [
        sample
        for sample, enrols, digest in zip(split.dataset.samples, split.enrols, split.digests, strict=True)
        if not enrols and sample.subject in places and digest not in relearnt
    ]
    tokens = [store.token(rows[s].nonce) if own else store.token(s.encode(), "other data") for s in subjects]
    classes = np.flatnonzero([subject in places for subject in split.dataset.subjects]) if own else None
    used = {*trained.digests, *split.digests, *learnt, *calibrated_on}
    probe_owners = np.array([places[probe.subject] for probe in probes], np.int64)
    return Trial(loaded, split, subjects, enrolled, tokens, classes, probes, probe_owners, used)
