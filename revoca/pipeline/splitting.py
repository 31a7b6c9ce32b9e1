"""Splits a folder into enrolment samples and probes, as a run's settings say."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from revoca_core.data.datasets import scan
from revoca_core.data.splits import Split, split
from revoca_core.errors import InputError
from revoca_core.paths import Place
from revoca_core.scheme import Scheme
from revoca_core.wording import option


def split_for(scheme: Scheme, folder: Place, protocol: Mapping[str, Any], seed: int) -> Split:
    """The folder's samples under a run's protocol: its "shots" and its "split"."""
    shots, order = protocol["shots"], protocol["split"]
    if shots not in (None, "all") and not (shots.isdecimal() and int(shots) > 0):
        raise InputError(f"{option('shots')} must be a number from 1, or all; got {shots}")
    if order not in ("random", "first"):
        raise InputError(f"{option('split')} must be random or first; got {order}")
    dataset = scan(folder)
    if len(dataset.subjects) < 2:
        raise InputError(
            f"{folder}: holds one subject, {dataset.subjects[0]!r}; name a folder of two or more"
        )
    count = scheme.shots if shots is None else (lambda n: n) if shots == "all" else lambda n: int(shots)
    return split(dataset, count, order, seed)
