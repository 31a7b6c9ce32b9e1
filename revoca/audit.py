"""`revoca audit`: measures a run's protection in the terms of ISO/IEC 24745. It changes no template."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from revoca.evaluation import write_json
from revoca.protocol import Trial, trial
from revoca.report.html import percent, write_page
from revoca.roster import Roster
from revoca.run import Run, usable_calibration
from revoca.strangers import Strangers
from revoca_core.files import Place, path_of
from revoca_core.linkability import agreement, d_sys
from revoca_core.scheme import Protector
from revoca_core.thresholds import Calibration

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


@dataclass(frozen=True)
class Audit:
    page: Path
    findings: list[Finding]

    def __str__(self) -> str:
        lines = [f"{finding.title}: {finding.figure} ({finding.verdict})" for finding in self.findings]
        return "\n".join([*lines, f"Report: {self.page}"])

    @property
    def figures(self) -> dict[str, float | None]:
        """The content of audit.json."""
        return {finding.key: finding.value for finding in self.findings}


def audit(run: Run, strangers: Place | None, out: Place | None, data: Place | None) -> Audit:
    folder = path_of(out) if out else run.path / "report"
    found = trial(run, data)
    unseen = found.strangers(strangers).familiar_to(found.loaded.system.likeness) if strangers else None
    with run.store.reading() as contents:
        roster, calibration = run.roster(contents), usable_calibration(contents)
    system = found.loaded.system
    elsewhere = dataclasses.replace(
        system, design=dataclasses.replace(system.design, run_token=os.urandom(32))
    )
    findings = [
        _false_accepts(found, roster, calibration, unseen),
        _unlinkability("keys", "in two systems", "under different keys", found, elsewhere.protector),
        _unlinkability(
            "reissue", "before and after a re-issue", "with different tokens", found, system.protector
        ),
        _revocability(found, calibration),
        _irreversibility(found, unseen),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    values = {"name": run.path.name, "enrolled": len(roster.subjects), "scheme": system.design.scheme.title}
    result = Audit(write_page(folder / "audit.html", findings=findings, **values), findings)
    write_json(folder / "audit.json", result.figures)
    return result


def _false_accepts(
    found: Trial,
    roster: Roster,
    calibration: Calibration | None,
    unseen: Strangers | None,
) -> Finding:
    head = ("false_accepts", "Do strangers get in?", "False accepts at the threshold in force")
    if calibration is None:
        why = "The run has no threshold that its data supports, so it accepts nobody at all."
        return Finding(*head, None, "no threshold", "not measured", why, "Run revoca calibrate.")
    basis = (
        f"The threshold aims at {percent(calibration.far)}. It was estimated from {calibration.scores:,} "
        f"attempts by {calibration.people} {calibration.source}."
    )
    if unseen is None or not roster.subjects:
        advice = "To check the estimate, audit with --strangers: photos of people whom the run never used."
        return Finding(*head, None, "no claims by strangers", "not measured", basis, advice)
    accepted = found.loaded.system.scores(unseen.samples, roster) >= calibration.for_claims()
    rate, good = float(accepted.mean()), accepted.mean() <= _SLACK * calibration.far
    explanation = (
        f"{len(accepted):,} photos of {unseen.people} strangers each claimed to be every enrolled "
        f"person. {accepted.sum():,} of these {accepted.size:,} claims were accepted. {basis}"
    )
    advice = "This is in keeping with the aim." if good else "Run revoca calibrate with more strangers."
    return Finding(*head, rate, percent(rate), _verdict(good), explanation, advice)


def _unlinkability(key: str, where: str, how: str, found: Trial, other: Protector) -> Finding:
    """Compares the bits of templates of one person, and of two people, all with tokens of their own."""
    enrolled = found.enrolled[:_MOST_SUBJECTS]
    first, second = (
        _issue(protector, enrolled, _PAIRS) for protector in (found.loaded.system.protector, other)
    )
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


def _issue(protector: Protector, enrolled: Sequence[np.ndarray | None], count: int) -> np.ndarray:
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
            *head, None, "no threshold", "not measured", "A match needs a threshold.", "Run revoca calibrate."
        )
    protector, enrolled = found.loaded.system.protector, found.enrolled[:_MOST_SUBJECTS]
    old, new = (_issue(protector, enrolled, _PAIRS // 4) for _ in range(2))
    matches = np.array([protector.compare(a.tobytes(), b.tobytes()) for a, b in zip(old, new, strict=True)])
    rate = float(np.mean(matches >= calibration.for_claims()))
    explanation = (
        f"{len(old):,} templates were each re-issued from the very same photos, and the old one was "
        "presented in place of a photo, as a thief would present it."
    )
    good = rate <= _SLACK * calibration.far
    advice = "After a leak, re-issue with enroll --replace." if good else "Train again with more --bits."
    return Finding(*head, rate, percent(rate), _verdict(good), explanation, advice)


def _irreversibility(found: Trial, unseen: Strangers | None) -> Finding:
    system = found.loaded.system
    photos = (
        unseen.samples.pixels[unseen.samples.present]
        if unseen
        else np.zeros((0, *system.design.recipe.size), np.uint8)
    )
    leak = system.design.scheme.leak(
        system.protector, found.enrolled, found.tokens, system.encoder.images, photos
    )
    advice = (
        "Without the key the folder gives none of this. Keep the key apart from the run and its backups. "
        "If both are lost, start a new run under a new key; what has leaked stays leaked."
    )
    question = "What if the folder and the key are both stolen?"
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
