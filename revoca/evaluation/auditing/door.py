"""Who gets in: strangers, a revoked template, or a row that was written without the key."""

from __future__ import annotations

import contextlib
import itertools

import numpy as np

from revoca.evaluation.auditing.findings import SLACK, Finding, not_measured, verdict
from revoca.evaluation.auditing.thefts import Haul
from revoca.evaluation.trial import Trial
from revoca.pipeline.strangers import Strangers
from revoca.runs.contents import RunContents
from revoca_core.errors import TamperedError
from revoca_core.metrics.thresholds import Calibration
from revoca_core.protectors.measuring import Gallery
from revoca_core.wording import call, field, option, percent

_MOST_ROWS = 200


def false_accepts(
    found: Trial,
    enrolled: Gallery,
    calibration: Calibration | None,
    unseen: Strangers | None,
) -> Finding:
    head = ("false_accepts", "Do strangers get in?", "False accepts at the threshold in force")
    if calibration is None:
        why = "The run has no threshold that its data supports, so it accepts nobody at all."
        return not_measured(head, "no threshold", why, f"Run {call('calibrate')}.")
    basis = f"The threshold aims at {percent(calibration.far)}. It was estimated from {calibration.basis}."
    if unseen is None:
        advice = f"To check the estimate, audit with {option('strangers')}: photos of unseen people."
        return not_measured(head, "no claims by strangers", basis, advice)
    accepted = found.pipeline.scores(unseen.samples, enrolled) >= calibration.for_claims()
    rate, good = float(accepted.mean()), accepted.mean() <= SLACK * calibration.far
    explanation = (
        f"{len(accepted):,} photos of {unseen.people} strangers each claimed to be every enrolled "
        f"person. {accepted.sum():,} of these {accepted.size:,} claims were accepted. {basis}"
    )
    advice = "This is in keeping with the aim." if good else f"Run {call('calibrate')} with more strangers."
    return Finding(*head, rate, percent(rate), verdict(good), explanation, advice)


def revocability(haul: Haul, calibration: Calibration | None) -> Finding:
    head = (
        "revoked_matches",
        "Is a revoked template dead?",
        "Revoked templates that match their successor (renewability)",
    )
    if calibration is None:
        return not_measured(head, "no threshold", "A match needs a threshold.", f"Run {call('calibrate')}.")
    templates, subjects = haul.whole.templates, len(haul.thefts[0].templates)
    scores = np.array(
        [haul.known.compare(*pair) for pair in zip(templates, templates[subjects:], strict=False)]
    )
    rate = float(np.mean(scores >= calibration.for_claims()))
    explanation = (
        f"{len(scores):,} templates were each re-issued from the very same photos, and the old one was "
        "presented in place of a photo, as a thief would present it."
    )
    good = rate <= SLACK * max(calibration.far, 1 / len(scores))
    advice = (
        f"After a leak, enrol again with {option('replace', True)}."
        if good
        else f"Train again with more {field('bits')}."
    )
    return Finding(*head, rate, percent(rate), verdict(good), explanation, advice)


def forgeries(contents: RunContents) -> Finding:
    """The forged rows are checked as `verify` would check them, and never written."""
    head = (
        "forged_rows",
        "What if somebody can write to the folder?",
        "Forged rows that pass for real (integrity)",
    )
    rows = list(itertools.islice(contents.tables.rows(), _MOST_ROWS))
    if not rows:
        return not_measured(head, "no rows", "Nobody is enrolled.")
    forged = [(name, nonce, bytes([own[0] ^ 1]) + own[1:], seal) for name, nonce, own, seal in rows]
    for mine, theirs in itertools.pairwise(rows):
        forged += [(mine[0], *theirs[1:]), (mine[0], *theirs[1:3], mine[3])]
    passed = 0
    for row in forged:
        with contextlib.suppress(TamperedError):
            passed += bool(contents.checked(*row))
    explanation = (
        f"{len(forged):,} rows were forged, with a bit changed or with another subject's template or row."
    )
    advice = (
        "Stop using this run." if passed else "Such a writer can still lock people out, by deleting them."
    )
    return Finding(
        *head, passed / len(forged), percent(passed / len(forged)), verdict(not passed), explanation, advice
    )
