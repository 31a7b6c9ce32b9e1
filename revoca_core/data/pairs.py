"""A file of pairs in the form of LFW's pairs.txt.

Its first line gives the number of folds, and how many pairs of each kind a fold has. A pair of one person is
"NAME 1 2", and one of two people "NAME 1 OTHER 2". A number is the one that ends a sample's name.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from revoca_core.data.datasets import Dataset, Sample
from revoca_core.errors import InputError
from revoca_core.names import quoted
from revoca_core.paths import Place, path_of

_LAST_NUMBER = re.compile(r"(?:^|[_/-])0*(\d+)(?:\.\w+)?$")
_HEADER = re.compile(r"(\d{1,9})\s+(\d{1,9})")
_PAIR = re.compile(r"(.+?)\s+0*(\d+)\s+(?:(.+?)\s+)?0*(\d+)")
_LONGEST_LINE = 500


class Pairs(NamedTuple):
    """`places`, (folds, pairs, 2), are those in `samples` of the one that enrols and of the probe."""

    samples: list[Sample]
    places: np.ndarray

    @property
    def same(self) -> np.ndarray:
        """(folds, pairs) bool"""
        subjects = np.array([sample.subject for sample in self.samples], object)[self.places]
        return np.asarray(subjects[..., 0] == subjects[..., 1])


def read_pairs(file: Place, dataset: Dataset) -> Pairs:
    try:
        text = unicodedata.normalize("NFC", (path := path_of(file)).read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{file}: {getattr(error, 'strerror', 'not UTF-8 text')}; name a file like LFW's pairs.txt"
        ) from None
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not (header := lines and _HEADER.fullmatch(lines[0][1])) or int(header[1]) < 2 or not int(header[2]):
        raise InputError(
            f"{path}: must begin with the numbers of folds, from 2, and of pairs, such as '10 300'"
        )
    folds, each = int(header[1]), int(header[2])
    numbered: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, sample in enumerate(dataset.samples):
        if found := _LAST_NUMBER.search(sample.key):
            numbered[sample.subject, found[1]].append(place)

    def places_in(number: int, line: str) -> list[int]:
        if not (pair := len(line) <= _LONGEST_LINE and _PAIR.fullmatch(line)):
            raise InputError(f"{path}, line {number}: expected NAME 1 2, or NAME 1 OTHER 2, apart by tabs")
        places = []
        for name, sample in ((pair[1], pair[2]), (pair[3] or pair[1], pair[4])):
            if len(matches := numbered[name, sample]) != 1:
                raise InputError(
                    f"{path}, line {number}: {dataset.root} has {len(matches) or 'no'} samples of "
                    f"{quoted(name)} whose names end in the number {sample}; it needs one"
                )
            places += matches
        return places

    used, places = np.unique(np.array([places_in(*line) for line in lines[1:]], int), return_inverse=True)
    if len(lines) - 1 != 2 * folds * each:
        raise InputError(
            f"{path}: its first line promises {2 * folds * each:,} pairs, and it has {len(lines) - 1:,}"
        )
    pairs = Pairs([dataset.samples[place] for place in used], places.reshape(folds, -1, 2))
    if len(odd := np.flatnonzero(pairs.same.sum(axis=1) != each)):
        raise InputError(
            f"{path}: fold {odd[0] + 1} must have {each:,} pairs of one person, and as many of two"
        )
    return pairs
