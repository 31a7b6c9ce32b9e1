"""The checks that a subject's pictures pass before they enrol. Each raises `RefusedError`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np

from revoca.decisions import POOR_QUALITY, Retake
from revoca.loaded import UNFAMILIAR, Loaded
from revoca.picture_forms import Picture, name_of
from revoca.roster import Roster
from revoca.system import System
from revoca_core.errors import RefusedError, some_of
from revoca_core.quality import QualityGate
from revoca_core.samples import Samples

MIXED = "mixed"
DUPLICATE = "duplicate"

_MOST_NAMED = 20
_PROBES_AT_ONCE = 32


def read_good_pictures(loaded: Loaded, gate: QualityGate, pictures: Sequence[Picture]) -> Samples:
    """The pictures as samples, unless something is missing from one or its quality is poor."""
    samples, retakes = loaded.reader.read_with_retakes(pictures)
    usable = np.flatnonzero(samples.usable).tolist()
    for index, familiar in enumerate(loaded.system.likeness.familiar(samples)):
        if not familiar:
            retakes.setdefault(index, UNFAMILIAR)
    if usable:
        objections = gate.objections(samples[samples.usable])
        retakes |= {usable[index]: Retake(POOR_QUALITY, advice) for index, advice in objections.items()}
    if retakes:
        names = _names(pictures)
        listed = grouped_advice({names[index]: retakes[index].advice for index in sorted(retakes)})
        raise RefusedError(" | ".join(listed), retakes[min(retakes)].reason)
    return samples


def grouped_advice(advice: Mapping[str, str], most: int = _MOST_NAMED) -> list[str]:
    """One line for each piece of advice, after the names of the pictures that it is for."""
    groups: dict[str, list[str]] = {}
    for name, text in advice.items():
        groups.setdefault(text, []).append(name)
    return [f"{some_of(names, most)}: {text}" for text, names in groups.items()]


def refuse_mixed(system: System, vectors: np.ndarray, pictures: Sequence[Picture], level: float) -> None:
    """Refuses pictures that disagree.

    A group grows from the most typical picture, by the one that best matches its template. The pictures
    disagree if at any step those outside score below `level` on average. The odd ones follow the widest gap.
    """
    token, protector = os.urandom(32), system.protector

    def scores_against(members: Sequence[int], probes: Sequence[int]) -> np.ndarray:
        template = protector.enrol(vectors[members], token)
        return protector.gallery([template], [token]).score(vectors[probes])[:, 0]

    outside = list(range(len(vectors)))
    group, steps = [outside.pop(scores_against(outside, outside).argmax())], []
    while outside:
        steps.append(scores := scores_against(group, outside))
        group.append(outside.pop(scores.argmax()))
    if any(scores.mean() < level for scores in steps):
        names, gap = _names(pictures), 1 + np.argmin([scores.max() for scores in steps])
        rest, odd = (
            some_of([names[i] for i in sorted(part)], _MOST_NAMED) for part in (group[:gap], group[gap:])
        )
        raise RefusedError(
            f"{odd}: not the same subject as in {rest}, or posed too differently; give pictures of one "
            "subject only",
            MIXED,
        )


def refuse_duplicate(roster: Roster, vectors: np.ndarray, subject: str, threshold: float) -> None:
    """Refuses pictures if a search takes any of them for somebody else, who would outlive a revocation."""
    batches = np.array_split(vectors, 1 + len(vectors) // _PROBES_AT_ONCE)
    best = np.max([roster.score(batch).max(axis=0) for batch in batches], axis=0)
    found = [
        roster.subjects[index] for index in sorted(np.flatnonzero(best >= threshold), key=lambda i: -best[i])
    ]
    if others := [repr(name) for name in found if name != subject]:
        raise RefusedError(
            f"these pictures match {some_of(others, 5)}, enrolled already; re-issue that template with "
            "--replace, or add --allow-duplicate if a second name is meant or this is somebody else",
            DUPLICATE,
        )


def _names(pictures: Sequence[Picture]) -> list[str]:
    """Arrays and bytes have no names of their own, so their places tell them apart."""
    names = [name_of(picture) for picture in pictures]
    distinct = len(set(names)) == len(names) and not any(name.startswith("<") for name in names)
    return names if distinct else [f"image {place} {name}" for place, name in enumerate(names, 1)]
