"""Finds what a run is measured on: its own split, or another data set, with templates made for it."""

from __future__ import annotations

import itertools
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from revoca.guard import Guard
from revoca.loaded import Loaded
from revoca.run import Run, usable_calibration
from revoca.sources import learnt_from
from revoca.strangers import Strangers
from revoca_core.datasets import Sample, scan
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.scheme import Scheme
from revoca_core.splits import Split, owners_of
from revoca_core.splits import split as split_dataset

log = logging.getLogger("revoca")


@dataclass(frozen=True)
class Trial:
    """`enrolled` and `tokens` go with `subjects`, and `owners` with `probes`. Nothing in the run changes.

    `classes` are the subjects' places in training, or None for other data. `screened` holds, by a subject's
    place, what is left of `enrolled` where the quality gate refused some of it.
    """

    loaded: Loaded
    split: Split
    subjects: list[str]
    enrolled: list[np.ndarray | None]
    tokens: list[bytes]
    classes: np.ndarray | None
    probes: list[Sample]
    owners: np.ndarray
    trained_on: int  # how many of the split's files the network learnt from
    used: set[str]  # digests of every photo that the run has seen
    taken: set[str]  # names that are no stranger's
    screened: dict[int, np.ndarray]
    refused: int  # enrolment samples, by the quality gate
    threshold: float | None  # of `verify`

    def strangers(self, folder: Place) -> Strangers:
        return Strangers.read(folder, self.loaded.reader, self.used, self.taken)


def split_for(scheme: Scheme, folder: Place, protocol: Mapping[str, Any], seed: int) -> Split:
    """The folder's samples under a run's protocol: its "shots" and its "split"."""
    shots, order = protocol["shots"], protocol["split"]
    if shots not in (None, "all") and not (shots.isdecimal() and int(shots) > 0):
        raise RevocaError(f"--shots must be a number from 1, or all; got {shots}")
    if order not in ("random", "first"):
        raise RevocaError(f"--split must be random or first; got {order}")
    dataset = scan(folder)
    if len(dataset.subjects) < 2:
        raise RevocaError(
            f"{folder}: holds one subject, {dataset.subjects[0]!r}; name a folder of two or more"
        )
    count = scheme.shots if shots is None else (lambda n: n) if shots == "all" else lambda n: int(shots)
    return split_dataset(dataset, count, order, seed)


def trial(run: Run, data: Place | None = None) -> Trial:
    """The run's own protocol, over those of its subjects that are still enrolled, or the same on `data`."""
    store = run.store
    with store.reading() as contents:
        loaded, rows = run.loaded(contents), {row.subject: row for row in contents.rows()}
        trained, calibrated_on = Split.load(contents.file("split")), json.loads(contents.file("strangers"))
        refused, calibration = set(contents.state.get("refused", ())), usable_calibration(contents)
        guard = Guard.read(contents)
    scheme = loaded.system.design.scheme
    # The gate changes no protocol: subjects whom it turned away are measured, unless they were never learnt.
    unserved = set(trained.dataset.subjects) - {s.subject for s in trained.enrolment if s.key not in refused}
    if data is None:  # their pictures may have been deleted, as a revoked subject's may
        unserved -= {sample.subject for sample in trained.of_subjects(unserved).changed()}
    members = {*rows, *(() if scheme.retrains else unserved)}
    if data is None:
        split = trained.remaining(members).checked("give --data with the place that it has moved to")
    else:
        split = split_for(scheme, data, store.settings, store.settings["seed"])
        loaded.reader.admit(split.dataset)
    added = set(split.dataset.subjects) - set(trained.dataset.subjects)
    same = split.remaining(members).contents() == trained.remaining(members).contents()
    own = same and (scheme.retrains or not added)
    if own:
        if added:
            log.warning("%s: leaving out %d subjects whom %s has not learnt", data, len(added), scheme.name)
        split = split.remaining(members)
    elif scheme.retrains:
        raise RevocaError(
            f"{data}: not the data that {run.path} was trained on, and {scheme.name} knows only its own "
            "subjects; give other people as --strangers"
        )
    enrolment = split.enrolment
    subjects, owners = owners_of(enrolment)
    if scheme.retrains and not set(subjects) <= set(rows):
        raise RevocaError(f"{run.path}: fewer than two of the subjects it was trained on are still enrolled")
    enrolled: list[np.ndarray | None] = [None] * len(subjects)
    passed = np.array([not own or sample.key not in refused for sample in enrolment])
    if not scheme.retrains:
        samples = loaded.reader.read([sample.files for sample in enrolment])
        enrolled = loaded.system.enrolment_vectors(samples, owners, len(subjects))
        if guard and not own:
            passed = guard.gate.passes(samples, owners)
    screened = {
        place: vectors[passed[owners == place]]
        for place in np.unique(owners[~passed]).tolist()
        if (vectors := enrolled[place]) is not None
    }

    # A re-issued template may have been learnt from what used to be probes.
    learnt = set(learnt_from(rows.values()))
    relearnt = learnt - set(itertools.compress(split.digests, split.enrols))
    places = {subject: place for place, subject in enumerate(subjects)}
    probes = [
        sample
        for sample, enrols, digest in zip(split.dataset.samples, split.enrols, split.digests, strict=True)
        if not enrols and digest not in relearnt
    ]
    tokens = [
        store.token(rows[s].nonce) if own and s in rows else store.token(s.encode(), "trial")
        for s in subjects
    ]
    return Trial(
        loaded,
        split,
        subjects,
        enrolled,
        tokens,
        classes=np.flatnonzero([subject in places for subject in trained.dataset.subjects]) if own else None,
        probes=probes,
        owners=np.array([places[probe.subject] for probe in probes], np.int64),
        trained_on=len(set(split.digests) & set(itertools.compress(trained.digests, trained.enrols))),
        used={*trained.digests, *split.digests, *learnt, *calibrated_on},
        taken={*rows, *subjects},
        screened=screened,
        refused=len(refused) if own else int(np.sum(~passed)),
        threshold=calibration.for_claims() if calibration else None,
    )
