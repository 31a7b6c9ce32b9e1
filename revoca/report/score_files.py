"""Scores as CSV files, in bob.bio's columns."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np

from revoca.evaluation.scoring import SchemeResult


def write_scores(folder: Path, result: SchemeResult) -> None:
    """One file for each condition, with one line for each score."""
    folder.mkdir(parents=True, exist_ok=True)
    subjects = np.array([as_text(name) for name in result.trial.subjects], object)
    for name, scores in result.conditions.items():
        each = len(scores.matrix) // len(result.trial.probes)
        with open(
            folder / f"{name}.csv", "w", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file:
            writer = csv.writer(file)
            writer.writerow(["bio_ref_subject_id", "probe_subject_id", "probe_key", "score"])
            for index, owner in enumerate(subjects[scores.owners]):
                row = scores.matrix[index]
                key = as_text(result.trial.probes[index // each].key) + f"#finger{index % each + 1}" * (
                    each > 1
                )
                there = ~np.isnan(row)
                pairs = zip(subjects[there], row[there].tolist(), strict=True)
                writer.writerows((claimed, owner, key, f"{score:.9g}") for claimed, score in pairs)


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula. No two names become one."""
    return f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@", "'") else cell
