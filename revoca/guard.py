"""What a run checks newcomers against, and how a run that lacks it gains it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from revoca.levels import Levels
from revoca.sources import remembered
from revoca_core.datasets import Sample, scan
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.quality import QualityGate
from revoca_core.samples import Samples
from revoca_core.splits import Split, owners_of
from revoca_core.thresholds import FEWEST_PEOPLE

if TYPE_CHECKING:
    from revoca.loaded import Loaded
    from revoca.system import System
    from revoca_core.store import Contents, Store

log = logging.getLogger("revoca")

_MOST_REGIONS = 4000


class NoGoodPicturesError(RevocaError):
    """Too few pictures are left to fit a gate to."""


@dataclass(frozen=True)
class Guard:
    """The quality `gate`, and the `levels` of a scheme that enrols without training."""

    gate: QualityGate
    levels: Levels | None
    stored: bool = False
    from_stand_ins: bool = False  # for training images that are gone

    @classmethod
    def of(cls, gate: QualityGate, system: System, samples: Samples, owners: np.ndarray) -> Guard:
        return cls(gate, None if system.design.scheme.retrains else Levels.of(system, samples, owners))

    def put(self, contents: Contents) -> None:
        contents.update({"gate": self.gate.dump()}, levels=self.levels and self.levels._asdict())

    def keep(self, store: Store) -> None:
        """Stores it, and then marks the run as format 2, so that a run of that format always has a gate."""
        if not self.stored:
            with store.writing() as contents:
                self.put(contents)
        store.upgrade()


def guard_of(store: Store, loaded: Loaded, folder: Place | None = None, *, improve: bool = False) -> Guard:
    """The stored guard, or else a new one from the run's pictures and those in `folder`. It writes nothing.

    With `improve`, a gate that was fitted to few people is fitted again if there are more now.
    """
    with store.reading() as contents:
        old = None
        if "gate" in contents.state["files"]:
            levels = contents.state["levels"]
            old = Guard(QualityGate.load(contents.file("gate")), levels and Levels(**levels), stored=True)
            if old.gate.people >= FEWEST_PEOPLE or not improve:
                return old
        split, rows = Split.load(contents.file("split")), contents.rows()
        strangers, calibrated_on = contents.state["strangers"], set(json.loads(contents.file("strangers")))
    listed = zip(split.digests, split.dataset.samples, split.enrols, strict=True)
    known = {digest: sample for digest, sample, enrols in listed if enrols}
    known |= {digest: sample for sample, digest in remembered(rows)}
    good = {digest: sample for digest, sample in known.items() if sample.holds(digest)}
    some_are_gone = len(good) < len(known) and not old
    if folder:
        loaded.reader.admit(dataset := scan(folder))
        good |= {sample.digest(): sample for sample in dataset.samples}
    elif strangers and Path(strangers).is_dir():
        with contextlib.suppress(RevocaError):  # the folder may hold anything by now
            good |= {
                d: sample for sample in scan(strangers).samples if (d := sample.digest()) in calibrated_on
            }

    samples, owners = _familiar(loaded, list(good.values()))
    people = len(np.unique(owners))
    if old and people <= old.gate.people:
        return old
    if not people or (people < FEWEST_PEOPLE and some_are_gone):
        raise NoGoodPicturesError(
            f"{store.path}: enrols nobody until it has a quality gate, and the training images in "
            f"{split.dataset.root} are gone or changed; put them back, or run `revoca calibrate RUN "
            f"--strangers DIR` on good pictures of {FEWEST_PEOPLE} or more people"
        )
    from revoca_core.quality_fitting import fit_gate

    log.info("Fitting the quality gate to %d pictures of %d people", len(owners), people)
    gate = fit_gate(samples, owners, len(loaded.reader.layout.parts))
    guard = Guard.of(gate, loaded.system, samples, owners)
    return dataclasses.replace(guard, from_stand_ins=bool(folder) and some_are_gone)


def _familiar(loaded: Loaded, good: Sequence[Sample]) -> tuple[Samples, np.ndarray]:
    """Those of the samples that pass the texture test, or an even share of many, with their owners."""
    some = good[:: 1 + len(good) * loaded.reader.layout.regions // (_MOST_REGIONS + 1)]
    samples = loaded.reader.read([sample.files for sample in some])
    kept = np.array([ok for chunk in samples.chunks() for ok in loaded.system.likeness.familiar(chunk)], bool)
    return samples[kept], np.unique(owners_of(some)[1][kept], return_inverse=True)[1]
