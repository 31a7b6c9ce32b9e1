"""The audit measures a run's protection in the terms of ISO/IEC 24745. It changes no template."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from revoca.evaluation.trial import Trial, trial
from revoca.pipeline.strangers import Strangers
from revoca.runs.open_run import OpenRun
from revoca.runs.records import usable_calibration
from revoca_core.metrics.linkability import agreement, d_sys
from revoca_core.metrics.thresholds import Calibration
from revoca_core.paths import Place
from revoca_core.protectors.measuring import Gallery
from revoca_core.protectors.protector import Protector
from revoca_core.wording import call, field, option, percent

_PAIRS = 4000  # of templates, for each side of a comparison
_MOST_SUBJECTS = 200
_UNLINKABLE = 0.1
_SLACK = 3  # a measured rate within this many times its target is in keeping with an estimated threshold


@dataclass(frozen=True)
class Finding:
    """`value` is the figure as a number, or None if it was not measured."""

    key: str
    question: str
    title: str
    value: float | None
    figure: str
    verdict: str  # "good", "attention" or "not measured"
    explanation: str
    advice: str


def audit(run: OpenRun, strangers: Place | None, data: Place | None) -> list[Finding]:
    found = trial(run, data)
    unseen = found.strangers(strangers).only_familiar(found.pipeline.familiar) if strangers else None
    with run.reading() as contents:
        rows, calibration = contents.rows(), usable_calibration(contents)
    protector = found.pipeline.protector
    elsewhere = dataclasses.replace(protector, run_token=os.urandom(32))
    return [
        _false_accepts(found, run.gallery(found.pipeline, rows) if rows else None, calibration, unseen),
        _unlinkability("keys", "in two systems", "under different keys", found, elsewhere),
        _unlinkability("reissue", "before and after a re-issue", "with different tokens", found, protector),
        _revocability(found, calibration),
        _irreversibility(found, unseen),
    ]


def _false_accepts(
    found: Trial,
    enrolled: Gallery | None,
    calibration: Calibration | None,
    unseen: Strangers | None,
) -> Finding:
    head = ("false_accepts", "Do strangers get in?", "False accepts at the threshold in force")
    if calibration is None:
        why = "The run has no threshold that its data supports, so it accepts nobody at all."
        return Finding(*head, None, "no threshold", "not measured", why, f"Run {call('calibrate')}.")
    basis = f"The threshold aims at {percent(calibration.far)}. It was estimated from {calibration.basis}."
    if unseen is None or enrolled is None:
        advice = f"To check the estimate, audit with {option('strangers')}: photos of unseen people."
        return Finding(*head, None, "no claims by strangers", "not measured", basis, advice)
    accepted = found.pipeline.scores(unseen.samples, enrolled) >= calibration.for_claims()
    rate, good = float(accepted.mean()), accepted.mean() <= _SLACK * calibration.far
    explanation = (
        f"{len(accepted):,} photos of {unseen.people} strangers each claimed to be every enrolled "
        f"person. {accepted.sum():,} of these {accepted.size:,} claims were accepted. {basis}"
    )
    advice = "This is in keeping with the aim." if good else f"Run {call('calibrate')} with more strangers."
    return Finding(*head, rate, percent(rate), _verdict(good), explanation, advice)


def _unlinkability(key: str, where: str, how: str, found: Trial, other: Protector) -> Finding:
    """Compares the bits of templates of one person, and of two people, all with tokens of their own."""
    enrolled = found.enrolled.vectors[:_MOST_SUBJECTS]
    first, second = (_issue(protector, enrolled, _PAIRS) for protector in (found.pipeline.protector, other))
    value = d_sys(agreement(first, second), agreement(first[1:], second[:-1]))
    explanation = (
        f"{_PAIRS:,} pairs of templates of one person, made {how}, were compared bit by bit, and so were "
        "pairs from two people. 0 means that the two kinds of pair look alike, and 1 that they can always be "
        "told apart. Chance alone gives about 0.02."
    )
    good = value <= _UNLINKABLE
    advice = (
        "The bits do not show whose they are." if good else "Someone with both templates could link them."
    )
    question = f"Can one person's templates {where} be linked?"
    title = f"Linkability {where} (unlinkability, D_sys)"
    return Finding(
        f"d_sys_{key}", question, title, value, f"{value:.3f}", _verdict(good), explanation, advice
    )


def _issue(protector: Protector, enrolled: Sequence[np.ndarray], count: int) -> np.ndarray:
    """(count, bytes): fresh templates of the subjects in turn."""
    templates = [protector.enrol(enrolled[index % len(enrolled)], os.urandom(32)) for index in range(count)]
    return np.frombuffer(b"".join(templates), np.uint8).reshape(count, -1)


def _revocability(found: Trial, calibration: Calibration | None) -> Finding:
    head = (
        "revoked_matches",
        "Is a revoked template dead?",
        "Revoked templates that match their successor (renewability)",
    )
    if calibration is None:
        return Finding(
            *head,
            None,
            "no threshold",
            "not measured",
            "A match needs a threshold.",
            f"Run {call('calibrate')}.",
        )
    protector, enrolled = found.pipeline.protector, found.enrolled.vectors[:_MOST_SUBJECTS]
    old, new = (_issue(protector, enrolled, _PAIRS // 4) for _ in range(2))
    matches = np.array([protector.compare(a.tobytes(), b.tobytes()) for a, b in zip(old, new, strict=True)])
    rate = float(np.mean(matches >= calibration.for_claims()))
    explanation = (
        f"{len(old):,} templates were each re-issued from the very same photos, and the old one was "
        "presented in place of a photo, as a thief would present it."
    )
    good = rate <= _SLACK * calibration.far
    advice = (
        f"After a leak, enrol again with {option('replace', True)}."
        if good
        else f"Train again with more {field('bits')}."
    )
    return Finding(*head, rate, percent(rate), _verdict(good), explanation, advice)


def _irreversibility(found: Trial, unseen: Strangers | None) -> Finding:
    pipeline, question = found.pipeline, "What if the folder and the key are both stolen?"
    none = np.zeros((0, *pipeline.finder.shape), np.uint8)
    photos = unseen.samples.pixels[unseen.samples.present] if unseen else none
    leak = pipeline.protector.attack(found.enrolled, pipeline.encoder.encode, photos)
    advice = (
        "Without the key the folder gives none of this. Keep the key apart from the run and its backups. "
        "If both are lost, start a new run under a new key; what has leaked stays leaked."
    )
    if leak is None:
        why = "The run's protector brings no attack of its own."
        return Finding("leak", question, "Irreversibility", None, "no attack", "not measured", why, advice)
    title = f"{leak.name} (irreversibility)"
    return Finding(
        "leak",
        question,
        title,
        leak.value,
        percent(leak.value),
        _verdict(leak.value == 0),
        leak.meaning,
        advice,
    )


def _verdict(good: bool) -> str:
    return "good" if good else "attention"
