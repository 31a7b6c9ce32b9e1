"""Do the vectors that a thief gets back from templates open another system?"""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Sequence

import numpy as np

from revoca.evaluation.auditing.findings import SLACK, Finding, Inversion, not_measured, verdict
from revoca.evaluation.auditing.thefts import Haul, Victims, joined
from revoca_core.metrics.thresholds import FEWEST_PEOPLE, Calibration
from revoca_core.protectors.measuring import Enrolled, Recovery
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.units import features_of, mean_features, unit_length, vectors_of
from revoca_core.wording import duration, option, percent

SEVERAL = 4  # re-issued templates

NO_ATTACK = "The run's protector brings no attack on its templates."


class OtherSystem:
    """The victims, enrolled from fresh samples under another key.

    Without a `threshold`, it takes the one at which a share `far` of the victims pass for each other.
    """

    def __init__(self, protector: Protector, victims: Victims, threshold: float | None, far: float) -> None:
        self._layout, count = protector.layout, len(victims.fresh)
        protector = dataclasses.replace(protector, run_token=os.urandom(32))
        enrolled = Enrolled(victims.fresh, [os.urandom(32) for _ in range(count)])
        self._gallery = protector.trial_gallery(enrolled)
        self._real = unit_length(np.stack([mean_features(self._layout, own) for own in victims.enrolled]))
        if threshold is None and count >= FEWEST_PEOPLE:
            scores = protector.calibration_gallery(enrolled).score(
                np.stack([own[0] for own in victims.enrolled])
            )
            threshold = Calibration.of(scores[~np.eye(count, dtype=bool)], count, "victims").level(far)
        self._threshold = math.inf if threshold is None else threshold
        real = self._gallery.score(vectors_of(self._layout, self._real)).diagonal()
        self._genuine = float(np.mean(real >= self._threshold))

    def inversions(self, haul: Haul) -> list[Inversion]:
        """Every attack on one template, and then on several."""
        groups = len(haul.thefts) // SEVERAL

        def averaged(recovery: Recovery) -> Recovery:
            vectors = np.nan_to_num(unit_length(recovery.vectors[: SEVERAL * groups * len(self._real)]))
            total = vectors.reshape(SEVERAL, -1, *vectors.shape[1:]).sum(axis=0)
            total[~total.any(axis=-1)] = np.nan
            return recovery._replace(vectors=total, seconds=recovery.seconds * SEVERAL)

        several = [joined(haul.thefts[n * groups : (n + 1) * groups]) for n in range(SEVERAL)]
        joint = [*map(averaged, haul.recoveries), *haul.guessed.joint_inversions(several)]
        return [self._tried(one, 1) for one in haul.recoveries] + [self._tried(one, SEVERAL) for one in joint]

    def _tried(self, recovery: Recovery, templates: int) -> Inversion:
        scores, count = self._gallery.score(recovery.vectors), len(self._real)
        own = (np.arange(len(scores)) % count)[:, None] == np.arange(count)
        features = unit_length(features_of(self._layout, recovery.vectors)).reshape(-1, *self._real.shape)
        cosines = np.nan_to_num(np.sum(features * self._real, axis=-1))[:, ~np.isnan(self._real[..., 0])]
        likeness = float(cosines.mean())
        return Inversion(
            recovery.attack,
            templates,
            recovery.seconds,
            likeness,
            scores[own],
            scores[~own],
            self._threshold,
            self._genuine,
        )


def irreversibility(
    head: tuple[str, str, str], inversions: Sequence[Inversion], far: float, advice: str
) -> Finding:
    """By the most successful of these attacks."""
    if not inversions:
        return not_measured(head, "no attack", NO_ATTACK)
    best = max(inversions, key=lambda one: one.accepted)
    good = all(one.accepted <= SLACK * max(one.chance, far, 1 / len(one.as_subject)) for one in inversions)
    if good and best.genuine < 1 / 2:
        why = (
            f"Another system accepts only {percent(best.genuine)} of even the real features, so a failed "
            "attack says nothing. It needs more subjects, or features that tell them apart."
        )
        return not_measured(head, "no baseline", why)
    explanation = (
        f"The best attack was {best.attack}. Its {len(best.as_subject):,} results were presented to another "
        "system, which had enrolled the same people from other samples. It accepts "
        f"{percent(best.genuine)} of the real features, and {percent(best.chance)} of the results as "
        "somebody else."
    )
    advice = "That is no more than chance gives." if good else advice
    return Finding(
        *head, best.accepted, percent(best.accepted), verdict(good), explanation, advice, (), inversions
    )


def cost(head: tuple[str, str, str], inversions: Sequence[Inversion], samples: int) -> Finding:
    """That of the cheapest of these attacks, for a thief who has so many `samples` of other people."""
    if not (working := [one for one in inversions if math.isfinite(one.seconds)]):
        return not_measured(head, "no attack", NO_ATTACK)
    best = min(working, key=lambda one: one.seconds)
    failed = dict.fromkeys(one.attack for one in inversions if math.isinf(one.seconds))
    explanation = (
        f"The cheapest attack that worked was {best.attack}, and this is one core's time on this machine. "
        f"The thief had {samples:,} samples of other people. With more, or with more alike ones, it may cost "
        "far less."
    )
    figure = f"at most {duration(best.seconds)}"
    if failed:
        figure += f", and probably less, for {samples:,} samples were too few for {' or '.join(failed)}"
    advice = (
        f"It only delays such a thief, who may have many cores. Give the audit many {option('strangers')}."
    )
    return Finding(*head, best.seconds, figure, "attention", explanation, advice)
