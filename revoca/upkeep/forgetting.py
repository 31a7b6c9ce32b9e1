"""Revokes a subject, and erases their name from everything in the run."""

from __future__ import annotations

from collections.abc import Collection

from revoca.ledger import attempts, events, people
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.runs.contents import RunContents
from revoca.runs.records import digests_by_subject, remove_from_split
from revoca.runs.sealed_run import SealedRun
from revoca.upkeep.report_erasure import erase_from_reports
from revoca_core.errors import NotEnrolledError, UnavailableError
from revoca_core.wording import call


def forget(run: SealedRun, subject: str) -> None:
    """It clears up even for a name that it does not find, so a repeat finishes one that was cut short."""
    run.require_templates()
    subject = run.stored_name(subject)
    with run.writing() as contents:
        row, samples = next(contents.tables.rows(subject), None), sample_marks(contents).get(subject)
        contents.tables.remove([subject])
        remove_from_split(contents, {subject})
        ledger = contents.ledger
        person = (
            people.withdraw_templates(ledger.plain, [row])[0][0]
            if row
            else people.find(ledger.plain, subject)
        )
        if person or samples:
            people.withdraw(ledger.plain, people.FORGOTTEN, marks := marks_of_name(row, person, samples))
            events.record(ledger, "forget", [person], withdrawn=marks)
        erase_from_ledger(ledger, [subject])
    if not (clear_traces(run, {subject}) or person or samples):
        raise NotEnrolledError(f"{subject!r} is nowhere in the run, so there is nothing to forget")


def sample_marks(contents: RunContents) -> dict[str, str]:
    """By its subject, a mark of the samples that the run was made from."""
    return {name: people.mark(sorted(digests)) for name, digests in digests_by_subject(contents).items()}


def marks_of_name(
    row: tuple[object, ...] | None, person: people.Person | None, samples: str | None
) -> set[str]:
    """All by which a copy of the run knows a subject. None of it follows from the name alone."""
    return people.marks_of(row, person) | {mark for mark in (person and person.id, samples) if mark}


def erase_from_ledger(ledger: SealedLedger, subjects: Collection[str]) -> None:
    for subject in subjects:
        people.erase(ledger.plain, subject)
        attempts.erase(ledger, subject)


def clear_traces(run: SealedRun, subjects: Collection[str]) -> bool:
    """Once the names are gone from the vault. Returns whether a report held one."""
    with run.writing() as contents:
        contents.remove_old_files()
    reported = bool(run.vault.folder and erase_from_reports(run.vault.folder, subjects))
    try:
        run.vault.compact()
    except UnavailableError as error:
        raise UnavailableError(
            f"the change is in force, but unused space may hold a forgotten name until {call('forget')} has "
            f"been repeated: {error}"
        ) from None
    return reported
