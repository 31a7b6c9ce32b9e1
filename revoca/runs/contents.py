"""A run's state, sealed files and rows, inside one transaction.

The state is a sealed value in the tables, and names the files in force. So one commit swaps a model together
with its templates and thresholds.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from revoca.ledger.enrolments import record_enrolments
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.runs.keyless_run import KeylessRun
from revoca_core.crypto.keys import Secret, bind
from revoca_core.errors import AlreadyEnrolledError, TamperedError
from revoca_core.storage.vault import Tables, require_row
from revoca_core.wording import option

STATE = "state"
HELD = b"a held token:"  # begins the nonce of a subject who holds their token. A check of the token follows.


class Row(NamedTuple):
    """An enrolled subject. `sources` says where the enrolment samples lie, for a scheme that retrains."""

    subject: str
    nonce: bytes
    template: bytes
    sources: bytes = b""

    @property
    def holds_token(self) -> bool:
        return self.nonce.startswith(HELD)


class RunContents:
    """Every seal is bound to the run's `identity`, and to the place of what it seals."""

    def __init__(
        self, run: KeylessRun, secret: Secret, identity: str, tables: Tables, *, empty: bool = False
    ) -> None:
        self._run, self._secret, self._id, self.tables = run, secret, identity, tables
        self.kind, self.wrote_files = run.kind, False
        self.state: dict[str, Any] = {"files": {}} if empty else self._stored_state()

    @staticmethod
    def exist_in(tables: Tables) -> bool:
        return tables.value(STATE) is not None

    @property
    def ledger(self) -> SealedLedger:
        """As part of this transaction. From its first use attempts may wait, so use it last."""
        return SealedLedger(self.tables.ledger, self._secret)

    @property
    def fingerprint(self) -> str:
        """Names the model in force."""
        return str(self.state["files"]["model"])

    def has_file(self, name: str) -> bool:
        return name in self.state["files"]

    def file(self, name: str) -> bytes:
        stored = self._file_name(name)
        sealed = self._run.vault.files.read(stored)
        if sealed is None:
            raise TamperedError(self._run.place_of(stored))
        return self._secret.open(sealed, bind("file", self._id, stored), self._run.place_of(stored))

    def update(self, files: Mapping[str, bytes], **state: Any) -> None:
        """Replaces these files and entries of the state."""
        for name, data in files.items():
            self.state["files"][name] = os.urandom(16).hex()
            stored = self._file_name(name)
            self._run.vault.files.write(stored, self._secret.seal(data, bind("file", self._id, stored)))
            self.wrote_files = True
        self.state.update(state)
        sealed = self._secret.seal(json.dumps(self.state).encode(), bind("state", self._id))
        self.tables.set_value(STATE, sealed)

    def remove_old_files(self) -> None:
        """Removes sealed files that were replaced, or left by a process that was killed."""
        files, current = self._run.vault.files, set(map(self._file_name, self.state["files"]))
        for name in {*files.names("*.sealed"), *files.names(".*.sealed.*")} - current:
            files.remove(name)

    def row(self, subject: str) -> Row:
        """The row that was sealed under this very name, whichever name the vault files it under."""
        return self.checked(subject, *require_row(self.tables, subject)[1:])

    def rows(self) -> list[Row]:
        return [self.checked(*row) for row in self.tables.rows()]

    def rows_of(self, subjects: Iterable[str]) -> list[Row]:
        """`row` for each of these subjects who is enrolled."""
        return [self.checked(name, *row[1:]) for name in subjects for row in self.tables.rows(name)]

    def intact_rows(self) -> Iterator[Row]:
        """`rows` without the damaged ones, for work that decides nothing about their subjects."""
        for row in self.tables.rows():
            with contextlib.suppress(TamperedError):
                yield self.checked(*row)

    def require_free(self, subject: str, replace: bool) -> bool:
        """Refuses to enrol a name again unless that is meant, and says whether it is enrolled."""
        enrolled = next(self.tables.rows(subject), None) is not None
        if enrolled and not replace:
            raise AlreadyEnrolledError(
                f"{subject!r} is enrolled already; add {option('replace', True)} to re-issue the template"
            )
        return enrolled

    def holds_token(self, subject: str) -> bool:
        """Going by the subject's row as it is, sealed or damaged."""
        return any(isinstance(row[1], bytes) and row[1].startswith(HELD) for row in self.tables.rows(subject))

    def enrol(self, row: Row) -> None:
        """`put`, on record."""
        replaced = list(self.tables.rows(row.subject))
        self.put([row])
        record_enrolments(self.ledger, [row], replaced)

    def put(self, rows: Iterable[Row]) -> None:
        """Stores these rows under the model in force."""
        seal = self._secret.seal
        self.tables.put((*row[:3], seal(row.sources, self._row_context(*row[:3]))) for row in rows)

    def checked(self, subject: Any, nonce: Any, template: Any, seal: Any) -> Row:
        """A row as the tables gave it, unless its seal is broken."""
        what = f"{self._run.vault.location}: the template of {subject!r}"
        if not (isinstance(subject, str) and isinstance(nonce, bytes) and isinstance(template, bytes)):
            raise TamperedError(what)
        sources = self._secret.open(seal, self._row_context(subject, nonce, template), what)
        return Row(subject, nonce, template, sources)

    def _stored_state(self) -> dict[str, Any]:
        sealed = self.tables.value(STATE)
        if sealed is None:
            raise self._run.unfinished_error()
        what = f"{self._run.vault.location}: the record of the model and thresholds"
        return dict(json.loads(self._secret.open(sealed, bind("state", self._id), what)))

    def _row_context(self, subject: str, nonce: bytes, template: bytes) -> bytes:
        return bind("row", self._id, self.fingerprint, subject, nonce, template)

    def _file_name(self, name: str) -> str:
        return f"{name}-{self.state['files'][name]}.sealed"
