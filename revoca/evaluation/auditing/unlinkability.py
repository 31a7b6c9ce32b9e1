"""Can two templates be told to be one person's?"""

from __future__ import annotations

import numpy as np

from revoca.evaluation.auditing.findings import Finding, Linkage, verdict
from revoca.evaluation.auditing.thefts import Haul
from revoca_core.metrics.linkability import Linkability
from revoca_core.protectors.units import features_of, unit_length

_UNLINKABLE = 0.1  # the standards set no mark


def unlinkability(key: str, question: str, where: str, haul: Haul, *, inverting: bool = True) -> Finding:
    """By the protector's best linkage. With `inverting`, the vectors that it recovers are tried too."""
    rows = haul.known.linkages(haul.whole.templates)
    for attack, vectors, _ in haul.recoveries if inverting else ():
        features = np.nan_to_num(unit_length(features_of(haul.known.layout, vectors)))
        rows[f"comparing the vectors from {attack}"] = features.reshape(len(features), -1)
    issues, subjects = len(haul.thefts), len(haul.thefts[0].templates)
    linkages = sorted(
        (_linkage(name, each, issues) for name, each in rows.items()), key=lambda one: -one.curve.d_sys
    )
    value = linkages[0].curve.d_sys
    chance = max(one.chance for one in linkages)
    explanation = (
        f"{subjects} people each got {issues} templates from the very same samples. The best way to link "
        f"them was by {linkages[0].method}. 0 means that pairs from one person look like pairs from two, and "
        f"1 that they can always be told apart. Chance alone gives {chance:.3f}."
    )
    good = value <= _UNLINKABLE
    advice = "None of these ways shows whose they are." if good else "Such a thief could link them."
    title = f"Linkability {where} (unlinkability, D_sys)"
    return Finding(key, question, title, value, f"{value:.3f}", verdict(good), explanation, advice, linkages)


def _linkage(method: str, rows: np.ndarray, issues: int) -> Linkage:
    """A pair's score is the negative squared distance between its rows."""
    rows = rows.astype(np.result_type(rows, np.float32))
    products = rows @ rows.T
    scores = 2 * products - products.diagonal() - products.diagonal()[:, None]
    issue, subject = np.indices((issues, len(rows) // issues))
    pairs = issue.reshape(-1, 1) < issue.ravel()

    def curve(names: np.ndarray) -> Linkability:
        mated = names.reshape(-1, 1) == names.ravel()
        return Linkability.of(scores[pairs & mated], scores[pairs & ~mated])

    return Linkage(method, curve(subject), curve(np.random.default_rng(0).permuted(subject, axis=1)).d_sys)
