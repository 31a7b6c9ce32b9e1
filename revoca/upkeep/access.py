"""What an admin does about the service's access: API keys, and subjects who are locked out."""

from __future__ import annotations

from revoca.ledger import api_keys, attempts, events, people
from revoca.ledger.enrolments import register_older_templates
from revoca.runs.sealed_run import SealedRun
from revoca_core.storage.vault import require_row


def issue_api_key(run: SealedRun, name: str, role: str, replace: bool) -> str:
    """A run of format 1 gets its counts of attempts here, because no service starts without a key."""
    run.require_templates()
    with run.writing() as contents:
        rows = list(contents.tables.rows())
        register_older_templates(contents.ledger, rows)
        return api_keys.issue(contents.ledger, name, role, replace)


def unlock(run: SealedRun, subject: str) -> None:
    run.require_templates()
    subject = run.stored_name(subject)
    with run.reading() as contents:
        require_row(contents.tables, subject)
    with run.ledger(write=True) as ledger:
        attempts.reset(ledger, [subject])
        events.record(ledger, "unlock", [people.find(ledger.plain, subject)])
