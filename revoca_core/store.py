"""A run opened with its key. All that is written here is sealed, and all that is read is checked.

run.json holds the settings and the wrapped secret. The vault holds the templates and the state, which
names the sealed files in force, so one SQLite commit swaps a model with its templates and thresholds.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from revoca_core.errors import RevocaError, TamperedError
from revoca_core.files import Place, write_new, write_whole
from revoca_core.folder import FORMAT, HEADER, RunFolder
from revoca_core.keys import KEY_BYTES, Secret, bind, ensure_key, key_path, read_key
from revoca_core.vault import Vault

KeyFile = Place | None


class Row(NamedTuple):
    """An enrolled subject. `sources` says where the enrolment samples lie, for a scheme that retrains."""

    subject: str
    nonce: bytes
    template: bytes
    sources: bytes = b""


class Store:
    """Opens the run in `path` with the master key."""

    def __init__(self, path: Place, key_file: KeyFile = None) -> None:
        self.folder = RunFolder(path)
        self.path, self.settings = self.folder.path, self.folder.settings
        header, where = self.folder.header, key_path(key_file)
        try:
            wanted, wrapped, self.id = header["key"], bytes.fromhex(header["secret"]), header["id"]
        except (KeyError, ValueError, TypeError):
            raise TamperedError(str(self.path / HEADER)) from None
        master = read_key(where) if where.exists() else None
        if master is None or master.name != wanted:
            raise RevocaError(
                f"{path}: needs the master key {wanted}, but {where} "
                f"{f'holds the key {master.name}' if master else 'does not exist'}; "
                "set REVOCA_KEY_FILE to the file with the right one"
            )
        self.secret = Secret(master.open(wrapped, _context(header), str(self.path / HEADER)))
        self._master = master

    @classmethod
    def create(cls, path: Path, settings: Mapping[str, Any], key_file: KeyFile = None) -> Store:
        """A new run, with a fresh secret and no model yet."""
        master = ensure_key(key_path(key_file), path)
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        header = {"format": FORMAT, "id": os.urandom(16).hex(), "settings": settings}
        write_new(path / HEADER, _wrapped(header, os.urandom(KEY_BYTES), master))
        return cls(path, key_file)

    def rekey(self, key_file: Place) -> str:
        """Wraps the secret under the master key in `key_file`, made if need be. Returns that key's name."""
        master = ensure_key(key_path(key_file), self.path)
        with self._header_in_hand() as header:
            self._write_header(header["format"], master)
        return master.name

    def upgrade(self) -> None:
        """Marks the run as of today's format, in one rename. What that format adds must be stored by now."""
        if self.folder.header["format"] < FORMAT:
            with self._header_in_hand() as header:
                if header.get("key") == self._master.name:  # or this would undo another process's rekey
                    self._write_header(FORMAT, self._master)

    @contextlib.contextmanager
    def _header_in_hand(self) -> Iterator[Mapping[str, Any]]:
        """run.json as it is now. The vault's write lock keeps other processes from replacing it meanwhile."""
        with self.folder.transaction(write=True):
            yield RunFolder(self.path).header

    def _write_header(self, format_number: int, master: Secret) -> None:
        header = {**self.folder.header, "format": format_number}
        write_whole(self.path / HEADER, _wrapped(header, self.secret.value, master))
        self.folder.header, self._master = header, master

    def nonce(self, subject: str) -> bytes:
        """A fresh nonce. In a repeatable run it is fixed by the name."""
        return subject.encode() if self.settings["repeatable"] else os.urandom(16)

    def token(self, nonce: bytes, use: str = "subject") -> bytes:
        """The token of a nonce. In a repeatable run the seed stands in for the secret."""
        if self.settings["repeatable"]:
            return Secret(bind("seed", str(self.settings["seed"]))).derive("token", use, nonce)
        return self.secret.derive("token", use, nonce)

    def is_trained(self) -> bool:
        with self.folder.transaction(write=True, create=True) as vault:
            if vault.value("state") is not None:
                return True
            self.folder.require_unfinished()
        return False

    @contextlib.contextmanager
    def reading(self) -> Iterator[Contents]:
        """A view that no other process changes while it is open. Keep it short."""
        with self.folder.transaction() as vault:
            yield Contents(self, vault)

    @contextlib.contextmanager
    def writing(self, *, first: bool = False) -> Iterator[Contents]:
        """Changes that take effect together when the block ends. `first` starts from an empty state."""
        with self.folder.transaction(write=True) as vault:
            contents = Contents(self, vault, {"files": {}} if first else None)
            yield contents
        if contents.wrote_files:
            with self.writing() as current:
                current.remove_old_files()


class Contents:
    """The state, the sealed files and the rows, inside one transaction."""

    def __init__(self, store: Store, vault: Vault, state: dict[str, Any] | None = None) -> None:
        self._store, self.vault = store, vault
        self.wrote_files = False
        if state is None:
            sealed = vault.value("state")
            if sealed is None:
                raise store.folder.unfinished()
            what = f"{store.path}: the record of the model and thresholds"
            state = json.loads(store.secret.open(sealed, bind("state", store.id), what))
        self.state: dict[str, Any] = state

    @property
    def fingerprint(self) -> str:
        """Names the model in force."""
        return str(self.state["files"]["model"])

    def file(self, name: str) -> bytes:
        path = self._path(name)
        if not path.is_file():
            raise TamperedError(str(path))
        return self._store.secret.open(path.read_bytes(), bind("file", self._store.id, path.name), str(path))

    def update(self, files: Mapping[str, bytes], **state: Any) -> None:
        """Replaces these files and entries of the state."""
        for name, data in files.items():
            self.state["files"][name] = os.urandom(16).hex()
            path = self._path(name)
            write_whole(path, self._store.secret.seal(data, bind("file", self._store.id, path.name)))
            self.wrote_files = True
        self.state.update(state)
        sealed = self._store.secret.seal(json.dumps(self.state).encode(), bind("state", self._store.id))
        self.vault.set_value("state", sealed)

    def remove_old_files(self) -> None:
        """Removes sealed files that were replaced, or left by a process that was killed."""
        current = {self._path(name) for name in self.state["files"]}
        for path in {*self._store.path.glob("*.sealed"), *self._store.path.glob(".*.sealed.*")} - current:
            path.unlink()

    def row(self, subject: str) -> Row:
        """The row that was sealed under this very name, whichever name the vault files it under."""
        self.vault.require(subject)
        return self.checked(subject, *next(self.vault.rows(subject))[1:])

    def rows(self) -> list[Row]:
        return [self.checked(*row) for row in self.vault.rows()]

    def put(self, rows: Iterable[Row]) -> None:
        """Enrols these rows under the model in force."""
        seal = self._store.secret.seal
        self.vault.put((*row[:3], seal(row.sources, self._row_context(*row[:3]))) for row in rows)

    def checked(self, subject: Any, nonce: Any, template: Any, seal: Any) -> Row:
        what = f"{self._store.path}: the template of {subject!r}"
        if not (isinstance(subject, str) and isinstance(nonce, bytes) and isinstance(template, bytes)):
            raise TamperedError(what)
        sources = self._store.secret.open(seal, self._row_context(subject, nonce, template), what)
        return Row(subject, nonce, template, sources)

    def _row_context(self, subject: str, nonce: bytes, template: bytes) -> bytes:
        return bind("row", self._store.id, self.fingerprint, subject, nonce, template)

    def _path(self, name: str) -> Path:
        return self._store.path / f"{name}-{self.state['files'][name]}.sealed"


def _context(header: Mapping[str, Any]) -> bytes:
    """The secret unwraps only with the format, identity and settings that it was wrapped with."""
    return bind("header", json.dumps([header["format"], header["id"], header["settings"]], sort_keys=True))


def _wrapped(header: Mapping[str, Any], secret: bytes, master: Secret) -> bytes:
    whole = {**header, "key": master.name, "secret": master.seal(secret, _context(header)).hex()}
    return json.dumps(whole, indent=2).encode()
