"""Which samples train and enrol, and which are probes."""

from __future__ import annotations

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from revoca_core.data.datasets import Dataset, Sample
from revoca_core.errors import InputError, some_of


@dataclass(frozen=True)
class Split:
    """A data set under a protocol. `enrols` and `digests` have one entry for each sample."""

    dataset: Dataset
    enrols: list[bool]
    digests: list[str]

    @property
    def enrolment(self) -> list[Sample]:
        return list(itertools.compress(self.dataset.samples, self.enrols))

    def of_subjects(self, subjects: Collection[str]) -> Split:
        kept = [sample.subject in subjects for sample in self.dataset.samples]
        dataset = replace(self.dataset, samples=list(itertools.compress(self.dataset.samples, kept)))
        return Split(
            dataset, list(itertools.compress(self.enrols, kept)), list(itertools.compress(self.digests, kept))
        )

    def remaining(self, enrolled: Collection[str]) -> Split:
        """Without revoked subjects, whose photos may be gone. If under two remain, the set only trained."""
        kept = self.of_subjects(enrolled)
        return kept if len(kept.dataset.subjects) >= 2 else self

    def counts(self) -> dict[str, int]:
        """What a reader should know of the data. Oddities appear only if there are any."""
        subjects, roles = defaultdict(set), defaultdict(set)
        for sample, enrols, digest in zip(self.dataset.samples, self.enrols, self.digests, strict=True):
            subjects[digest].add(sample.subject)
            roles[digest].add(enrols)
        sizes = Counter(sample.subject for sample in self.dataset.samples)
        oddities = {
            "subjects with one sample": sum(size == 1 for size in sizes.values()),
            "files under two subjects": sum(len(names) > 1 for names in subjects.values()),
            "files that are both enrolment sample and probe": sum(len(role) > 1 for role in roles.values()),
            **{f"skipped: {reason}": count for reason, count in self.dataset.skipped.items()},
        }
        return {
            "subjects": len(sizes),
            "enrolment samples": sum(self.enrols),
            "probes": len(self.enrols) - sum(self.enrols),
            **{name: count for name, count in oddities.items() if count},
        }

    def summary(self) -> str:
        return "\n".join([str(self.dataset.root), *(f"{n:>9,} {name}" for name, n in self.counts().items())])

    def contents(self) -> list[tuple[str, str, str]]:
        """Equal for two splits of the same files, wherever these lie."""
        return [
            (s.subject, s.key, digest) for s, digest in zip(self.dataset.samples, self.digests, strict=True)
        ]

    def changed(self) -> list[Sample]:
        """The samples whose files are gone, or no longer as they were."""
        return [
            s for s, digest in zip(self.dataset.samples, self.digests, strict=True) if not s.holds(digest)
        ]

    def checked(self, remedy: str) -> Split:
        """This split, if its files are still as they were. `remedy` is what a user can do otherwise."""
        if changed := [sample.key for sample in self.changed()]:
            raise InputError(
                f"{self.dataset.root}: the data has changed since training ({some_of(changed, 3)}); "
                f"put it back, or {remedy}"
            )
        return self

    def as_json(self) -> dict[str, Any]:
        root = self.dataset.root
        samples = [
            {
                "subject": sample.subject,
                "key": sample.key,
                "files": {part: path.relative_to(root).as_posix() for part, path in sample.files.items()},
                "enrols": enrols,
                "digest": digest,
            }
            for sample, enrols, digest in zip(self.dataset.samples, self.enrols, self.digests, strict=True)
        ]
        parts, skipped = self.dataset.parts, self.dataset.skipped
        return {"root": str(root), "parts": parts, "skipped": skipped, "samples": samples}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Split:
        root, listed = Path(stored["root"]), stored["samples"]
        samples = [
            Sample(one["subject"], one["key"], {part: root / name for part, name in one["files"].items()})
            for one in listed
        ]
        dataset = Dataset(root, tuple(stored["parts"]), samples, Counter(stored["skipped"]))
        return cls(dataset, [one["enrols"] for one in listed], [one["digest"] for one in listed])


def split(dataset: Dataset, shots: Callable[[int], int], order: str, seed: int) -> Split:
    """Enrols `shots(n)` of a subject's n samples: the "first" ones, or ones chosen at "random"."""
    enrols: list[bool] = []
    for subject, group in itertools.groupby(dataset.samples, lambda sample: sample.subject):
        places = list(range(len(list(group))))
        if order == "random":  # by hash, so that a seed gives the same split under every NumPy
            hashes = [hashlib.sha256(f"{seed}/{subject}/{place}".encode()).digest() for place in places]
            places.sort(key=hashes.__getitem__)
        chosen = set(places[: shots(len(places))])
        enrols.extend(place in chosen for place in range(len(places)))
    try:
        return Split(dataset, enrols, [sample.digest() for sample in dataset.samples])
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; repair or remove it") from None


def owners_of(samples: Sequence[Sample]) -> tuple[list[str], np.ndarray]:
    """The subjects in order of appearance, and each sample's place among them."""
    places: dict[str, int] = {}
    owners = np.array([places.setdefault(sample.subject, len(places)) for sample in samples], np.int64)
    return list(places), owners
