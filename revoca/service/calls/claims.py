"""Claims as a door makes them: counted, on record, and alike for every name.

A try is reserved under the ledger's lock before it is scored, and no reply leaves before that is committed.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from revoca.ledger import api_keys, attempts, events, people
from revoca.ledger.actor import holding_api_key
from revoca.ledger.api_keys import ApiKey
from revoca.ledger.sealed_ledger import SealedLedger
from revoca.pipeline.decisions import Retake, decide
from revoca.pipeline.pipeline import Pipeline
from revoca.runs import verification
from revoca.runs.contents import Row, RunContents
from revoca.runs.open_run import OpenRun
from revoca.service.calls.uploads import one_picture_in
from revoca.service.forms import VerifyForm
from revoca.service.refusals import locked, unauthorized
from revoca.service.replies import Verified
from revoca_core.errors import RevocaError


@dataclass
class Claim:
    """`probe` is the picture's vectors by that `pipeline`, or why it must be taken again."""

    key: ApiKey
    form: VerifyForm
    pipeline: Pipeline
    probe: np.ndarray | Retake
    enrolled: bool = False
    threshold: float = math.inf
    score: Callable[[np.ndarray], float] = lambda _: -math.inf
    wait: float = 0
    reply: Verified | Exception | None = None


class _Model(NamedTuple):
    """A pipeline, and a template of nobody that it can score."""

    pipeline: Pipeline
    decoy: bytes

    @classmethod
    def of(cls, pipeline: Pipeline) -> _Model:
        shape = (1, pipeline.finder.layout.regions, pipeline.encoder.length)
        vectors = np.random.default_rng().standard_normal(shape, np.float32)
        return cls(pipeline, pipeline.protector.enrol(vectors, os.urandom(32)))


class Claims:
    def __init__(self, run: OpenRun) -> None:
        self._run = run
        with run.reading() as contents:
            self._model = _Model.of(run.pipeline(contents))

    def is_quick(self, form: VerifyForm) -> bool:
        """Whether it can be scored while every other door waits for the ledger."""
        return self._model.pipeline.protector.searchable and not form.token

    def encode(self, key: ApiKey, form: VerifyForm) -> Claim:
        """The bulk of the work. It depends on no name, and reads nothing from the vault."""
        pipeline = self._model.pipeline
        (probe,) = pipeline.outcomes([one_picture_in(form.image, pipeline)], pipeline.vectors)
        return Claim(key, form, pipeline, probe)

    def decide_together(self, claims: list[Claim]) -> Sequence[Verified | Exception]:
        """Quick claims, one after another in one transaction."""
        claims = self._looked_up(claims)
        with self._run.ledger(write=True) as ledger:
            valid = {key: api_keys.is_valid(ledger, key) for key in {claim.key for claim in claims}}
            happened = []
            for claim in claims:
                if not valid[claim.key]:
                    claim.reply = unauthorized()
                elif not claim.reply:
                    _reserve(ledger, claim)
                    happened.append(_settle(ledger, claim, _outcome(claim)))
            events.add(ledger, happened)
        return [claim.reply for claim in claims if claim.reply]

    def verify(self, key: ApiKey, form: VerifyForm) -> Verified:
        """A claim that is not quick. If it is cut short, its try stays counted as a failure."""
        (claim,) = self._looked_up([self.encode(key, form)])
        if not claim.reply:
            with self._run.ledger(write=True) as ledger:
                _reserve(ledger, claim)
            outcome = _outcome(claim)
            with self._run.ledger(write=True) as ledger:
                events.add(ledger, [_settle(ledger, claim, outcome)])
        if not isinstance(claim.reply, Verified):
            raise claim.reply or unauthorized()
        return claim.reply

    def _looked_up(self, claims: list[Claim]) -> list[Claim]:
        """With their templates. A model that has changed since they were encoded has them encoded again."""
        while True:
            with self._run.reading() as contents:
                pipeline = self._run.pipeline(contents)
                if all(claim.pipeline is pipeline for claim in claims):
                    threshold = verification.claim_threshold(contents)
                    rows = [_row_or_error(contents, claim) for claim in claims]
                    break
            self._model = _Model.of(pipeline)
            claims = [self.encode(claim.key, claim.form) for claim in claims]
        for claim, row in zip(claims, rows, strict=True):
            claim.threshold, claim.enrolled = threshold, row is not None
            claim.score = self._scorer(claim, row)
        return claims

    def _scorer(self, claim: Claim, row: Row | None) -> Callable[[np.ndarray], float]:
        """Without a template that the claim can match, a decoy is scored, so that the reply takes as long."""
        subject, token = claim.form.subject, claim.form.token
        decoy = Row(subject, self._run.secret.derive("decoy", subject), self._model.decoy)
        claimed = row if row and row.holds_token == bool(token) else decoy
        scores = verification.vector_scorer(self._run, claim.pipeline, claimed, token)
        ceiling = -math.inf if claimed is decoy else math.inf
        return lambda vectors: min(ceiling, scores(vectors[None]).item())


def _row_or_error(contents: RunContents, claim: Claim) -> Row | None:
    """A damaged row fails its own claim alone."""
    stored = contents.tables.indexed_row(claim.form.subject)
    try:
        return contents.checked(claim.form.subject, *stored[1:]) if stored else None
    except RevocaError as error:
        claim.reply = error
        return None


def _reserve(ledger: SealedLedger, claim: Claim) -> None:
    """“Take it again” is no try."""
    if isinstance(claim.probe, Retake):
        claim.wait = attempts.count_of(ledger, claim.form.subject, enrolled=claim.enrolled).wait
    else:
        claim.wait = attempts.reserve_try(ledger, claim.form.subject, enrolled=claim.enrolled)


def _outcome(claim: Claim) -> float | Retake:
    if claim.wait:
        return -math.inf
    return claim.probe if isinstance(claim.probe, Retake) else claim.score(claim.probe)


def _settle(ledger: SealedLedger, claim: Claim, outcome: float | Retake) -> dict[str, Any]:
    """Gives the claim its reply, and returns its event."""
    decision = decide("", subject := claim.form.subject, claim.threshold, outcome)
    if decision:
        attempts.count_success(ledger, subject)
    verified = Verified(accepted=decision.accepted, reason=decision.reason, advice=decision.advice)
    claim.reply = locked(claim.wait, "attempts", accepted=False) if claim.wait else verified
    with holding_api_key(claim.key.name):
        return events.body("verify", people.find(ledger.plain, subject), claim.reply.reason or "accepted")
