"""Finds the subjects in file names like SUBJECT_SAMPLE.ext, where either half may hold underscores."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from revoca_core.errors import InputError, some_of

_VISIT = re.compile(r"(visit|session|day|take|v)[\W_]*\d+|\d{4}([-_. ])\d\d\2\d\d.*", re.IGNORECASE)
_CAMERA_NAME = re.compile(r"(img|image|dsc[fn]?|pxl|photo)_|(win_)?\d{8}_\d\d_?\d\d_?\d\d", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")


def is_visit(name: str) -> bool:
    """Whether a folder is named like "visit 2" or "2024-05-01", and so not after a subject."""
    return bool(_VISIT.fullmatch(name))


def first_word(name: str) -> str:
    """What stands before the first underscore of a file's name. A camera's IMG_1.jpg names nobody."""
    subject, underscore, _ = name.partition("_")
    return subject if underscore and not _CAMERA_NAME.match(name) else ""


def flat_subjects(names: Iterable[str], folder: Path, remedy: str) -> dict[str, str]:
    """The subject of each file whose name has a `first_word`, judged by all the names together.

    It is the first word, unless that would join files whose names differ before the sample's number. Such
    names are taken whole if they are people's, as Ada_King_1 and Ada_Byron_1 are.

    Raises:
        InputError: The names can be read both ways, as ada_left_1 and ada_right_1 can.
    """
    short = {name: unicodedata.normalize("NFC", first_word(name)) for name in names if first_word(name)}
    long = {name: _before_sample(unicodedata.normalize("NFC", name)) for name in short}
    readings: dict[str, set[str]] = defaultdict(set)
    for name, first in short.items():
        readings[first].add(long[name])
    disputed = sorted(whole for wholes in readings.values() if len(wholes) > 1 for whole in wholes)
    if not disputed:
        return short

    # Few people share a surname, whereas a view or a side comes back with every subject.
    endings = Counter(whole.partition("_")[2] for whole in set(long.values()))
    unshared = [whole for whole in disputed if endings[whole.partition("_")[2]] == 1]
    numbered = len(set(long.values())) < len(long) or any(re.search(r"\d", Path(name).stem) for name in long)
    if numbered and sum(map(_is_full_name, unshared)) > len(disputed) / 2:
        return long
    if not numbered and len(unshared) < len(disputed) / 2:  # as Ada_Front.png and Bo_Front.png
        return short
    first = disputed[0].partition("_")[0]
    raise InputError(
        f"{folder}: the files' names can be read two ways, as the one subject {first} ({len(readings)} in "
        f"all), or as the subjects {some_of(sorted(readings[first]), 3)} ({len(set(long.values()))} in all); "
        + remedy
    )


def _before_sample(name: str) -> str:
    """The longest start of the name that could be a subject: up to a visit, a camera's name or a number."""
    words = Path(name).stem.split("_")
    numbers = [place for place, word in enumerate(words) if place and word[:1].isdigit()]
    end = numbers[-1] if numbers else len(words) - 1
    for place in range(1, end):
        rest = "_".join(words[place:])
        # A date may take in the last number, but Doris_Day_1 is no visit.
        visit = _VISIT.match(rest if rest[:1].isdigit() else "_".join(words[place:end]))
        if visit or _CAMERA_NAME.match(rest):
            return "_".join(words[:place])
    surname = _LETTERS.match(words[end])  # as in Ada_King.jpg and Ada_King (2).jpg
    if surname and _is_full_name(whole := "_".join([*words[:end], surname[0]])):
        return whole
    return "_".join(words[:end])


def _is_full_name(text: str) -> bool:
    first, *rest = words = text.split("_")
    return (
        bool(rest)
        and all(_LETTERS.fullmatch(word.rstrip(".")) for word in words)
        and all(word[0].isupper() and not word.isupper() for word in (first, rest[-1]))
    )
