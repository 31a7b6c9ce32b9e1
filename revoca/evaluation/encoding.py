"""Encodes a measurement's probes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from revoca.pipeline.pipeline import Pipeline
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import Samples

_READ_AT_ONCE = 128
_VALUES_A_BLOCK = 2**20  # in a larger block, each subject's key serves more probes


class Encoded(NamedTuple):
    """Some samples' vectors, and which of them are `usable` and `familiar`."""

    vectors: np.ndarray
    usable: np.ndarray
    familiar: np.ndarray


def read_in_chunks(pipeline: Pipeline, samples: Sequence[Sample]) -> Iterator[Samples]:
    with tqdm(total=len(samples), desc="encoding", unit="probe", disable=None, leave=False) as bar:
        for start in range(0, len(samples), _READ_AT_ONCE):
            yield (
                chunk := pipeline.read([sample.picture for sample in samples[start : start + _READ_AT_ONCE]])
            )
            bar.update(len(chunk))


def encoded(pipeline: Pipeline, chunks: Iterable[Samples], subjects: int = 0) -> Iterator[Encoded]:
    """In blocks whose vectors, and whose scores against so many `subjects`, take little memory."""
    block: list[Encoded] = []
    for chunk in chunks:
        block.append(Encoded(pipeline.vectors(chunk), chunk.usable, pipeline.familiar(chunk)))
        if len(block) * (block[0].vectors.size + chunk.present.size * subjects) >= _VALUES_A_BLOCK:
            yield _joined(block)
            block = []
    if block:
        yield _joined(block)


def vectors_of_samples(pipeline: Pipeline, samples: Sequence[Sample]) -> np.ndarray:
    return np.concatenate([pipeline.vectors(chunk) for chunk in read_in_chunks(pipeline, samples)])


def _joined(block: Sequence[Encoded]) -> Encoded:
    return Encoded(*map(np.concatenate, zip(*block, strict=True)))
