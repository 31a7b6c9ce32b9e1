"""Issues the same subjects' templates again and again, and hands them to a thief."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from revoca.evaluation.encoding import vectors_of_samples
from revoca.evaluation.trial import Trial
from revoca.pipeline.strangers import Strangers
from revoca_core.protectors.measuring import Recovery, Theft
from revoca_core.protectors.protector import Protector

_MOST_VICTIMS = 100
_TEMPLATES = 800  # of a haul, if that makes from 8 to 48 issues
_MOST_OTHERS = 20_000  # samples
_MOST_FRESH = 6


@dataclass(frozen=True)
class Victims:
    """Each subject's `enrolled` vectors, and `fresh` ones from other samples where there are any.

    `other_people` are the vectors of everybody else, which the thief has too.
    """

    enrolled: list[np.ndarray]
    fresh: list[np.ndarray]
    other_people: np.ndarray

    @classmethod
    def of(cls, found: Trial, unseen: Strangers | None) -> Victims:
        everybody = found.enrolled.vectors
        if not everybody[0].size:  # the network has learnt the codes
            return cls(list(everybody[:_MOST_VICTIMS]), [], everybody[0])
        usable = [place for place, own in enumerate(everybody) if not np.isnan(own).all()]
        count = min(_MOST_VICTIMS, len(usable) if unseen else max(len(usable) // 2, 2))
        probed = set(found.owners.tolist())
        chosen = sorted(usable, key=lambda place: place not in probed)[:count]

        def fresh(place: int) -> np.ndarray:
            probes = list(itertools.compress(found.probes, found.owners == place))[:_MOST_FRESH]
            vectors = vectors_of_samples(found.pipeline, probes) if probes else everybody[place]
            return everybody[place] if np.isnan(vectors).all() else vectors

        others = [everybody[0][:0], *(everybody[place] for place in sorted({*usable} - {*chosen}))]
        others += [found.pipeline.vectors(chunk) for chunk in unseen.samples.chunks()] if unseen else []
        return cls(
            [everybody[p] for p in chosen], list(map(fresh, chosen)), np.concatenate(others)[:_MOST_OTHERS]
        )


@dataclass(frozen=True)
class Haul:
    """A theft for each issue, in which all subjects share a token, so that few keys need to be made.

    `known` is the run's protector as the thief knows it, and `guessed` that of the templates.
    """

    known: Protector
    guessed: Protector
    thefts: list[Theft]

    @classmethod
    def of(
        cls, protector: Protector, victims: Victims, *, key: bool, held: bool = False, systems: bool = False
    ) -> Haul:
        """The thief may have the `key`. Tokens may be `held`, and each issue be of other `systems`."""
        guess, thefts, count = os.urandom(32), [], len(victims.enrolled)
        for _ in range(np.clip(_TEMPLATES // count, 8, 48)):
            token, issuer = os.urandom(32), protector.for_trials()
            issuer = replace(issuer, run_token=os.urandom(32)) if systems else issuer
            issuer = issuer.held_by(token) if held else issuer
            templates = [issuer.enrol(own, token) for own in victims.enrolled]
            tokens = [token if key and not held else guess] * count
            thefts.append(Theft(templates, tokens, victims.other_people, victims.enrolled))
        known = protector if key else replace(protector, run_token=guess)
        return cls(known, known.held_by(guess) if held else known, thefts)

    @property
    def whole(self) -> Theft:
        return joined(self.thefts)

    @cached_property
    def recoveries(self) -> list[Recovery]:
        """From each template of the `whole` alone."""
        return self.guessed.inversions(self.whole)


def joined(thefts: Sequence[Theft]) -> Theft:
    """Several issues as one theft, issue by issue."""
    return Theft(
        [template for theft in thefts for template in theft.templates],
        [token for theft in thefts for token in theft.tokens],
        thefts[0].other_people,
        [own for theft in thefts for own in theft.enrolled],
    )
