"""Copies a run to a new place, byte for byte, as it was at one moment. It needs no key."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from revoca.runs.contents import STATE
from revoca.runs.keyless_run import HEADER, KeylessRun
from revoca_core.errors import TamperedError, UnavailableError
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.vault import Vault

_EVENTS_AT_ONCE = 10_000
_UNFINISHED = ".copying"


def copy_to_new_place(run: KeylessRun, target: Vault) -> None:
    """The events are most of a busy run. They never change, so they are read first, and block nobody."""
    target.files.write(_UNFINISHED, b"")
    target.files.write(HEADER, run.vault.files.read(HEADER) or b"", replace=False)
    try:
        with target.training_lock(), target.transaction(write=True, create=True) as copy:
            last = 0
            for events in _earlier_events(run.vault):
                copy.ledger.add_events(events)
                last = max(events)
            with run.transaction() as tables:
                state, rows, files = tables.value(STATE), list(tables.rows()), files_of(run.vault)
                entries = {kind: tables.ledger.entries(kind) for kind in tables.ledger.kinds()}
                latest, first = (
                    _events_after(tables.ledger, last),
                    min(tables.ledger.events_after(0, 1), default=0),
                )
            if state is None:
                raise run.unfinished_error()
            if not all(isinstance(value, bytes) for row in rows for value in row[1:]):
                raise TamperedError(f"{run.vault.location}: a template")
            for name, data in files.items():
                target.files.write(name, data)
            copy.set_value(STATE, state)
            copy.put(rows)
            for kind, values in entries.items():
                copy.ledger.put(kind, values)
            copy.ledger.add_events(latest)
            copy.ledger.remove_events_before(first or last + 1)  # they have expired meanwhile
    except BaseException:
        with contextlib.suppress(UnavailableError):
            _remove(target)
        raise
    target.files.remove(_UNFINISHED)


def remove_unfinished_copy(target: Vault) -> None:
    """What a copy left when it was killed. One that is still at work is waited for."""
    if not target.files.names(_UNFINISHED):
        return
    with target.training_lock(), target.transaction(write=True, create=True) as tables:
        if tables.value(STATE) is not None:
            target.files.remove(_UNFINISHED)
            return
    _remove(target)


def _remove(copy: Vault) -> None:
    for name in (*copy.files.names("*.sealed"), "history.json", HEADER, _UNFINISHED):
        copy.files.remove(name)
    copy.discard()


def files_of(vault: Vault) -> dict[str, bytes]:
    """Without the header and the reports. Inside a transaction, none that is in force is missing."""
    found = {name: vault.files.read(name) for name in (*vault.files.names("[!.]*.sealed"), "history.json")}
    return {name: data for name, data in found.items() if data is not None}


def _earlier_events(vault: Vault) -> Iterator[dict[int, bytes]]:
    last = 0
    while True:
        with vault.ledger() as ledger:
            events = ledger.events_after(last, _EVENTS_AT_ONCE)
        if len(events) < _EVENTS_AT_ONCE:
            return
        yield events
        last = max(events)


def _events_after(ledger: Ledger, number: int) -> dict[int, bytes]:
    return ledger.events_after(number, 2**62)
