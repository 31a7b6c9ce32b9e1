"""Where a subject's enrolment samples lie, for a scheme that retrains. A row keeps this, never the pixels."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from revoca_core.datasets import Sample
from revoca_core.errors import RevocaError
from revoca_core.store import Row


def remember(samples: Sequence[Sample]) -> bytes:
    """Where these samples lie and what they hold, as a row's `sources`."""
    entries = [[{part: str(path) for part, path in s.files.items()}, s.digest()] for s in samples]
    return json.dumps(entries).encode()


def learnt_from(rows: Iterable[Row]) -> dict[str, str]:
    """The digest of every remembered sample, with its subject."""
    return {digest: sample.subject for sample, digest in remembered(rows)}


def recall(rows: Sequence[Row]) -> list[Sample]:
    """The samples that these rows remember. Each must still be there, unchanged."""
    known = list(remembered(rows))
    if lost := [f"{s.key} ({s.subject})" for s, digest in known if not s.holds(digest)]:
        raise RevocaError(
            f"enrolment images are missing or changed: {', '.join(lost)}; nothing was changed. Put them "
            "back, or revoke those subjects and enrol them again"
        )
    return [sample for sample, _ in known]


def remembered(rows: Iterable[Row]) -> Iterator[tuple[Sample, str]]:
    """Each sample that these rows remember, with its digest."""
    for row in rows:
        for files, digest in json.loads(row.sources or b"[]"):
            paths = {part: Path(file) for part, file in files.items()}
            yield Sample(row.subject, next(iter(files.values())), paths), digest
