"""Writes a run over another copy of itself: a backup over the run, or the run over its backup."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
import math
from typing import NamedTuple

from revoca.ledger import event_chain, events, people
from revoca.ledger.enrolments import register_older_templates
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.pipeline.schemes import DETECTOR
from revoca.runs.contents import STATE, RunContents
from revoca.runs.keyless_run import HEADER, KeylessRun
from revoca.runs.records import remove_from_split, site_scores_in, store_site_scores
from revoca.runs.sealed_run import KeyFile, SealedRun
from revoca.upkeep.copying import files_of
from revoca.upkeep.event_merging import EventSummary, LackingEvents
from revoca.upkeep.forgetting import clear_traces, erase_from_ledger, sample_marks
from revoca.upkeep.holdings import Holdings, Merger
from revoca_core.errors import (
    InputError,
    MasterKeyError,
    RevocaError,
    TamperedError,
    UnsupportedError,
    some_of,
)
from revoca_core.storage.ledger import ChangedLedgerError
from revoca_core.storage.vault import Half, NoTablesError, Tables

log = logging.getLogger("revoca")


class _Source(NamedTuple):
    """A run as it was at one moment, checked whole."""

    state: bytes
    files: dict[str, bytes]
    holdings: Holdings
    last_event: int


def copy_over(run: KeylessRun, target: KeylessRun, key_file: KeyFile) -> None:
    if run.header.get("id") != target.header.get("id"):
        raise InputError(
            f"{target.vault.location}: is another run, and is never overwritten; name a new place"
        )
    opened = _either_opened(run, target, key_file)
    with target.vault.training_lock():
        source = _read_source(run, opened)
        present = _drop_what_is_damaged(target, opened)
        lacking = LackingEvents.find(run.vault, source.last_event, opened.secret, present.digests)
        with target.vault.transaction(write=True, create=True) as tables:
            merger = _merge(run, source, target, opened, tables, present)
            ledger = SealedLedger(tables.ledger, opened.secret)
            if present.whole_since == math.inf:  # or the source's older events would date the gap's end
                events.record(ledger, "copy", result="damaged_events", detail=target.vault.location)
            lacking.add_to(ledger)
            events.record(ledger, "drop", [merger.people.get(name) for name in sorted(merger.lost)])
            result = "done" if lacking.whole else "damaged_events"
            events.record(ledger, "copy", result=result, detail=run.vault.location)
            if opened.vault is not target.vault:
                target.vault.files.write(HEADER, json.dumps(opened.header, indent=2).encode())
        _tell(merger, lacking)
        restored = SealedRun(target.vault, key_file)
        if merger.names_to_erase or merger.names_out_of_split:
            clear_traces(restored, merger.names_to_erase)
        else:
            with restored.writing() as contents:
                contents.remove_old_files()


def _either_opened(run: KeylessRun, target: KeylessRun, key_file: KeyFile) -> SealedRun:
    """They share their secret, so the key of one will do. Its header is the one that the target gets."""
    opened, errors = [], []
    for one in (target, run):
        try:
            opened.append(SealedRun(one.vault, key_file))
        except (MasterKeyError, TamperedError) as error:
            errors.append(error)
    if not opened:
        raise errors[0]
    if opened[0].vault is not target.vault and isinstance(errors[0], MasterKeyError):
        with run.vault.ledger() as ledger:  # or a backup would put the run back under a key that has leaked
            if target.header["key"] not in people.withdrawn(ledger, people.REVOKED):
                raise errors[0]
    return max(opened, key=lambda one: one.header["format"])


def _contents(run: KeylessRun, opened: SealedRun, tables: Tables) -> RunContents:
    return RunContents(run, opened.secret, opened.header["id"], tables)


def _samples(contents: RunContents) -> dict[str, str]:
    return {} if contents.kind == DETECTOR else sample_marks(contents)


def _read_source(run: KeylessRun, opened: SealedRun) -> _Source:
    with run.transaction() as tables:
        contents, rows = _contents(run, opened, tables), list(tables.rows())
        for name in contents.state["files"]:
            contents.file(name)
        for row in rows:
            contents.checked(*row)
        files, samples = files_of(run.vault), _samples(contents)
        last = max(event_chain.head_of(contents.ledger).last, *tables.ledger.events_before(None, 1), 0)
        return _Source(tables.value(STATE) or b"", files, Holdings.read(rows, samples, contents.ledger), last)


def _drop_what_is_damaged(target: KeylessRun, opened: SealedRun) -> EventSummary:
    """One half of the vault is enough to tell who must not come back. Returns what its events say."""
    vault, damaged = target.vault, set[Half]({"tables", "ledger"})
    with contextlib.suppress(TamperedError, NoTablesError), vault.transaction(write=True) as tables:
        list(tables.rows())
        damaged.remove("tables")
    knows, present = False, EventSummary()
    try:
        with vault.ledger(write=True):
            pass  # only a write checks every definition
        with vault.ledger() as ledger:
            knows = Holdings.read([], None, SealedLedger(ledger, opened.secret)).begun is not None
        present = EventSummary.read(vault, opened.secret)
        damaged.remove("ledger")
    except ChangedLedgerError:
        raise
    except TamperedError:
        pass
    if "tables" in damaged and ("ledger" in damaged or not knows):
        raise UnsupportedError(
            f"{vault.location}: is too damaged to tell who has been revoked; copy to a new place, and revoke "
            "them there again"
        )
    for half in damaged:
        log.warning("%s: its %s could not be read, and will be made anew.", vault.location, half)
        vault.reset(half)
    return present


def _merge(
    run: KeylessRun,
    source: _Source,
    target: KeylessRun,
    opened: SealedRun,
    tables: Tables,
    present: EventSummary,
) -> Merger:
    rows, before, samples = list(tables.rows()), None, None
    with contextlib.suppress(RevocaError):  # its state and files may be what is damaged
        samples = _samples(before := _contents(target, opened, tables))
    for name, data in source.files.items():
        target.vault.files.write(name, data)
    tables.set_value(STATE, source.state)
    contents = _contents(target, opened, tables)
    usable, ledger = {row.subject for row in contents.intact_rows()}, contents.ledger
    holdings = Holdings.read(rows, samples, ledger)
    formats = run.header["format"], target.header["format"]
    merger = Merger(source.holdings, holdings.with_events(present), usable, formats)
    if merger.unsure & merger.lost:
        raise UnsupportedError(
            f"{target.vault.location}: has been trained again, and its ledger cannot tell whose templates "
            "were re-issued since; copy to a new place, and revoke or enrol them there again"
        )

    tables.clear()
    tables.put(merger.rows)
    if merger.names_out_of_split:
        remove_from_split(contents, merger.names_out_of_split)
    if before and before.fingerprint == contents.fingerprint:  # its site has seen those who were kept
        sites = site_scores_in(contents), site_scores_in(before)
        store_site_scores(contents, max(sites, key=lambda site: sum(site.weights.values())))
    for kind, entries in merger.sealed_entries().items():
        ledger.plain.remove(kind, ledger.plain.entries(kind).keys() - entries.keys())
        ledger.put(kind, {n: entry for n, entry in entries.items() if entry != holdings.sealed[kind].get(n)})
    erase_from_ledger(ledger, merger.names_to_erase)
    people.store(
        ledger.plain, [one for one in merger.people.values() if one != holdings.people.get(one.subject)]
    )
    revoked = merger.revoked.keys() - holdings.revoked.keys() - {opened.header["key"]}
    people.store_withdrawn(ledger.plain, people.REVOKED, {mark: merger.revoked[mark] for mark in revoked})
    people.store_withdrawn(ledger.plain, people.FORGOTTEN, merger.forgotten)
    register_older_templates(ledger, merger.rows)
    if merger.begun and not holdings.begun:
        dataclasses.replace(event_chain.head_of(ledger), begun=merger.begun).write(ledger)
    return merger


def _tell(merger: Merger, lacking: LackingEvents) -> None:
    def warn(message: str, names: set[str]) -> None:
        if names:
            log.warning("%s: %s.", message, some_of([repr(name) for name in sorted(names)], 20))

    warn("Not brought back, for they have been revoked", merger.left_out)
    warn("Not brought back, for the ledger cannot tell whether they were revoked", merger.in_doubt)
    warn("Added from the source", merger.gained)
    warn("Kept, though enrolled or re-issued since the source was copied", merger.kept)
    warn("To be enrolled again, for their templates are damaged or belong to another network", merger.lost)
    if not lacking.whole:
        log.warning("Some of the source's events are damaged or missing, and were not copied.")
