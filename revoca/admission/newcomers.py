"""Compares a newcomer with those who are enrolled: to refuse a duplicate, and to learn the site's scores."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from revoca.runs.search import Search
from revoca_core.errors import RefusedError, some_of
from revoca_core.metrics.site_thresholds import SiteScores
from revoca_core.metrics.thresholds import SEARCH_RATE, Calibration
from revoca_core.wording import option

DUPLICATE = "duplicate"

_MOST_SEARCHES = 32  # of more pictures, an even share stands for all
_MOST_LEARNT_FROM = 128  # subjects, so that an enrolment takes no longer in a large vault


def refuse_duplicate(search: Search, subject: str, vectors: np.ndarray, threshold: float) -> None:
    """Refuses pictures whose better half match somebody on average. A second name outlives a revocation.

    If one of many were enough, each would be a search of its own, with its own chance of a false alarm.
    """
    others, scores = search.nearest(_some(vectors), without=subject)
    best = np.sort(scores, axis=0)[-max(len(scores) // 2, 1) :].mean(axis=0)
    if found := sorted(np.flatnonzero(best >= threshold), key=lambda index: -best[index]):
        several = "first look for a mark on the camera that they share, then " * (len(found) > 1)
        raise RefusedError(
            f"these pictures match {some_of([repr(others[index]) for index in found], 5)}, enrolled "
            f"already; {several}re-issue that template with {option('replace', True)}, or add "
            f"{option('allow_duplicate', True)} if a second name is meant or this is somebody else",
            DUPLICATE,
        )


def with_newcomer(
    site: SiteScores,
    search: Search,
    vectors: np.ndarray,
    trained_on: Collection[str],
    in_force: Calibration | None,
) -> SiteScores:
    """Adds the scores of somebody who has passed `refuse_duplicate`, and is not yet in the roster.

    Those whom the network was `trained_on` lie unusually far from everybody, and are left out.
    """
    _, scores = search.scores(_some(vectors), search.roster.drawn(_MOST_LEARNT_FROM, trained_on))
    search_rate = in_force.search_rate if in_force else SEARCH_RATE
    return site.added(scores, search_rate / max(len(search.roster), 1))


def _some(vectors: np.ndarray) -> np.ndarray:
    return vectors[:: 1 + (len(vectors) - 1) // _MOST_SEARCHES]
