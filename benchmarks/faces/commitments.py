"""The commitment at each length: whom it accepts, and what it costs a thief who has the key."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support.harness import table

import revoca
from faces.pairs import LENGTHS
from faces.photos import SHOTS, Photos, owners_in
from revoca.api.run import opened
from revoca.evaluation.auditing.irreversibility import OtherSystem
from revoca.evaluation.auditing.thefts import Haul, Victims
from revoca.pipeline.pipeline import by_owner
from revoca.runs.records import calibration_in
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.protector import Protector
from revoca_core.wording import duration

VICTIMS = 100
CLAIMS = 30


def measure(photos: Photos) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = revoca.init(Path(folder, "run"), protector="commitment")
        attacks = ["Trying faces: opened", "Cost", "Going through the codes", "With a second template"]
        table(["Bits", "Genuine probes accepted", "Impostors' claims accepted", *attacks], _rows(photos, run))
        table(["Thief's photos, from the victims' camera", *attacks], _same_camera(photos, run))
        own = next(own for own in photos.lfw.values() if len(own) > SHOTS + 2)
        run.enroll("ada", own[:SHOTS])
        other = next(iter(photos.lfw.values()))[0]
        table(
            ["Claim", "Median", "Slowest"],
            [["Genuine", *_timed(run, own[SHOTS])], ["Impostor", *_timed(run, other)]],
        )


def _rows(photos: Photos, run: revoca.Run) -> Iterator[list[object]]:
    """Everybody with four photos or more enrols from the first three, and nothing is refused."""
    with opened(run).reading() as contents:
        protector, threshold = opened(run).pipeline(contents).protector, calibration_in(contents).for_claims()
    vectors, owners = photos.vectors("LFW", photos.lfw), owners_in(photos.lfw)
    people, subjects = by_owner(vectors, owners), np.flatnonzero(np.bincount(owners) > SHOTS)
    enrolled = Enrolled([people[s][:SHOTS] for s in subjects], photos.pipeline.trial_tokens(len(subjects)))
    own, probes = (
        owners[:, None] == subjects,
        np.arange(len(owners)) - np.searchsorted(owners, owners) >= SHOTS,
    )
    others = vectors[~np.isin(owners, subjects[:VICTIMS]) & ~np.isnan(vectors[:, 0, 0])]
    victims = Victims(enrolled.vectors[:VICTIMS], [people[s][SHOTS:] for s in subjects[:VICTIMS]], others)
    print(f"{len(subjects)} subjects. The thief has {len(others):,} photos of others.", file=sys.stderr)
    for bits in LENGTHS:
        of_length = protector.for_subject(bits)
        accepted = of_length.trial_gallery(enrolled).score(vectors) >= threshold
        genuine, impostor = accepted[own & probes[:, None]], accepted[~own]
        rates = f"{genuine.mean():.2%} of {genuine.size:,}", f"{impostor.mean():.5%} of {impostor.size:,}"
        yield [bits, *rates, *_attacks(of_length, victims)]


def _same_camera(photos: Photos, run: revoca.Run) -> Iterator[list[object]]:
    """At the default length. Half of a set's people are the victims, and the thief has the other half."""
    with opened(run).reading() as contents:
        protector = opened(run).pipeline(contents).protector
    for name in ("ORL", "Yale B") * (not photos.tuning):
        people = by_owner(photos.vectors(name, photos.sets()[name]), owners_in(photos.sets()[name]))
        own, others = people[::2], np.concatenate(people[1::2])
        victims = Victims([each[:SHOTS] for each in own], [each[SHOTS:] for each in own], others)
        yield [f"{len(others)} of {name}", *_attacks(protector, victims)]


def _attacks(protector: Protector, victims: Victims) -> list[str]:
    faces, codes, *_, second = OtherSystem(protector, victims, 0, 0).inversions(
        Haul.of(protector, victims, key=True)
    )
    return [f"{faces.cosine:.1%}", *(duration(one.seconds) for one in (faces, codes, second))]


def _timed(run: revoca.Run, photo: Path) -> list[str]:
    seconds = []
    for _ in range(CLAIMS):
        begun = time.perf_counter()
        run.verify("ada", photo)
        seconds.append(time.perf_counter() - begun)
    return [f"{value:.3f} s" for value in (np.median(seconds), max(seconds))]
