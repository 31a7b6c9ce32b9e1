"""What an admin does through the service."""

from __future__ import annotations

import math
import os
import unicodedata
from typing import Any

from revoca.admission.checks import vectors_and_retakes
from revoca.admission.guard import Guard
from revoca.admission.request import EnrolmentRequest
from revoca.enrolment.methods import enrol
from revoca.ledger import attempts, events, people
from revoca.ledger.api_keys import ApiKey
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import HELD
from revoca.runs.open_run import OpenRun
from revoca.service import replies
from revoca.service.calls.uploads import pictures_in
from revoca.service.forms import CheckForm, EnrollForm, SubjectForm
from revoca.upkeep import access
from revoca.upkeep.event_reading import page_of_events
from revoca.upkeep.forgetting import forget
from revoca_core.crypto.keys import KEY_BYTES
from revoca_core.errors import AlreadyEnrolledError, RefusedError, UnsupportedError

_ROWS_AT_ONCE = 1024


class Desk:
    def __init__(self, run: OpenRun) -> None:
        self._run, self._enrols = run, run.scheme.enrolment == "direct"

    def about(self, key: ApiKey) -> replies.About:
        parts = self._pipeline().finder.takes
        return replies.About(
            key=key.name,
            role=key.role,
            scheme=self._run.kind,
            parts=list(parts) if len(parts) > 1 else [],
            enrols=self._enrols,
            searches=self._run.searchable,
        )

    def enroll(self, key: ApiKey, form: EnrollForm) -> replies.Enrolled:
        if not self._enrols:
            raise UnsupportedError(
                f"{self._run.kind} trains again on everybody's picture files at each enrolment, and the "
                "service keeps no picture; enrol with the command, and every server will follow"
            )
        pictures = pictures_in(form.images, self._pipeline())
        token = os.urandom(KEY_BYTES) if form.hold_token else None
        try:
            enrol(
                self._run,
                EnrolmentRequest(
                    form.subject, pictures, form.replace, form.allow_duplicate, token, form.bits
                ),
            )
        except (RefusedError, AlreadyEnrolledError) as error:
            with self._run.ledger(write=True) as ledger:
                person = people.find(ledger.plain, form.subject)
                events.record(ledger, "enroll", [person], getattr(error, "reason", "enrolled"))
            raise
        return replies.Enrolled(subject=form.subject, token=token.hex() if token else None)

    def check(self, key: ApiKey, form: CheckForm) -> replies.Checked:
        with self._run.reading() as contents:
            pipeline, guard = self._run.pipeline(contents), Guard.read(contents)
        pictures = pictures_in(form.images, pipeline)
        _, retakes = vectors_and_retakes(pipeline, guard.gate if guard else None, pictures)
        found = (retakes.get(index, (None, None)) for index in range(len(pictures)))
        return replies.Checked(
            images=[replies.Advice(reason=reason, advice=advice) for reason, advice in found]
        )

    def revoke(self, key: ApiKey, form: SubjectForm) -> replies.Done:
        self._run.revoke([form.subject])
        return replies.Done(subject=form.subject)

    def forget(self, key: ApiKey, form: SubjectForm) -> replies.Done:
        forget(self._run, form.subject)
        return replies.Done(subject=form.subject)

    def unlock(self, key: ApiKey, form: SubjectForm) -> replies.Done:
        access.unlock(self._run, form.subject)
        return replies.Done(subject=form.subject)

    def subjects(self, key: ApiKey, search: str, after: int | None, limit: int) -> replies.Subjects:
        wanted, found = _folded(search), dict[int, tuple[Any, ...]]()
        while len(found) <= limit:
            with self._run.transaction() as tables:
                rows = tables.rows_after(after, _ROWS_AT_ONCE)
            found |= {place: row for place, row in rows.items() if wanted in _folded(row[0])}
            if len(rows) < _ROWS_AT_ONCE:
                break
            after = max(rows)
        shown, listed = list(found)[:limit], []
        with self._run.ledger() as ledger:
            for name, nonce, *_ in map(found.__getitem__, shown):
                person, count = people.find(ledger.plain, name), attempts.count_of(ledger, name)
                listed.append(
                    replies.Subject(
                        subject=name,
                        enrolled=events.as_text(person and person.made),
                        holds_token=isinstance(nonce, bytes) and nonce.startswith(HELD),
                        failures=count.failures,
                        locked=math.isinf(count.wait),
                    )
                )
        return replies.Subjects(subjects=listed, next=shown[-1] if len(found) > limit else None)

    def events(self, key: ApiKey, before: int | None, limit: int) -> replies.Events:
        found, earlier = page_of_events(self._run, before, limit)
        return replies.Events(events=found, next=earlier)

    def _pipeline(self) -> Pipeline:
        with self._run.reading() as contents:
            return self._run.pipeline(contents)


def _folded(text: str) -> str:
    """Without case or accents.

    >>> _folded("Zoë")
    'zoe'
    """
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
