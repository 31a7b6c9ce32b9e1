"""Finds the subjects and samples in a folder."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsort_keygen

from revoca_core.data.flat_names import first_word, flat_subjects, is_visit
from revoca_core.data.samples import PARTS, WHOLE
from revoca_core.errors import InputError
from revoca_core.images.pictures import Picture
from revoca_core.images.reading import is_image
from revoca_core.names import subject_name
from revoca_core.paths import Place, path_of

_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing", "images", "labels"}
_MOST_VIEWS = 3  # a subject's photos may be sorted into this many groups of any names
_TRAINING_SPLIT = {"train", "training", "gallery", "enrol", "enroll", "enrolment", "enrollment"}
_OTHER_SPLIT = {
    "test",
    "testing",
    "val",
    "valid",
    "validation",
    "dev",
    "eval",
    "evaluation",
    "probe",
    "probes",
    "query",
}
_FILLER = re.compile(r"(data)?sets?|data|images?|imgs?|photos?|split|\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    """One photo, or the ready-cropped parts of one. `key` names it within its data set."""

    subject: str
    key: str
    files: Mapping[str, Path]

    @property
    def picture(self) -> Picture:
        """What a pipeline reads."""
        return self.files

    def digest(self) -> str:
        """Changes when the content of a file does."""
        whole = hashlib.sha256()
        for part, path in sorted(self.files.items()):
            whole.update(part.encode() + hashlib.sha256(path.read_bytes()).digest())
        return whole.hexdigest()

    def holds(self, digest: str) -> bool:
        """Whether the files are still there, as they were when they had this digest."""
        return all(path.is_file() for path in self.files.values()) and self.digest() == digest


@dataclass(frozen=True)
class Dataset:
    """The samples in natural order, and how many files were skipped for each reason."""

    root: Path
    parts: tuple[str, ...]
    samples: list[Sample]
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(sample.subject for sample in self.samples))


def scan(folder: Place) -> Dataset:
    """Reads DIR/SUBJECT/..., a flat DIR/SUBJECT_SAMPLE.ext, or either under DIR/major, minor and nail."""
    root = path_of(folder).absolute()
    if not root.is_dir():
        raise InputError(f"{folder}: not a folder; name the folder that holds the subjects")
    skipped: Counter[str] = Counter()
    found = list(images_below(root, skipped))
    tops = {names[0] for names in found if len(names) > 1}
    homes = part_folders(tops)
    if len(homes) > 1 and len(homes) < len(tops):
        raise InputError(
            f"{root / min(tops - set(homes.values()))}: lies among the parts' folders; move it away"
        )
    parts = tuple(homes) if len(homes) == len(tops) else ()
    # Those of all parts together, so that every part's names are read the same way.
    flat_names = [names[-1] for names in found if len(names) == (2 if parts else 1)]
    samples: dict[tuple[str, str], dict[str, Path]] = {}
    for part in parts or (WHOLE,):
        base = root / homes[part] if parts else root
        inside = [names[1:] for names in found if names[0] == homes[part]] if parts else found
        for subject, names in _subjects(base, inside, flat_names, skipped):
            key = unicodedata.normalize("NFC", "/".join(names))
            # The parts of a sample may be saved in different formats.
            files = samples.setdefault((subject, key.rpartition(".")[0] if parts else key), {})
            if part in files:
                raise InputError(
                    f"{base.joinpath(*names)}: has the name of {files[part]}; rename one of them"
                )
            files[part] = base.joinpath(*names)
    if not samples:
        raise InputError(
            f"{folder}: holds no images of subjects; expected SUBJECT/*.png or SUBJECT_1.png in it"
        )
    natural = natsort_keygen()  # it ties "1" with "01", whose samples must not interleave
    ordered = sorted(samples, key=lambda name: (natural(name[0]), name[0], natural(name[1]), name[1]))
    return Dataset(root, parts or (WHOLE,), [Sample(*name, samples[name]) for name in ordered], skipped)


def part_folders(names: Iterable[str]) -> dict[str, str]:
    """Which of these folders' names stands for each part, in capitals or not."""
    folded = {name.lower(): name for name in sorted(names)}
    return {part: folded[part] for part in PARTS if part in folded}


def images_below(
    folder: Path, skipped: Counter[str], names: tuple[str, ...] = (), above: frozenset[Path] = frozenset()
) -> Iterator[tuple[str, ...]]:
    """The path of every image below `folder`, as names. Links are followed, but not in circles."""
    above |= {folder.resolve()}
    entries = sorted(folder.iterdir())
    if not entries:
        skipped["empty folders"] += 1
    for path in entries:
        if path.name.startswith(".") or path.name == "__MACOSX":
            skipped["hidden files"] += 1
        elif path.is_dir():
            if any(seen.is_relative_to(path.resolve()) for seen in above):
                skipped["links that lead in a circle"] += 1
            else:
                yield from images_below(path, skipped, (*names, path.name), above)
        elif not is_image(path):
            skipped["files that are not images"] += 1
        elif path.name.lower().endswith("_ambient.pgm"):
            skipped["ambient-light frames"] += 1
        else:
            yield (*names, path.name)


def _subjects(
    base: Path, found: list[tuple[str, ...]], flat_names: list[str], skipped: Counter[str]
) -> list[tuple[str, tuple[str, ...]]]:
    nested = [names for names in found if len(names) > 1]
    flat = [names for names in found if len(names) == 1 and first_word(names[0])]
    if len(flat) > len(nested):
        if len(tops := {names[0] for names in nested}) > 1:
            raise InputError(
                f"{base}: holds both files named SUBJECT_SAMPLE, such as {flat[0][0]}, and folders of "
                f"images, such as {min(tops)}; move away one kind"
            )
        skipped["images not named SUBJECT_SAMPLE"] += len(found) - len(flat)
        subjects = flat_subjects(flat_names, base, "give each subject a folder")
        return [(subject_name(subjects[names[0]]), names) for names in flat]
    if lower := _data_set_among(nested):
        raise InputError(
            f"{base}: one level too high, for its folders hold subjects; if they hold visits, name those "
            f'"visit 1" and so on, and otherwise name {base / lower}'
        )
    skipped["images outside the subjects' folders"] += len(found) - len(nested)
    return [(subject_name(names[0]), names) for names in nested]


def _data_set_among(nested: list[tuple[str, ...]]) -> str | None:
    """A folder that holds subjects and is not one itself, if the names show that."""
    sizes = Counter(names[0] for names in nested)
    if sizes and {name.lower() for name in sizes} <= _SPLIT_NAMES:
        return sizes.most_common(1)[0][0]
    if training := _training_split_among(sizes):
        return training
    prefixes = Counter((names[0], first_word(names[1])) for names in nested if len(names) == 2)
    groups = {names[:2] for names in nested if len(names) > 2}
    groups |= {group for group, count in prefixes.items() if group[1] and count > 1}
    inner: dict[str, list[str]] = {top: [] for top in sizes}
    for top, name in groups:
        inner[top] += [] if is_visit(name) else [name]
    most = max(_MOST_VIEWS, len(sizes)) if len(sizes) > 1 else 1
    return next(
        (top for top, names in inner.items() if len(names) > most or len(part_folders(names)) > 1), None
    )


def _training_split_among(folders: Iterable[str]) -> str | None:
    """The first of a pair like train_set and TestData. Alone, Val or test1 may well name a subject."""
    words = {
        folder: set(_FILLER.sub(" ", re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", folder)).lower().split())
        for folder in folders
    }
    others = [found - _OTHER_SPLIT for found in words.values() if found & _OTHER_SPLIT]
    return next(
        (
            name
            for name, found in words.items()
            if found & _TRAINING_SPLIT and found - _TRAINING_SPLIT in others
        ),
        None,
    )
