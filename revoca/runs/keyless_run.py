"""A run as far as it can be used without the key: its subjects can be listed and revoked."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from revoca.pipeline.schemes import DETECTOR, SCHEMES
from revoca_core.errors import InputError, RevocaError, TamperedError, UnavailableError, UnsupportedError
from revoca_core.names import may_be_picture, subject_name
from revoca_core.paths import Place, is_address, path_of
from revoca_core.storage.folder_vault import FolderVault
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.vault import NoTablesError, Tables, Vault
from revoca_core.wording import option

FORMAT = 2  # `format_1.py` says how format 1 differs
HEADER = "run.json"


def vault_at(place: Place) -> Vault:
    """The vault that a user names. Nothing is read or made yet."""
    if is_address(place):
        from revoca_core.storage.postgres.vault import PostgresVault

        return PostgresVault(str(place))
    return FolderVault(path_of(place).absolute())


def is_taken(vault: Vault) -> bool:
    return bool(vault.folder and vault.folder.is_file()) or bool(vault.files.names("[!.]*"))


class KeylessRun:
    """`header` is the content of run.json. It is authenticated only once the key has opened the run."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        written = vault.files.read(HEADER)
        if written is None:
            raise InputError(
                f"{vault.location}: not a run, for it has no {HEADER}; name one that init or training wrote"
            )
        try:
            self.header: dict[str, Any] = json.loads(written)
            if (number := self.header["format"]) > FORMAT:
                raise UnsupportedError(f"{vault.location}: made by a newer Revoca (format {number}); upgrade")
            self.kind: str = self.header["settings"]["kind"]
        except (ValueError, KeyError, TypeError):
            raise TamperedError(self.place_of(HEADER)) from None

    def place_of(self, file: str) -> str:
        """Names one of the run's files in a message."""
        return f"{self.vault.location}/{file}"

    @property
    def name(self) -> str:
        """That of its folder or its database."""
        return self.vault.folder.name if self.vault.folder else self.vault.location.rpartition("/")[2]

    @property
    def report_folder(self) -> Path:
        """Where its reports go by default."""
        return self.vault.folder / "report" if self.vault.folder else Path(f"{self.name}-report").absolute()

    @contextlib.contextmanager
    def transaction(self, *, write: bool = False, create: bool = False) -> Iterator[Tables]:
        create = create and not self._has_model()  # the tables are made before any model, finished or not
        with self._explaining_missing_tables(), self.vault.transaction(write=write, create=create) as tables:
            yield tables

    def is_finished(self) -> bool:
        """Going by its files, whatever has become of its tables."""
        return self._has_model() and not self.vault.files.names("checkpoints/*")

    def require_unfinished(self) -> None:
        """Refuses a finished run that has lost its state: training again would bring revoked people back."""
        if self.is_finished():
            raise self._lost_tables()

    def unfinished_error(self) -> RevocaError:
        self.require_unfinished()
        return UnsupportedError(
            f"{self.vault.location}: holds no trained model; train it again with {option('resume', True)}"
            + ", or repeat the init that began it" * (self.kind == "face")
        )

    def require_templates(self) -> None:
        if self.kind == DETECTOR:
            raise UnsupportedError(
                f"{self.vault.location}: a detector run holds no templates; name a {' or '.join(SCHEMES)} run"
            )

    def subjects(self) -> list[str]:
        """Who is enrolled, in order of enrolment."""
        self.require_templates()
        with self.transaction() as tables:
            return tables.subjects()

    def enrolment_times(self) -> dict[str, str | None]:
        """`subjects`, each with the time at which their template was made, if that is known."""
        from revoca.ledger import events, people

        subjects, known = self.subjects(), {}
        with contextlib.suppress(TamperedError, UnavailableError), self.vault.ledger() as ledger:
            known = people.everybody(ledger)
        return {name: events.as_text(known[name].made) if name in known else None for name in subjects}

    def revoke(self, subjects: Iterable[str] | None) -> list[str]:
        """Erases these subjects' templates and nonces, or everybody's, and returns the names.

        It needs neither the key nor room on the disk, so that the lack of them never stands in its way.
        """
        self.require_templates()
        names = None if subjects is None else list(dict.fromkeys(map(self.stored_name, subjects)))
        with self._explaining_missing_tables():
            return self.vault.revoke(names, self._record_revocation)

    def _record_revocation(self, ledger: Ledger, rows: list[tuple[Any, ...]]) -> None:
        from revoca.ledger import event_chain, events, people

        event_chain.append_keyless(ledger, events.of_revocations(people.withdraw_templates(ledger, rows)))

    def stored_name(self, text: str) -> str:
        """Format 1 allowed names that now look like a misplaced picture, and they must stay revocable."""
        stored = isinstance(text, str) and may_be_picture(text) and text in self.subjects()
        return text if stored else subject_name(text)

    def _has_model(self) -> bool:
        return bool(self.vault.files.names("model-*"))

    def _lost_tables(self) -> TamperedError:
        return TamperedError(f"{self.vault.location}: the vault")

    @contextlib.contextmanager
    def _explaining_missing_tables(self) -> Iterator[None]:
        try:
            yield
        except NoTablesError:
            raise (self._lost_tables() if self._has_model() else self.unfinished_error()) from None
