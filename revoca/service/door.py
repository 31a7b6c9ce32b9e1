"""Claims and searches as a door makes them: counted, on record, and alike for every name."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

import numpy as np

from revoca.ledger import attempts, events, people
from revoca.ledger.api_keys import ApiKey
from revoca.pipeline.decisions import NO_MATCH, decide
from revoca.pipeline.pipeline import Pipeline
from revoca.runs import verification
from revoca.runs.contents import Row, RunContents
from revoca.runs.open_run import OpenRun
from revoca.service.forms import IdentifyForm, VerifyForm
from revoca.service.refusals import locked
from revoca.service.replies import Identified, Verified
from revoca.service.uploads import one_picture_in
from revoca_core.data.samples import Samples

_ACCEPTED, _LOCKED = "accepted", "locked"


class _NoTry(Exception):
    """Stops a picture from being scored. Its argument is the seconds to wait."""


class Door:
    """No reply leaves before its event is stored. A try that is cut short stays counted as a failure."""

    def __init__(self, run: OpenRun) -> None:
        self._run = run
        self._decoy: tuple[Pipeline, bytes] | None = None

    def verify(self, key: ApiKey, form: VerifyForm) -> Verified:
        subject, token = form.subject, form.token
        with self._run.reading() as contents:
            pipeline, threshold = self._run.pipeline(contents), verification.claim_threshold(contents)
            row = self._row(contents, subject)
        decoy, enrolled = self.decoy(pipeline, subject), row is not None
        claimed = row if row and row.holds_token == bool(token) else decoy

        def judge(samples: Samples) -> Sequence[float]:
            with self._run.ledger(write=True) as ledger:
                wait = attempts.reserve_try(ledger, subject, enrolled=enrolled)
            if wait:
                raise _NoTry(wait)
            scores = verification.scorer(self._run, pipeline, claimed, token)(samples)
            return [-math.inf] if claimed is decoy else scores

        try:
            (outcome,) = pipeline.outcomes([one_picture_in(form.image, pipeline)], judge)
            decision, wait = decide("", subject, threshold, outcome), 0.0
        except _NoTry as stop:
            decision, wait = decide("", subject, threshold, -math.inf), stop.args[0]
        with self._run.ledger(write=True) as ledger:
            person = people.find(ledger.plain, subject)
            if decision.advice:
                wait = attempts.count_of(ledger, subject, enrolled=enrolled).wait
            elif decision:
                attempts.count_success(ledger, subject)
            events.record(ledger, "verify", [person], _LOCKED if wait else decision.reason or _ACCEPTED)
        if wait:
            raise locked(wait, "attempts", accepted=False)
        return Verified(accepted=decision.accepted, reason=decision.reason, advice=decision.advice)

    def identify(self, key: ApiKey, form: IdentifyForm) -> Identified:
        """A subject who has no try at the moment is answered as a stranger is."""
        with self._run.reading() as contents:
            pipeline = self._run.pipeline(contents)

        def reserve() -> None:
            with self._run.ledger(write=True) as ledger:
                wait = attempts.reserve_search(ledger, key.digest)
                if wait:
                    events.record(ledger, "identify", result=_LOCKED)
            if wait:
                raise locked(wait, "searches with this key", subject=None)

        (found,) = verification.identify(self._run, [one_picture_in(form.image, pipeline)], reserve)
        with self._run.ledger(write=True) as ledger:
            person = people.find(ledger.plain, found.subject) if found.subject else None
            barred = found.subject is not None and attempts.count_of(ledger, found.subject).wait > 0
            if found and not barred:
                attempts.release_search(ledger, key.digest)
            events.record(ledger, "identify", [person], _LOCKED if barred else found.reason or _ACCEPTED)
        if barred:
            return Identified(subject=None, reason=NO_MATCH, advice=None)
        return Identified(subject=found.subject, reason=found.reason, advice=found.advice)

    def decoy(self, pipeline: Pipeline, subject: str) -> Row:
        """Is scored where there is no template to score, so that this takes as long."""
        if self._decoy is None or self._decoy[0] is not pipeline:
            shape = (1, pipeline.finder.layout.regions, pipeline.encoder.length)
            vectors = np.random.default_rng().standard_normal(shape, np.float32)
            self._decoy = pipeline, pipeline.protector.enrol(vectors, os.urandom(32))
        return Row(subject, self._run.secret.derive("decoy", subject), self._decoy[1])

    @staticmethod
    def _row(contents: RunContents, subject: str) -> Row | None:
        stored = contents.tables.indexed_row(subject)
        return contents.checked(subject, *stored[1:]) if stored else None
