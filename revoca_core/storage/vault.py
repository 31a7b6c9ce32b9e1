"""The interface of a vault: the place where one run's rows and files lie.

A vault stores bytes, and may have been edited by anybody. `revoca.runs` seals and checks what goes into it.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from revoca_core.errors import NotEnrolledError
from revoca_core.storage.ledger import Ledger
from revoca_core.wording import call

# Writes a revocation into the ledger, from the rows that it erases.
Recording: TypeAlias = Callable[[Ledger, list[tuple[Any, ...]]], None]
Half: TypeAlias = Literal["tables", "ledger"]


class NoTablesError(Exception):
    """The vault's tables were never made, or are gone."""


class Tables(Protocol):
    """Named values and rows, inside one transaction. A row is (subject, nonce, template, seal)."""

    @property
    def ledger(self) -> Ledger:
        """The ledger, as part of this transaction. From its first use attempts may wait, so use it last."""

    def value(self, name: str) -> bytes | None: ...

    def set_value(self, name: str, value: bytes) -> None: ...

    def subjects(self) -> list[str]:
        """The names, in order of enrolment."""

    def rows(self, subject: str | None = None) -> Iterator[tuple[Any, ...]]:
        """The row of one subject if there is one, or everybody's rows in order of enrolment."""

    def indexed_row(self, subject: str) -> tuple[Any, ...] | None:
        """One subject's row, as quickly when there is none. A damaged index may hide it."""

    def put(self, rows: Iterable[tuple[Any, ...]]) -> None:
        """Adds rows. A subject who has one keeps their place, and their old row is erased."""

    def remove(self, subjects: Iterable[str]) -> None: ...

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
    """Whole files by name. A name may hold a slash. A failed transaction may leave those it wrote."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes, *, replace: bool = True) -> None:
        """Writes all of it or nothing. Without `replace`, a file that exists raises FileExistsError."""

    def names(self, pattern: str) -> list[str]:
        """Those that match a pattern such as "model-*" or "checkpoints/*"."""

    def remove(self, name: str) -> None: ...


class Vault(Protocol):
    @property
    def location(self) -> str:
        """Names the vault in messages, and holds no password."""

    @property
    def folder(self) -> Path | None:
        """Where it lies on this machine, if it does."""

    @property
    def files(self) -> Files: ...

    def transaction(self, *, write: bool = False, create: bool = False) -> AbstractContextManager[Tables]:
        """Commits if the block ends well. The tables do not change under it, and writers take turns.

        Raises:
            NoTablesError: There are no tables, and `create` is false.
        """

    def ledger(self, *, write: bool = False) -> AbstractContextManager[Ledger]:
        """A `transaction` on the ledger alone."""

    def revoke(self, subjects: Sequence[str] | None, record: Recording) -> list[str]:
        """Erases these subjects' rows, or everybody's, and returns the names. `record` shares its commit.

        A ledger that is damaged, or has no room, does not stop it.

        Raises:
            NotEnrolledError: One of them has no row. Nothing is changed.
        """

    def compact(self) -> None:
        """Writes the tables and the ledger afresh, without anything that lay in their unused space."""

    def training_lock(self) -> AbstractContextManager[None]:
        """Lets one process at a time train or calibrate. Transactions go on meanwhile."""

    def reset(self, half: Half) -> None:
        """Drops a half that is damaged. The tables must then be created again, and the ledger is empty."""

    def discard(self) -> None:
        """Removes what is left of a run that failed as it was made, and whose files are removed."""


def erase_rows(tables: Tables, subjects: Sequence[str] | None, record: Recording | None) -> list[str]:
    """What `Vault.revoke` does inside its transaction."""
    if subjects is None:
        rows = list(tables.rows())
        tables.clear()
    else:
        rows = [require_row(tables, subject) for subject in subjects]
        tables.remove(subjects)
    if record:
        record(tables.ledger, rows)
    return [row[0] for row in rows] if subjects is None else list(subjects)


def warn_of_unrecorded_revocation(location: str) -> None:
    logging.getLogger("revoca").warning(
        "%s: the revocation is in force, but not on record, for the ledger is damaged or has no room. "
        "Make a new backup, and delete the older ones.",
        location,
    )


def require_row(tables: Tables, subject: str) -> tuple[Any, ...]:
    """The subject's row. A name that is not enrolled is refused, with the nearest that is."""
    if row := next(tables.rows(subject), None):
        return row
    from difflib import get_close_matches

    near = get_close_matches(subject, tables.subjects(), 1)
    hint = f"did you mean {near[0]!r}?" if near else f"{call('subjects')} shows who is"
    raise NotEnrolledError(f"{subject!r} is not enrolled; {hint}")
