"""A run's folder, as far as it can be used without the key."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

from revoca_core import vault
from revoca_core.errors import RevocaError, TamperedError
from revoca_core.files import Place, path_of
from revoca_core.names import may_be_picture, subject_name
from revoca_core.vault_connection import NoRoomError

FORMAT = 2  # format 1 lacks the quality gate
HEADER = "run.json"


class RunFolder:
    """`header` is the content of run.json. It is authenticated only once the key has opened the run."""

    def __init__(self, path: Place) -> None:
        self.path = path_of(path).absolute()
        file = self.path / HEADER
        if not file.is_file():
            raise RevocaError(f"{path}: not a run, for it has no {HEADER}; name a folder that training wrote")
        try:
            self.header: dict[str, Any] = json.loads(file.read_bytes())
            if self.header["format"] > FORMAT:
                raise RevocaError(f"{path}: made by a newer Revoca (format {self.header['format']}); upgrade")
            self.settings: dict[str, Any] = dict(self.header["settings"])
            self.kind: str = self.settings["kind"]
        except (ValueError, KeyError, TypeError):
            raise TamperedError(str(file)) from None

    def transaction(
        self, *, write: bool = False, create: bool = False, journal: bool = True
    ) -> AbstractContextManager[vault.Vault]:
        path = self.path / "vault.sqlite"
        if not path.exists():
            if any(self.path.glob("model-*")):  # the vault is made before any model, finished or not
                raise TamperedError(str(path))
            if not create:
                raise self.unfinished()
        return vault.transaction(path, write=write, create=create, journal=journal)

    def require_unfinished(self) -> None:
        """Refuses a finished run that has lost its vault: training again would bring revoked people back."""
        if any(self.path.glob("model-*")) and not (self.path / "checkpoints").exists():
            raise TamperedError(str(self.path / "vault.sqlite"))

    def unfinished(self) -> RevocaError:
        self.require_unfinished()
        return RevocaError(f"{self.path}: holds no trained model; repeat the train command with --resume")

    def subjects(self) -> list[str]:
        """Who is enrolled, in order of enrolment."""
        with self.transaction() as tables:
            return tables.subjects()

    def revoke(self, subjects: Iterable[str] | None) -> list[str]:
        """Erases these subjects' templates and nonces, or everybody's, and returns the names.

        It needs neither the key nor room on the disk, so that the lack of them never stands in its way.
        """
        names = None if subjects is None else list(dict.fromkeys(map(self._stored_name, subjects)))
        for journal in (True, False):
            with suppress(NoRoomError):
                return self._revoke(names, journal=journal)
        with self.transaction(write=True, journal=False) as tables:
            tables.abandon_indexes()  # taking a name out of an index can, rarely, make that a page larger
        return self._revoke(names, journal=False)

    def _stored_name(self, text: str) -> str:
        """Format 1 allowed names that now look like a misplaced picture, and they must stay revocable."""
        stored = isinstance(text, str) and may_be_picture(text) and text in self.subjects()
        return text if stored else subject_name(text)

    def _revoke(self, names: list[str] | None, *, journal: bool) -> list[str]:
        with self.transaction(write=True, journal=journal) as tables:
            if names is None:
                names = tables.subjects()
                tables.clear()
                return names
            for name in names:
                tables.require(name)
            tables.remove(names)
            return names
