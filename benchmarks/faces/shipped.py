"""Writes the quality gate, the population and the thresholds that ship, from the tuning half of LFW.

All are statistics over hundreds of people. No photo or vector of any one of them is kept.
"""

from __future__ import annotations

import dataclasses
import json
import math

import numpy as np
from support.harness import ROOT

from faces.flaws import BY_ADVICE
from faces.photos import SHOTS, Photos, owners_in
from revoca.pipeline.pipeline import by_owner
from revoca_core.faces.gate import FaceGate
from revoca_core.faces.scheme import SCHEME
from revoca_core.metrics.thresholds import Calibration
from revoca_core.protectors.population import Population
from revoca_core.protectors.units import unit_length
from revoca_core.storage.arrays import dump_arrays

AXES = 24  # of a flaw's variance
REFUSED_TEMPLATES, REFUSED_PICTURES = 0.01, 0.001  # of clean ones
# The cosines that a claim needs. The floor keeps out strangers with the flaws that the gate lets pass.
FLOOR, AT_FIRST = 0.51, 0.515
SAME_PERSON = 0.7  # LFW has a few people under two names, and a few photos under the wrong one
OTHER_PERSON = 0.15
HONEST_DISAGREE = (0.006, 0.003)  # see `ScoreLevels`


def write(photos: Photos) -> None:
    photos = dataclasses.replace(photos, tuning=True)
    vectors, owners = photos.vectors("LFW", photos.lfw), owners_in(photos.lfw)
    found = ~np.isnan(vectors[:, 0, 0])
    vectors, owners = vectors[found], owners[found]
    triples = {owner: own[:SHOTS] for owner, own in enumerate(by_owner(vectors, owners)) if len(own) >= SHOTS}
    triples = {owner: own for owner, own in triples.items() if _cosines(own, own).min() > OTHER_PERSON}
    home = ROOT / "revoca_core/faces"
    (home / "sface_gate.npz").write_bytes(_gate(photos, vectors[:, 0], list(triples.values())).dump())
    population = Population.fit(vectors, len(np.unique(owners)))._asdict()
    (home / "sface_population.npz").write_bytes(
        dump_arrays({k: np.float32(v) for k, v in population.items()})
    )
    (home / "sface_thresholds.json").write_text(
        json.dumps(_thresholds(photos, vectors, owners, triples)) + "\n"
    )


def _gate(photos: Photos, clean: np.ndarray, triples: list[np.ndarray]) -> FaceGate:
    rows, usual = [], np.cov(unit_length(clean).T)
    for advice, flaws in BY_ADVICE.items():
        for name, flaw in flaws.items():
            vectors = unit_length(photos.vectors(name, photos.triples, flaw)[:, 0])
            vectors = vectors[~np.isnan(vectors[:, 0])]
            variances, axes = np.linalg.eigh((np.cov(vectors.T) + usual) / 2)  # few people show each flaw
            residual = variances[:-AXES].mean()
            spread = (axes[:, -AXES:] * np.sqrt(variances[-AXES:] - residual)).T
            rows.append((advice, vectors.mean(axis=0), np.float16(spread), residual))
    gate = FaceGate(*map(np.array, zip(*rows, strict=True)), unit_length(clean).mean(axis=0), np.zeros(2))
    limits = [
        np.quantile([gate.risk(own[:, 0]) for own in triples], 1 - REFUSED_TEMPLATES),
        np.quantile([gate.risk(one[None]) for one in clean], 1 - REFUSED_PICTURES),
    ]
    return dataclasses.replace(gate, limits=np.array(limits))


def _thresholds(
    photos: Photos, vectors: np.ndarray, owners: np.ndarray, triples: dict[int, np.ndarray]
) -> dict:
    protector, tokens = photos.pipeline.protector, photos.pipeline.trial_tokens(len(triples))
    templates = [protector.enrol(own, token) for own, token in zip(triples.values(), tokens, strict=True)]
    scores = protector.gallery(templates, tokens).score(vectors)
    cosines = _cosines(vectors, np.stack([own.mean(axis=0) for own in triples.values()]))
    impostor = scores[(owners[:, None] != list(triples)) & (cosines < SAME_PERSON)]
    found = Calibration.of(impostor, len(np.unique(owners)), "people in LFW")
    found = dataclasses.replace(found, levels=np.round(found.levels, 5).tolist(), far=SCHEME.far)
    pairs = np.concatenate([_cosines(own, own)[np.triu_indices(SHOTS, 1)] for own in triples.values()])
    return {
        "calibration": found.as_json(),
        "margins": {
            "lasting": _score(FLOOR) - found.for_claims(),
            "at_first": _score(AT_FIRST) - found.for_claims(),
        },
        "levels": {
            "honest": [_score(cosine) for cosine in np.quantile(pairs, HONEST_DISAGREE)],
            "unrelated": found.level(0.008),
            "duplicate": _score(AT_FIRST),
        },
    }


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return unit_length(first[:, 0]) @ unit_length(second[:, 0]).T


def _score(cosine: float) -> float:
    """What BioHash gives on average, when the angle over π is the share of the bits that differ."""
    return round(1 - math.sqrt(math.acos(cosine) / (2 * math.pi)), 5)
