"""Where a subject's enrolment samples lie, for a scheme that retrains. A row keeps this, never the pixels."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from revoca.runs import format_1
from revoca.runs.contents import Row
from revoca_core.data.datasets import Sample
from revoca_core.errors import InputError
from revoca_core.wording import call


def sources_of(samples: Iterable[tuple[Sample, str]]) -> bytes:
    """A row's `sources`, from samples with their digests."""
    entries = [
        {"files": {part: str(path) for part, path in sample.files.items()}, "digest": digest}
        for sample, digest in samples
    ]
    return json.dumps(entries).encode()


def samples_in(rows: Iterable[Row]) -> Iterator[tuple[Sample, str]]:
    """Each sample that these rows remember, with its digest."""
    for row in rows:
        for entry in map(format_1.source, json.loads(row.sources or b"[]")):
            paths = {part: Path(file) for part, file in entry["files"].items()}
            yield Sample(row.subject, next(iter(entry["files"].values())), paths), entry["digest"]


def subjects_by_digest(rows: Iterable[Row]) -> dict[str, str]:
    return {digest: sample.subject for sample, digest in samples_in(rows)}


def verified_samples(rows: Iterable[Row]) -> list[Sample]:
    """The samples that these rows remember. Each must still be there, unchanged."""
    known = list(samples_in(rows))
    if lost := [f"{s.key} ({s.subject})" for s, digest in known if not s.holds(digest)]:
        raise InputError(
            f"enrolment images are missing or changed: {', '.join(lost)}; nothing was changed. Put them "
            f"back, or run {call('relocate', folders='DIR')} if they have moved, or revoke those subjects "
            "and enrol them again"
        )
    return [sample for sample, _ in known]
