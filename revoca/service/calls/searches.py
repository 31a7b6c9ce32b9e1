"""Searches as a door makes them: limited for each API key, and on record."""

from __future__ import annotations

from revoca.ledger import attempts, events, people
from revoca.ledger.api_keys import ApiKey
from revoca.pipeline.decisions import NO_MATCH
from revoca.runs import verification
from revoca.runs.open_run import OpenRun
from revoca.service.calls.uploads import one_picture_in
from revoca.service.forms import IdentifyForm
from revoca.service.refusals import locked
from revoca.service.replies import Identified


class Searches:
    def __init__(self, run: OpenRun) -> None:
        self._run = run

    def identify(self, key: ApiKey, form: IdentifyForm) -> Identified:
        """A subject who has no try at the moment is answered as a stranger is."""
        with self._run.reading() as contents:
            pipeline = self._run.pipeline(contents)
        picture = one_picture_in(form.image, pipeline)
        (found,) = verification.identify(self._run, [picture], lambda: self._reserve(key))
        with self._run.ledger(write=True) as ledger:
            person = people.find(ledger.plain, found.subject) if found.subject else None
            barred = found.subject is not None and attempts.count_of(ledger, found.subject).wait > 0
            if found and not barred:
                attempts.release_search(ledger, key.digest)
            events.record(ledger, "identify", [person], "locked" if barred else found.reason or "accepted")
        if barred:
            return Identified(subject=None, reason=NO_MATCH, advice=None)
        return Identified(subject=found.subject, reason=found.reason, advice=found.advice)

    def _reserve(self, key: ApiKey) -> None:
        with self._run.ledger(write=True) as ledger:
            if wait := attempts.reserve_search(ledger, key.digest):
                events.record(ledger, "identify", result="locked")
        if wait:
            raise locked(wait, "searches with this key", subject=None)
