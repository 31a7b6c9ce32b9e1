"""A run opened with its key. run.json holds its settings, and its secret wrapped under the master key."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from revoca.ledger import events, people
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.runs.contents import HELD, RunContents
from revoca.runs.keyless_run import FORMAT, HEADER, KeylessRun
from revoca_core.crypto.keys import (
    KEY_BYTES,
    Secret,
    bind,
    ensure_key,
    key_for_new_run,
    key_path,
    require_key,
)
from revoca_core.errors import TamperedError, UnsupportedError
from revoca_core.paths import Place
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.vault import Tables, Vault
from revoca_core.wording import option

KeyFile = Place | None


def create_run(vault: Vault, settings: Mapping[str, Any], key_file: KeyFile = None) -> None:
    """Starts a run with a fresh secret and no model yet. The master key is made if need be."""
    master = key_for_new_run(key_file, vault.folder)
    header = {"format": FORMAT, "id": os.urandom(16).hex(), "settings": settings}
    vault.files.write(HEADER, _wrapped(header, os.urandom(KEY_BYTES), master), replace=False)


class SealedRun(KeylessRun):
    """All that it writes is sealed, and all that it reads is checked."""

    def __init__(self, vault: Vault, key_file: KeyFile = None) -> None:
        super().__init__(vault)
        header = self.header
        try:
            wanted, wrapped, self._id = header["key"], bytes.fromhex(header["secret"]), header["id"]
        except (KeyError, ValueError, TypeError):
            raise TamperedError(self.place_of(HEADER)) from None
        master = require_key(wanted, key_file, vault.location)
        self.secret = Secret(master.open(wrapped, _context(header), self.place_of(HEADER)))
        self._master = master

    @cached_property
    def settings(self) -> dict[str, Any]:
        from revoca.runs import format_1  # which a revocation need not wait for

        return format_1.settings(self.header["settings"])

    def nonce(self, subject: str) -> bytes:
        """A fresh nonce. In a repeatable run it is fixed by the name."""
        return subject.encode() if self.settings["repeatable"] else os.urandom(16)

    def token(self, nonce: bytes, use: str = "subject") -> bytes:
        """The token of a nonce. In a repeatable run the seed stands in for the secret."""
        if self.settings["repeatable"]:
            return Secret(bind("seed", str(self.settings["seed"]))).derive("token", use, nonce)
        return self.secret.derive("token", use, nonce)

    def held(self, token: bytes) -> tuple[bytes, bytes]:
        """For a token that a subject holds: their row's nonce, and the token that the protector gets."""
        return HELD + self.secret.derive("check of a held token", token), self.secret.derive(
            "held token", token
        )

    @property
    def run_token(self) -> bytes:
        """The key of what all subjects share, such as a projection."""
        return self.token(b"", "run")

    def require_own_secrets(self, action: str) -> None:
        if self.settings["repeatable"]:
            raise UnsupportedError(
                f"{self.vault.location}: its secrets follow from its seed, so it only evaluates and cannot "
                f"{action}; train without {option('repeatable', True)}"
            )

    def is_trained(self) -> bool:
        with self.transaction(write=True, create=True) as tables:
            if RunContents.exist_in(tables):
                return True
            self.require_unfinished()
        return False

    @contextlib.contextmanager
    def reading(self) -> Iterator[RunContents]:
        """A view that no other process changes while it is open. Keep it short."""
        with self.transaction() as tables:
            yield RunContents(self, self.secret, self._id, tables)

    @contextlib.contextmanager
    def writing(self, *, first: bool = False) -> Iterator[RunContents]:
        """Changes that take effect together when the block ends. `first` starts from an empty state."""
        with self.transaction(write=True, create=first) as tables:
            yield (contents := RunContents(self, self.secret, self._id, tables, empty=first))
        if contents.wrote_files:
            with self.writing() as current:
                current.remove_old_files()

    @contextlib.contextmanager
    def ledger(self, *, write: bool = False) -> Iterator[SealedLedger]:
        """A transaction on the ledger alone. Every server's attempts wait for one that writes."""
        with self.vault.ledger(write=write) as ledger:
            yield SealedLedger(ledger, self.secret)

    def rekey(self, key_file: Place) -> str:
        """Wraps the secret under the master key in `key_file`, made if need be. Returns that key's name."""
        master = ensure_key(key_path(key_file), self.vault.folder)
        with self._header_in_hand() as (header, tables):
            people.withdraw(tables.ledger, people.REVOKED, [str(header.get("key"))])
            tables.ledger.remove(people.REVOKED, [master.name])
            events.record(SealedLedger(tables.ledger, self.secret), "rekey", detail=master.name)
            self._write_header(header["format"], master)
        return master.name

    def upgrade(self) -> None:
        """Marks the run as of today's format, in one write. What that format adds must be stored by now."""
        if self.header["format"] < FORMAT:
            with self._header_in_hand() as (header, _):
                if header.get("key") == self._master.name:  # or this would undo another process's rekey
                    self._write_header(FORMAT, self._master)

    @contextlib.contextmanager
    def _header_in_hand(self) -> Iterator[tuple[Mapping[str, Any], Tables]]:
        """run.json as it is now. The vault's write lock keeps other processes from replacing it meanwhile."""
        with self.transaction(write=True) as tables:
            yield KeylessRun(self.vault).header, tables

    def _record_revocation(self, ledger: Ledger, rows: list[tuple[Any, ...]]) -> None:
        withdrawals = people.withdraw_templates(ledger, rows)
        events.add(SealedLedger(ledger, self.secret), events.of_revocations(withdrawals))

    def _write_header(self, format_number: int, master: Secret) -> None:
        header = {**self.header, "format": format_number}
        self.vault.files.write(HEADER, _wrapped(header, self.secret.value, master))
        self.header, self._master = header, master


def _context(header: Mapping[str, Any]) -> bytes:
    """The secret unwraps only with the format, identity and settings that it was wrapped with."""
    return bind("header", json.dumps([header["format"], header["id"], header["settings"]], sort_keys=True))


def _wrapped(header: Mapping[str, Any], secret: bytes, master: Secret) -> bytes:
    whole = {**header, "key": master.name, "secret": master.seal(secret, _context(header)).hex()}
    return json.dumps(whole, indent=2).encode()
