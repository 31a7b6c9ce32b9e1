"""Scores as CSV files, in bob.bio's columns."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from revoca.evaluation.pair_scoring import PairsResult
from revoca.evaluation.scoring import SchemeResult

# The claimed subjects, the probe's subject and key, and its score against each.
_Claims: TypeAlias = tuple[np.ndarray, str, str, np.ndarray]

# What pandas, and so bob.bio.base, reads as a number, a truth value or a missing value.
_NO_TEXT = re.compile(
    r"[+-]?(\d+\.?\d*|\.\d+)(e\s*[+-]?\d+)?|[+-]?(inf|infinity|nan|1\.#(ind|qnan))"
    r"|true|false|null|none|n/?a|<na>|#n/?a( n/a)?",
    re.IGNORECASE,
)
_WHOLE_NUMBER = re.compile(r"\d{1,15}", re.ASCII)


def write_scores(folder: Path, result: SchemeResult | PairsResult) -> None:
    """One file for each condition, with one line for each score. Strangers' lines come last."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(result, PairsResult):
        names = written_names({sample.subject for sample in result.pairs.samples})
    else:
        names = written_names(
            {*result.trial.subjects, *(sample.subject for sample in result.strangers_samples)}
        )
    for name in result.conditions:
        claims = (
            _of_pairs(result, name, names)
            if isinstance(result, PairsResult)
            else _of_probes(result, name, names)
        )
        with open(
            folder / f"{name}.csv", "w", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file:
            writer = csv.writer(file)
            writer.writerow(["bio_ref_subject_id", "probe_subject_id", "probe_key", "score"])
            for subjects, owner, key, scores in claims:
                there = ~np.isnan(scores)
                pairs = zip(subjects[there], scores[there].tolist(), strict=True)
                writer.writerows((claimed, owner, key, f"{score:.9g}") for claimed, score in pairs)


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula. No two names become one."""
    return f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@", "'") else cell


def written_names(names: Collection[str]) -> dict[str, str]:
    """Such that a loader that guesses types keeps them apart. Distinct whole numbers need no help."""
    if all(map(_WHOLE_NUMBER.fullmatch, names)) and len(set(map(int, names))) == len(names):
        return {name: name for name in names}
    return {name: f"'{name}" if _NO_TEXT.fullmatch(name.strip()) else as_text(name) for name in names}


def _of_probes(result: SchemeResult, condition: str, names: dict[str, str]) -> Iterator[_Claims]:
    subjects = np.array([names[name] for name in result.trial.subjects], object)
    groups = [(result.trial.probes, result.conditions[condition].matrix)]
    if condition in result.strangers:
        groups.append((list(result.strangers_samples), result.strangers[condition].matrix))
    for samples, matrix in groups:
        each = len(matrix) // len(samples)
        for index in range(len(matrix)):
            sample, finger = samples[index // each], f"#finger{index % each + 1}" * (each > 1)
            yield subjects, names[sample.subject], as_text(sample.key) + finger, matrix[index]


def _of_pairs(result: PairsResult, condition: str, names: dict[str, str]) -> Iterator[_Claims]:
    for places, score in zip(
        result.pairs.places.reshape(-1, 2), result.scores[condition].reshape(-1, 1), strict=True
    ):
        claimed, probe = (result.pairs.samples[place] for place in places)
        yield np.array([names[claimed.subject]], object), names[probe.subject], as_text(probe.key), score
