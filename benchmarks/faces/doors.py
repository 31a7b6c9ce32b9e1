"""Doors with default settings: people enrol one after another, and everybody else is a stranger."""

from __future__ import annotations

import itertools
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support.harness import subset, table

import revoca
from faces.photos import SHOTS, People, Photos, flat, owners_in
from revoca.api.run import opened
from revoca.runs.records import calibration_in
from revoca_core.data.datasets import Sample
from revoca_core.data.samples import WHOLE
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.units import unit_length

CHOICES = 20  # of who enrols, and from which photos
ANY_LIGHT = "Yale B, any light"
SIZES = {"LFW": (5, 100), "ORL": (5, 20), "Yale B": (5, 19), ANY_LIGHT: (10,)}
LARGE = 2000
RATES = ["Genuine probes accepted", "Strangers' claims accepted", "Strangers' searches that name somebody"]


def measure(photos: Photos) -> None:
    with tempfile.TemporaryDirectory() as folder:
        quick = {"kibibytes": 8} if photos.protector == "commitment" else {}  # the scores are the same
        empty = revoca.init(Path(folder, "empty"), protector=photos.protector, **quick).path
        sets = {name: people for name, people in photos.sets().items() if name in (photos.door_sets or SIZES)}
        rows = (row for name, people in sets.items() for row in _rows(photos, name, people, empty))
        table(["Data", "Enrolled", "By", "Enrolments refused", *RATES, "Mean threshold"], rows)


def large(photos: Photos) -> None:
    """A folder of thousands is enrolled, each from up to three photos, and every decision is the API's."""
    names = np.random.default_rng(0).permutation(list(photos.lfw)).tolist()
    staff, others = ({name: photos.lfw[name] for name in some} for some in (names[:LARGE], names[LARGE:]))
    with tempfile.TemporaryDirectory() as folder:
        samples = (Sample(name, "", {WHOLE: photo}) for name, own in staff.items() for photo in own)
        run = revoca.train("face", subset(Path(folder, "staff"), samples), Path(folder, "run"))
        enrolled = run.subjects()
        probes = {photo: name for name in enrolled for photo in staff[name][SHOTS:]}
        named = [
            decision.subject == probes[Path(decision.image)] for decision in run.identify_each(probes.keys())
        ]
        wrongly = [bool(decision) for decision in run.identify_each(flat(others))]
    rates = [f"{np.mean(outcomes):.2%} of {len(outcomes):,}" for outcomes in (named, wrongly)]
    table(["Enrolled", "Genuine probes named", RATES[-1]], [[f"{len(enrolled):,} of {LARGE:,}", *rates]])


def _rows(photos: Photos, name: str, people: People, empty: Path) -> Iterator[list[object]]:
    paths, owners, vectors = flat(people), owners_in(people), photos.vectors(name, people)
    if name == ANY_LIGHT:  # so many are too dark to find a face in that few could enrol from three at random
        found = ~np.isnan(vectors[:, 0, 0])
        print(f"A face is found in {found.sum():,} of {len(found):,} photos.", file=sys.stderr)
        paths, owners, vectors = list(itertools.compress(paths, found)), owners[found], vectors[found]
    theirs = _deepface(photos, name, paths) if photos.deepface_python and name != ANY_LIGHT else None
    for size in SIZES[name]:
        refusals, thresholds, counts = Counter[str](), [], {"Revoca": [], "deepface": []}
        for choice in range(CHOICES):
            run = revoca.load(shutil.copytree(empty, empty.with_name("door")))
            enrolled, tried = _enrol(run, paths, owners, size, np.random.default_rng(choice), refusals)
            own = owners[:, None] == list(enrolled)
            own[np.concatenate([*enrolled.values()])] = False
            strangers = ~np.isin(owners, tried)
            scores, threshold, for_search = _scores(run, vectors, paths, enrolled, own)
            counts["Revoca"].append(_count(scores >= threshold, scores >= for_search, own, strangers))
            thresholds.append(threshold)
            if theirs:  # it accepts if any face of the probe matches any face of any enrolment photo
                accepted = np.column_stack([theirs(shots) for shots in enrolled.values()])
                counts["deepface"].append(_count(accepted, accepted, own, strangers))
            shutil.rmtree(run.path)
        refused = f"{refusals.total() / (refusals.total() + size * CHOICES):.1%} {dict(refusals)}"
        yield [name, size, "Revoca", refused, *_rates(counts["Revoca"]), f"{np.mean(thresholds):.4f}"]
        if theirs:
            yield [name, size, "deepface", "", *_rates(counts["deepface"]), ""]


def _enrol(
    run: revoca.Run,
    paths: list[Path],
    owners: np.ndarray,
    size: int,
    rng: np.random.Generator,
    refusals: Counter[str],
) -> tuple[dict[int, np.ndarray], list[int]]:
    """Each subject's enrolment photos, and everybody who has tried. Nobody has a second try."""
    enrolled, tried = {}, []
    for owner in rng.permutation(np.flatnonzero(np.bincount(owners) > SHOTS)).tolist():
        tried.append(owner)
        shots = rng.choice(np.flatnonzero(owners == owner), SHOTS, replace=False)
        try:
            run.enroll(str(owner), [paths[shot] for shot in shots])
            enrolled[owner] = shots
        except revoca.RefusedError as refusal:
            refusals[refusal.reason] += 1
        if len(enrolled) == size:
            return enrolled, tried
    raise SystemExit(f"fewer than {size} could enrol: {refusals}")


def _scores(
    run: revoca.Run, vectors: np.ndarray, paths: list[Path], enrolled: dict[int, np.ndarray], own: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Every photo against every subject, and the two thresholds. Two claims are checked against the API."""
    with opened(run).reading() as contents:
        rows, thresholds = contents.rows(), calibration_in(contents)
        protector, tokens = (
            opened(run).pipeline(contents).protector,
            [opened(run).token(r.nonce) for r in rows],
        )
    scores = protector.trial_gallery(Enrolled([vectors[shots] for shots in enrolled.values()], tokens)).score(
        vectors
    )
    for kind in (own, ~own):
        photo, subject = np.unravel_index(np.argmax(scores * kind * (scores < 0.7)), scores.shape)
        claim = run.verify(rows[subject].subject, paths[photo])
        np.testing.assert_allclose(
            [claim.score, claim.threshold], [scores[photo, subject], thresholds.for_claims()], atol=0.02
        )
    return scores, claim.threshold, thresholds.for_search(len(rows)) if protector.searchable else np.inf


def _count(
    claims: np.ndarray, searches: np.ndarray, own: np.ndarray, strangers: np.ndarray
) -> list[tuple[int, int]]:
    outcomes = claims[own], claims[strangers], searches[strangers].any(axis=1)
    return [(accepted.sum(), accepted.size) for accepted in outcomes]


def _rates(counts: list[list[tuple[int, int]]]) -> list[str]:
    return [
        f"{accepted / total:.{digits}%} of {total:,}"
        for (accepted, total), digits in zip(np.sum(counts, axis=0), (2, 4, 2), strict=True)
    ]


def _deepface(photos: Photos, name: str, paths: list[Path]):
    """From the numbers of a subject's enrolment photos to whether deepface accepts each photo as them."""
    kept = photos.work / f"face-vectors/deepface-{name}-{photos.tuning}.npz"
    if not kept.exists():
        command = [photos.deepface_python, Path(__file__).with_name("with_deepface.py"), "vectors", kept]
        subprocess.run(command, input="\n".join(map(str, paths)), text=True, check=True)
    found = dict(np.load(kept))
    faces = unit_length(found["vectors"])

    def accepts(shots: np.ndarray) -> np.ndarray:
        matches = (faces @ faces[np.isin(found["photos"], shots)].T >= found["least_cosine"]).any(axis=1)
        return np.isin(np.arange(len(paths)), found["photos"][matches])

    return accepts
