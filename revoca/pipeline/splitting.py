"""Splits a folder into enrolment samples and probes, as a run's settings say."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias, cast

from revoca.pipeline.schemes import VECTORS
from revoca_core.data.datasets import Dataset, scan
from revoca_core.data.splits import Split, split
from revoca_core.errors import InputError
from revoca_core.paths import Place
from revoca_core.scheme import Scheme
from revoca_core.vectors.reading import VectorSet, read_vector_set
from revoca_core.wording import option

Data: TypeAlias = Place | VectorSet  # a folder of pictures, or a set of vectors


def read_dataset(data: Data, of_vectors: bool) -> Dataset:
    return read_vector_set(data) if of_vectors else scan(cast(Place, data))


def split_for(scheme: Scheme, folder: Data, protocol: Mapping[str, Any], seed: int) -> Split:
    """The folder's samples under a run's protocol: its "shots" and its "split"."""
    shots, order = protocol["shots"], protocol["split"]
    if shots not in (None, "all") and not (shots.isdecimal() and int(shots) > 0):
        raise InputError(f"{option('shots')} must be a number from 1, or all; got {shots}")
    if order not in ("random", "first"):
        raise InputError(f"{option('split')} must be random or first; got {order}")
    dataset = read_dataset(folder, scheme.name == VECTORS)
    if len(dataset.subjects) < 2:
        raise InputError(
            f"{dataset.root}: holds one subject, {dataset.subjects[0]!r}; name a data set of two or more"
        )
    count = scheme.shots if shots is None else (lambda n: n) if shots == "all" else lambda n: int(shots)
    return split(dataset, count, order, seed)
