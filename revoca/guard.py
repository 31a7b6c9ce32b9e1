"""What a run checks newcomers against, and how a run that lacks it gains it."""

from __future__ import annotations

import contextlib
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
from revoca_core.quality import MOST_REGIONS, QualityGate
from revoca_core.samples import Samples
from revoca_core.splits import Split, owners_of
from revoca_core.thresholds import FEWEST_PEOPLE

if TYPE_CHECKING:
    from revoca.loaded import Loaded
    from revoca_core.store import Contents, Store

log = logging.getLogger("revoca")


class NoGoodPicturesError(RevocaError):
    """Too few pictures are left to fit a gate to."""


@dataclass(frozen=True)
class Guard:
    """The quality `gate`, and the `levels` of a scheme that enrols without training."""

    gate: QualityGate
    levels: Levels | None
    from_stand_ins: bool = False  # for training images that are gone
    stored: bool = False

    @classmethod
    def read(cls, contents: Contents) -> Guard | None:
        if "gate" not in contents.state["files"]:
            return None
        gate, entry = QualityGate.load(contents.file("gate")), contents.state["guard"]
        return cls(gate, entry["levels"] and Levels(**entry["levels"]), entry["from_stand_ins"], stored=True)

    def put(self, contents: Contents) -> None:
        entry = {"levels": self.levels and self.levels._asdict(), "from_stand_ins": self.from_stand_ins}
        contents.update({"gate": self.gate.dump()}, guard=entry)

    def keep(self, store: Store) -> None:
        """Stores it, and then marks the run as format 2, so that a run of that format always has a gate."""
        if not self.stored:
            with store.writing() as contents:
                self.put(contents)
        store.upgrade()


def guard_of(store: Store, loaded: Loaded, folder: Place | None = None, *, improve: bool = False) -> Guard:
    """The stored guard, or else a new one from the run's pictures and those in `folder`. It writes nothing.

    With `improve`, a gate from few people is fitted again if there are more now, and one from stand-ins if
    there are other stand-ins or the training images are back.
    """
    with store.reading() as contents:
        old = Guard.read(contents)
    if old and not (improve and (old.from_stand_ins or old.gate.people < FEWEST_PEOPLE)):
        return old
    pictures, lost_from, complete = _good_pictures(store, loaded, folder)
    if old and old.from_stand_ins and lost_from and not folder:
        return old
    samples, owners = _familiar(loaded, pictures)
    people = len(np.unique(owners))
    enough = people >= (1 if complete else FEWEST_PEOPLE)
    if old and not (enough if old.from_stand_ins else people > old.gate.people):
        return old
    if not old and not enough:
        raise NoGoodPicturesError(
            f"{store.path}: enrols nobody until it has a quality gate, and the training images in "
            f"{lost_from or 'its data'} are gone or changed; put them back, or run `revoca calibrate RUN "
            f"--strangers DIR` on good pictures of {FEWEST_PEOPLE} or more people"
        )
    from revoca_core.quality_fitting import fit_gate

    log.info("Fitting the quality gate to %d pictures of %d people", len(owners), people)
    gate = fit_gate(samples, owners, len(loaded.reader.layout.parts))
    good = gate.passes(samples, owners)
    return Guard(gate, Levels.of(loaded.system, samples[good], owners[good]), bool(folder and lost_from))


def _good_pictures(
    store: Store, loaded: Loaded, folder: Place | None
) -> tuple[list[Sample], Path | None, bool]:
    """The training images that are left, and strangers' photos.

    Also gives the data's folder if images are lost from it, and whether `folder` holds those. The images of
    revoked subjects are expected to be gone.
    """
    with store.reading() as contents:
        split, enrolled = Split.load(contents.file("split")), set(contents.vault.subjects())
        rows = contents.rows() if loaded.system.design.scheme.retrains else []
        strangers, calibrated_on = contents.state["strangers"], set(json.loads(contents.file("strangers")))
    listed = zip(split.digests, split.dataset.samples, split.enrols, strict=True)
    known = {digest: sample for digest, sample, enrols in listed if enrols}
    known |= {digest: sample for sample, digest in remembered(rows)}
    good = {digest: sample for digest, sample in known.items() if sample.holds(digest)}
    needed = {digest for digest, sample in known.items() if sample.subject in enrolled} or set(known)
    lost_from = None if needed <= good.keys() else split.dataset.root
    if folder:
        loaded.reader.admit(dataset := scan(folder))
        good |= {sample.digest(): sample for sample in dataset.samples}
    elif strangers and Path(strangers).is_dir():
        with contextlib.suppress(RevocaError):  # the folder may hold anything by now
            good |= {d: s for s in scan(strangers).samples if (d := s.digest()) in calibrated_on}
    return list(good.values()), lost_from, needed <= good.keys()


def _familiar(loaded: Loaded, good: Sequence[Sample]) -> tuple[Samples, np.ndarray]:
    """Those of the samples that pass the texture test, or an even share of many, with their owners."""
    some = good[:: 1 + len(good) * loaded.reader.layout.regions // (MOST_REGIONS + 1)]
    samples = loaded.reader.read([sample.files for sample in some])
    kept = np.array([ok for chunk in samples.chunks() for ok in loaded.system.likeness.familiar(chunk)], bool)
    return samples[kept], owners_of(some)[1][kept]
