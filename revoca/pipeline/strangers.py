"""Photos of people who are not enrolled."""

from __future__ import annotations

import dataclasses
import itertools
import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from revoca.pipeline.reading import read_samples, require_same_parts
from revoca.pipeline.splitting import Data, read_dataset
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import VECTOR, Samples
from revoca_core.data.splits import owners_of, split
from revoca_core.errors import InputError
from revoca_core.finders.finder import Finder

log = logging.getLogger("revoca")


@dataclass(frozen=True)
class Strangers:
    """`listed` and `owners`, which number the people from 0, have an entry for each of the `samples`.

    `digests` are those of all the files read.
    """

    folder: str
    listed: list[Sample]
    samples: Samples
    owners: np.ndarray
    digests: list[str]

    @property
    def people(self) -> int:
        return len(np.unique(self.owners))

    @classmethod
    def read(
        cls,
        folder: Data,
        finder: Finder,
        used: Collection[str],
        enrolled: Collection[str],
        among: Collection[str] | None = None,
    ) -> Strangers:
        """Leaves out whoever has an `enrolled` name or a file with a `used` digest: they are no strangers.

        With `among`, whoever has none of those digests is left out too.
        """
        whole = split(read_dataset(folder, finder.takes == (VECTOR,)), lambda count: count, "first", 0)
        require_same_parts(finder, whole.dataset)
        known = {s for s, _, digest in whole.contents() if digest in used} | set(enrolled)
        kept = whole.of_subjects(
            {s for s, _, digest in whole.contents() if among is None or digest in among} - known
        )
        if not kept.digests:
            raise InputError(
                f"{whole.dataset.root}: the run has used these photos already, or has subjects of these "
                f"names, such as {whole.dataset.subjects[0]!r}; name other people, under other names"
            )
        if left := len(whole.dataset.subjects) - len(kept.dataset.subjects):
            log.warning(
                "%s: leaving out %d people whose names or photos the run has used", whole.dataset.root, left
            )
        listed = kept.dataset.samples
        samples = read_samples(finder, [sample.picture for sample in listed])
        return cls(str(whole.dataset.root), listed, samples, owners_of(listed)[1], kept.digests)

    def only_familiar(self, familiar: Callable[[Samples], np.ndarray]) -> Strangers:
        """Without the pictures that are rejected unseen, whose scores of 0 make any threshold look safe."""
        kept = np.concatenate([familiar(chunk) for chunk in self.samples.chunks()])
        if 2 * kept.sum() < len(kept):
            raise InputError(
                f"{self.folder}: {np.sum(~kept)} of {len(kept)} photos show too little, or are unlike those "
                "that the run was trained on; give strangers who were photographed as the subjects were"
            )
        if not kept.all():
            log.warning(
                "%s: leaving out %d photos that verify would ask to be taken again",
                self.folder,
                np.sum(~kept),
            )
        owners = np.unique(self.owners[kept], return_inverse=True)[1]
        return dataclasses.replace(
            self,
            listed=list(itertools.compress(self.listed, kept)),
            samples=self.samples[kept],
            owners=owners,
        )
