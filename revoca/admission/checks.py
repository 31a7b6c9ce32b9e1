"""The checks that a subject's pictures pass before they enrol. Each raises `RefusedError`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from revoca.pipeline.decisions import POOR_QUALITY, Retake
from revoca.pipeline.pipeline import Pipeline
from revoca_core.errors import RefusedError, some_of
from revoca_core.images.pictures import Picture, name_of
from revoca_core.protectors.measuring import Enrolled
from revoca_core.quality.gate import Gate

MIXED = "mixed"

_MOST_NAMED = 20
_TOKENS = 4  # whose scores are averaged


def vectors_of_good_pictures(pipeline: Pipeline, gate: Gate, pictures: Sequence[Picture]) -> np.ndarray:
    """The pictures' vectors, unless something is missing from one or its quality is poor."""
    vectors, retakes = vectors_and_retakes(pipeline, gate, pictures)
    if retakes:
        names = _names(pictures)
        listed = grouped_advice({names[index]: retakes[index].advice for index in sorted(retakes)})
        raise RefusedError(" | ".join(listed), retakes[min(retakes)].reason)
    return vectors


def vectors_and_retakes(
    pipeline: Pipeline, gate: Gate | None, pictures: Sequence[Picture]
) -> tuple[np.ndarray, dict[int, Retake]]:
    """The vectors of one subject's pictures, and by its index what is wrong with each that may not enrol."""
    samples, retakes = pipeline.read_familiar(pictures)
    vectors = pipeline.vectors(samples)
    objections = gate.objections(samples, np.zeros(len(samples), int), vectors) if gate else {}
    return vectors, retakes | {index: Retake(POOR_QUALITY, advice) for index, advice in objections.items()}


def grouped_advice(advice: Mapping[str, str], most: int = _MOST_NAMED) -> list[str]:
    """One line for each piece of advice, after the names of the pictures that it is for."""
    groups: dict[str, list[str]] = {}
    for name, text in advice.items():
        groups.setdefault(text, []).append(name)
    return [f"{some_of(names, most)}: {text}" for text, names in groups.items()]


def refuse_mixed(
    pipeline: Pipeline, vectors: np.ndarray, pictures: Sequence[Picture], level: Callable[[float], float]
) -> None:
    """Refuses pictures that disagree.

    A group grows from the most typical picture, by the one that best matches its template. The pictures
    disagree if at any step those outside score too low on average. `level` gives that score, from how many
    times the group outnumbers them. The odd ones follow the widest gap.
    """
    # With fresh tokens, a mixture near the level would get in by being tried again.
    tokens, protector = pipeline.trial_tokens(_TOKENS), pipeline.protector

    def scores_against(members: Sequence[int], probes: Sequence[int]) -> np.ndarray:
        enrolled = Enrolled([vectors[members]] * _TOKENS, tokens)
        return protector.calibration_gallery(enrolled).score(vectors[probes]).mean(axis=1)

    outside = list(range(len(vectors)))
    group, steps = [outside.pop(scores_against(outside, outside).argmax())], []
    while outside:
        steps.append(scores := scores_against(group, outside))
        group.append(outside.pop(scores.argmax()))
    if any(scores.mean() < level(size / len(scores)) for size, scores in enumerate(steps, 1)):
        names, gap = _names(pictures), 1 + np.argmin([scores.max() for scores in steps])
        rest, odd = (
            some_of([names[i] for i in sorted(part)], _MOST_NAMED) for part in (group[:gap], group[gap:])
        )
        raise RefusedError(
            f"{odd}: not the same subject as in {rest}, or posed too differently; give pictures of one "
            "subject only",
            MIXED,
        )


def _names(pictures: Sequence[Picture]) -> list[str]:
    """Arrays and bytes have no names of their own, so their places tell them apart."""
    names = [name_of(picture) for picture in pictures]
    distinct = len(set(names)) == len(names) and not any(name.startswith("<") for name in names)
    return names if distinct else [f"image {place} {name}" for place, name in enumerate(names, 1)]
