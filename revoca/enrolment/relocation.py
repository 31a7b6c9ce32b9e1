"""Tells a run where its images lie after a move. They are known by their content, and not by their names."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from revoca.ledger import events
from revoca.runs.contents import Row, RunContents
from revoca.runs.enrolment_images import samples_in, sources_of
from revoca.runs.open_run import OpenRun
from revoca.runs.records import calibration_photos, split_in, store_split
from revoca_core.data.datasets import Sample, images_below
from revoca_core.data.samples import WHOLE
from revoca_core.data.splits import Split
from revoca_core.errors import InputError, UnsupportedError, some_of
from revoca_core.paths import Place, path_of
from revoca_core.wording import option


def relocate(run: OpenRun, folders: Sequence[Place]) -> int:
    """Returns how many of the images that the run remembers were found below these folders."""
    with run.reading() as contents:
        if run.pipeline(contents).finder.takes != (WHOLE,):
            raise UnsupportedError(
                f"{run.vault.location}: its samples are folders of parts or vectors, which only "
                f"measurements read; give those the new place as {option('data')}"
            )
    found = _images_by_digest(folders)
    with run.vault.training_lock(), run.writing() as contents:
        rows, split = contents.rows(), split_in(contents)
        _, strangers = calibration_photos(contents)
        known = {digest for _, digest in samples_in(rows)} | {*split.digests, *strangers}
        if not known & found.keys():
            raise InputError(
                f"{', '.join(map(str, folders))}: holds none of the images that the run remembers; name the "
                "folder that they have moved to"
            )
        rows = [_moved_row(row, found) for row in rows]
        contents.tables.clear()  # a row that changes its size would leave a copy behind
        contents.put(rows)
        store_split(contents, _moved_split(split, found), contents.state.get("refused", ()))
        _move_strangers(contents, [found[digest][0] for digest in strangers & found.keys()])
        events.record(contents.ledger, "relocate")
    if lost := [f"{s.key} ({s.subject})" for s, digest in samples_in(rows) if not s.holds(digest)]:
        logging.getLogger("revoca").warning("Still missing or changed: %s", some_of(lost, 20))
    return len(known & found.keys())


def _images_by_digest(folders: Sequence[Place]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for folder in (path_of(folder).absolute() for folder in folders):
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder; name the folder that the images have moved to")
        for path in (folder.joinpath(*names) for names in images_below(folder, Counter())):
            found.setdefault(Sample("", "", {WHOLE: path}).digest(), []).append(path)
    return found


def _moved_row(row: Row, found: Mapping[str, list[Path]]) -> Row:
    moved = [
        (dataclasses.replace(sample, files={WHOLE: found[digest][0]}) if digest in found else sample, digest)
        for sample, digest in samples_in([row])
    ]
    return row._replace(sources=sources_of(moved)) if moved else row


def _moved_split(split: Split, found: Mapping[str, list[Path]]) -> Split:
    """Under the folder in which most of its files lie as they did."""
    stored, roots = split.as_json(), Counter[Path]()
    for sample in stored["samples"]:
        for path in found.get(sample["digest"], ()):
            below = Path(sample["files"][WHOLE]).parts
            if path.parts[-len(below) :] == below:
                roots[path.parents[len(below) - 1]] += 1
    return Split.from_json({**stored, "root": roots.most_common(1)[0][0]}) if roots else split


def _move_strangers(contents: RunContents, photos: Sequence[Path]) -> None:
    if photos:
        contents.update({}, strangers=os.path.commonpath([photo.parent for photo in photos]))
