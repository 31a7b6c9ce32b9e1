"""Finds the subjects and samples in a folder."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsort_keygen

from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.images import is_image
from revoca_core.names import subject_name
from revoca_core.samples import PARTS, WHOLE

_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing", "images", "labels"}
_MOST_VISITS = 10  # a folder with more subfolders than this, and than there are subjects, is a data set


@dataclass(frozen=True)
class Sample:
    """One photo, or the ready-cropped parts of one. `key` names it within its data set."""

    subject: str
    key: str
    files: Mapping[str, Path]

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
    root = Path(folder).absolute()
    if not root.is_dir():
        raise RevocaError(f"{folder}: not a folder; name the folder that holds the subjects")
    skipped: Counter[str] = Counter()
    found = list(_images(root, (), frozenset(), skipped))
    tops = {names[0] for names in found if len(names) > 1}
    homes = {part: top for part in PARTS for top in tops if top.lower() == part}
    if len(homes) > 1 and len(homes) < len(tops):
        raise RevocaError(
            f"{root / min(tops - set(homes.values()))}: lies among the parts' folders; move it away"
        )
    parts = tuple(homes) if len(homes) == len(tops) else ()
    samples: dict[tuple[str, str], dict[str, Path]] = {}
    for part in parts or (WHOLE,):
        base = root / homes[part] if parts else root
        inside = [names[1:] for names in found if names[0] == homes[part]] if parts else found
        for subject, names in _subjects(base, inside, skipped):
            key = unicodedata.normalize("NFC", "/".join(names))
            # The parts of a sample may be saved in different formats.
            files = samples.setdefault((subject, key.rpartition(".")[0] if parts else key), {})
            if part in files:
                raise RevocaError(
                    f"{base.joinpath(*names)}: has the name of {files[part]}; rename one of them"
                )
            files[part] = base.joinpath(*names)
    if not samples:
        raise RevocaError(
            f"{folder}: holds no images of subjects; expected SUBJECT/*.png or SUBJECT_1.png in it"
        )
    natural = natsort_keygen()  # it ties "1" with "01", whose samples must not interleave
    ordered = sorted(samples, key=lambda name: (natural(name[0]), name[0], natural(name[1]), name[1]))
    return Dataset(root, parts or (WHOLE,), [Sample(*name, samples[name]) for name in ordered], skipped)


def _images(
    folder: Path, names: tuple[str, ...], above: frozenset[Path], skipped: Counter[str]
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
                yield from _images(path, (*names, path.name), above, skipped)
        elif not is_image(path):
            skipped["files that are not images"] += 1
        elif path.name.lower().endswith("_ambient.pgm"):
            skipped["ambient-light frames"] += 1
        else:
            yield (*names, path.name)


def flat_subject(name: str) -> str:
    """What stands before the first underscore of a file's name, or nothing."""
    subject, underscore, _ = name.partition("_")
    return subject if underscore else ""


def _subjects(
    base: Path, found: list[tuple[str, ...]], skipped: Counter[str]
) -> list[tuple[str, tuple[str, ...]]]:
    nested = [names for names in found if len(names) > 1]
    flat = [names for names in found if len(names) == 1 and flat_subject(names[0])]
    if len({names[0] for names in nested}) < 2 and len(flat) > len(nested):
        skipped["images not named SUBJECT_SAMPLE"] += len(found) - len(flat)
        return [(subject_name(flat_subject(names[0])), names) for names in flat]
    if lower := _data_set_among(nested):
        raise RevocaError(f"{base}: one level too high, for its folders hold subjects; name {base / lower}")
    skipped["images outside the subjects' folders"] += len(found) - len(nested)
    return [(subject_name(names[0]), names) for names in nested]


def _data_set_among(nested: list[tuple[str, ...]]) -> str | None:
    """A folder that holds subjects and is not one itself, if the names show that."""
    sizes = Counter(names[0] for names in nested)
    if sizes and {name.lower() for name in sizes} <= _SPLIT_NAMES:
        return sizes.most_common(1)[0][0]
    visits = Counter(top for top, _ in {names[:2] for names in nested if len(names) > 2})
    for top, count in visits.most_common(1):
        if count > (1 if len(sizes) == 1 else max(_MOST_VISITS, len(sizes))):
            return top
    prefixes = Counter(filter(None, (flat_subject(names[-1]) for names in nested)))
    return nested[0][0] if len(sizes) == 1 and sum(count > 1 for count in prefixes.values()) > 1 else None
