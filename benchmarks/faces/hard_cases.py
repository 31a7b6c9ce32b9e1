"""Strangers who share a flaw with the enrolment, mixtures, and duplicates."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from support.harness import table

import revoca
from faces.flaws import SHOWN, UNSHOWN, UNTRIED
from faces.photos import SHOTS, Photos, flat, owners_in
from revoca.admission.checks import refuse_mixed
from revoca.admission.guard import Guard
from revoca.api.run import opened
from revoca.runs.records import site_thresholds_in
from revoca_core.data.samples import Samples
from revoca_core.metrics.site_thresholds import SiteScores


def flaws(photos: Photos) -> None:
    """At the floor, which is the lowest threshold that a default run can have."""
    with (
        tempfile.TemporaryDirectory() as folder,
        opened(revoca.init(Path(folder, "run"))).reading() as contents,
    ):
        guard, thresholds = Guard.read(contents), site_thresholds_in(contents)
    floor = thresholds.at_site(SiteScores(people=10**9))
    pipeline, owners = photos.pipeline, owners_in(photos.triples)
    clean = photos.vectors("None", photos.triples, np.asarray)

    def passes(own: np.ndarray) -> bool:
        if np.isnan(own).any() or guard.gate.objections(
            Samples(own, np.ones((SHOTS, 1), bool)), np.zeros(SHOTS), own
        ):
            return False
        try:
            refuse_mixed(pipeline, own, [b""] * SHOTS, partial(guard.levels.for_agreement, floor))
        except revoca.RefusedError:
            return False
        return True

    def accepted(vectors: np.ndarray, enrolled: np.ndarray, probes: np.ndarray) -> np.ndarray:
        tokens = pipeline.trial_tokens(len(enrolled))
        templates = [
            pipeline.protector.enrol(vectors[owners == o], t) for o, t in zip(enrolled, tokens, strict=True)
        ]
        scores = pipeline.protector.gallery(templates, tokens).score(probes)
        return (scores >= floor.for_claims())[owners[:, None] != enrolled]

    def rows() -> Iterator[list[str]]:
        everybody, pooled = np.arange(len(photos.triples)), []
        for name, flaw in {"None": np.asarray, **SHOWN, **UNSHOWN, **UNTRIED}.items():
            vectors = photos.vectors(name, photos.triples, flaw)
            enrolled = np.flatnonzero([passes(vectors[owners == owner]) for owner in everybody])
            pooled.append(checked := accepted(vectors, enrolled, vectors))
            unchecked, harmless = (accepted(own, everybody, vectors).mean() for own in (vectors, clean))
            shown = (
                f"{checked.mean():.4%}, {checked.sum()} of {checked.size:,}"
                if checked.size
                else "no template"
            )
            yield [
                name + " *" * (name in UNSHOWN) + " **" * (name in UNTRIED),
                f"{len(enrolled) / len(everybody):.0%}",
                f"{checked.sum() / len(owners) / (len(everybody) - 1):.4%}",
                shown,
                f"{unchecked:.4%}",
                f"{harmless:.4%}",
            ]
        yield ["All flaws", "", "", f"{np.concatenate(pooled[1:]).mean():.4%}", "", ""]

    table(
        [
            "Flaw (* unknown to the gate, ** and to its settings)",
            "Enrolments let in",
            "Strangers accepted",
            "By the templates let in",
            "With no checks",
            "By clean templates",
        ],
        rows(),
    )


def mixtures_and_duplicates(photos: Photos) -> None:
    people = [own for own in photos.lfw.values() if len(own) >= 2 * SHOTS]
    others = flat({name: own for name, own in photos.lfw.items() if len(own) == 1})

    def reason(run: revoca.Run, name: str, pictures: list[Path]) -> str | None:
        try:
            run.enroll(name, pictures)
        except revoca.RefusedError as refusal:
            return refusal.reason
        return None

    with tempfile.TemporaryDirectory() as folder:
        run, mixed = revoca.init(Path(folder, "run")), []
        for own, other in zip(photos.triples.values(), others, strict=False):
            mixed.append(reason(run, "mixed", [*own[:2], other]))
            run.revoke(everybody=True)
        enrolled = [own for number, own in enumerate(people) if not reason(run, str(number), own[:SHOTS])]
        again = [
            reason(run, f"again {number}", own[SHOTS : 2 * SHOTS]) for number, own in enumerate(enrolled)
        ]
    tries = {
        "Two photos of one person and one of another": mixed,
        "An enrolled person, with other photos": again,
    }
    table(
        ["Enrolment", "Refused"],
        ([name, f"{np.mean([bool(r) for r in each]):.1%} of {len(each)}"] for name, each in tries.items()),
    )
