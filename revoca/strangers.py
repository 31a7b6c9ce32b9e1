"""Photos of people who are not enrolled."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from revoca.reader import Reader
from revoca_core.datasets import scan
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.likeness import Likeness
from revoca_core.samples import Samples
from revoca_core.splits import owners_of, split

log = logging.getLogger("revoca")


@dataclass(frozen=True)
class Strangers:
    """`owners` number the people from 0, one entry a sample. `digests` are those of all the files read."""

    folder: str
    samples: Samples
    owners: np.ndarray
    digests: list[str]

    @property
    def people(self) -> int:
        return len(np.unique(self.owners))

    @classmethod
    def read(
        cls,
        folder: Place,
        reader: Reader,
        used: Collection[str],
        enrolled: Collection[str],
        among: Collection[str] | None = None,
    ) -> Strangers:
        """Leaves out whoever has an `enrolled` name or a file with a `used` digest: they are no strangers.

        With `among`, whoever has none of those digests is left out too.
        """
        whole = split(scan(folder), lambda count: count, "first", 0)
        reader.admit(whole.dataset)
        known = {s for s, _, digest in whole.contents() if digest in used} | set(enrolled)
        kept = whole.of_subjects(
            {s for s, _, digest in whole.contents() if among is None or digest in among} - known
        )
        if not kept.digests:
            raise RevocaError(
                f"{folder}: the run has used these photos already, or has subjects of these names; name "
                "photos of other people, under other names"
            )
        if left := len(whole.dataset.subjects) - len(kept.dataset.subjects):
            log.warning("%s: leaving out %d people whose names or photos the run has used", folder, left)
        samples = reader.read([sample.files for sample in kept.dataset.samples])
        return cls(str(whole.dataset.root), samples, owners_of(kept.dataset.samples)[1], kept.digests)

    def familiar_to(self, likeness: Likeness) -> Strangers:
        """Without the pictures that are rejected unseen, whose scores of 0 make any threshold look safe."""
        kept = np.concatenate([likeness.familiar(chunk) for chunk in self.samples.chunks()])
        if 2 * kept.sum() < len(kept):
            raise RevocaError(
                f"{self.folder}: {np.sum(~kept)} of {len(kept)} photos are unlike those that the run was "
                "trained on; give strangers who were photographed and cropped as the subjects were"
            )
        if not kept.all():
            log.warning("%s: leaving out %d photos unlike the training images", self.folder, np.sum(~kept))
        owners = np.unique(self.owners[kept], return_inverse=True)[1]
        return dataclasses.replace(self, samples=self.samples[kept], owners=owners)
