"""The interface of a vault: the place where one run's rows and files lie.

A vault stores bytes, and may have been edited by anybody. `revoca.runs` seals and checks what goes into it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from revoca_core.errors import NotEnrolledError
from revoca_core.wording import call


class NoTablesError(Exception):
    """The vault's tables were never made, or are gone."""


class Tables(Protocol):
    """Named values and rows, inside one transaction. A row is (subject, nonce, template, seal)."""

    def value(self, name: str) -> bytes | None: ...

    def set_value(self, name: str, value: bytes) -> None: ...

    def subjects(self) -> list[str]:
        """The names, in order of enrolment."""

    def rows(self, subject: str | None = None) -> Iterator[tuple[Any, ...]]:
        """The row of one subject if there is one, or everybody's rows in order of enrolment."""

    def put(self, rows: Iterable[tuple[Any, ...]]) -> None:
        """Adds rows. A subject who has one keeps their place, and their old row is erased."""

    def clear(self) -> None:
        """Erases every row."""

    def rows_after(self, place: int | None, count: int) -> dict[int, tuple[Any, ...]]:
        """The next rows by their places, which are numbers that rise in order of enrolment."""

    def version(self) -> bytes:
        """Changes whenever somebody is enrolled, re-issued or revoked."""

    def changes(self, since: bytes) -> dict[int, tuple[Any, ...] | None] | None:
        """What lies now at each place that has changed since a `version`, or None if that is not known.

        It takes time in proportion to the changes. It is only a hint, for it misses other programs' edits.
        """


class Files(Protocol):
    """Whole files by name. A name may hold a slash. They are not part of any transaction."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes, *, replace: bool = True) -> None:
        """Writes all of it or nothing. Without `replace`, a file that exists raises FileExistsError."""

    def names(self, pattern: str) -> list[str]:
        """Those that match a pattern such as "model-*" or "checkpoints/*"."""

    def remove(self, name: str) -> None: ...


class Vault(Protocol):
    """`location` names the vault in messages."""

    @property
    def location(self) -> str: ...

    @property
    def files(self) -> Files: ...

    def transaction(self, *, write: bool = False, create: bool = False) -> AbstractContextManager[Tables]:
        """Commits if the block ends well. The tables do not change under it, and writers take turns.

        Raises:
            NoTablesError: There are no tables, and `create` is false.
        """

    def revoke(self, subjects: Sequence[str] | None) -> list[str]:
        """Erases these subjects' rows, or everybody's, even on a full disk. Returns the names.

        Raises:
            NotEnrolledError: One of them has no row. Nothing is changed.
        """

    def training_lock(self) -> AbstractContextManager[None]:
        """Lets one process at a time train or calibrate. Transactions go on meanwhile."""

    def discard(self) -> None:
        """Removes the tables of a run that failed before it had a model, and whose files are removed."""


def require_row(tables: Tables, subject: str) -> tuple[Any, ...]:
    """The subject's row. A name that is not enrolled is refused, with the nearest that is."""
    if row := next(tables.rows(subject), None):
        return row
    from difflib import get_close_matches

    near = get_close_matches(subject, tables.subjects(), 1)
    hint = f"did you mean {near[0]!r}?" if near else f"{call('subjects')} shows who is"
    raise NotEnrolledError(f"{subject!r} is not enrolled; {hint}")
