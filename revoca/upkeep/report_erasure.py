"""Takes subjects out of the reports and score files below a folder, and leaves the rest as it is."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection
from pathlib import Path

from markupsafe import escape

from revoca_core.storage.whole_files import write_whole

_SCORES_BEGIN = b"bio_ref_subject_id,probe_subject_id,"


def erase_from_reports(folder: Path, subjects: Collection[str]) -> bool:
    """Returns whether any file held one of them."""
    if not subjects:
        return False
    pages = [_erase_from_page(page, subjects) for page in folder.rglob("report.html")]
    scores = [_erase_from_scores(file, subjects) for file in list(folder.rglob("*.csv"))]
    return any(pages + scores)


def _erase_from_page(page: Path, subjects: Collection[str]) -> bool:
    """A name stands only in the table of those who fail most."""
    names = "|".join(re.escape(escape(subject)) for subject in subjects)
    rows = rf"<tr><td>({names})</td><td>\d+ of \d+</td></tr>".encode()
    rest, count = re.subn(rows, b"", page.read_bytes())
    if count:
        write_whole(page, rest)
    return bool(count)


def _erase_from_scores(file: Path, subjects: Collection[str]) -> bool:
    """A score file can be larger than the memory. A name in it may follow an apostrophe."""
    with file.open("rb") as start:
        if start.read(len(_SCORES_BEGIN)) != _SCORES_BEGIN:
            return False
    cells = {f"'{name}" for name in subjects} | {name for name in subjects if not name.startswith("'")}
    partial, found = file.with_name(f".{file.name}.partial"), False
    try:
        with (
            file.open(encoding="utf-8", errors="surrogateescape", newline="") as old,
            partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as new,
        ):
            lines, writer = csv.reader(old), csv.writer(new)
            writer.writerow(next(lines))
            for line in lines:
                if cells.isdisjoint(line[:2]):
                    writer.writerow(line)
                else:
                    found = True
        if found:
            partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    return found
