"""The enrolment checks on faces and on whole hands.

DATA holds pie32 and polyu_hands. DETECTOR is a run of `train.py roi`.
"""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from enrolment import rate, refusal
from PIL import Image
from support.harness import flags, subset, table, trained
from support.photo_flaws import blur, motion, negative, upside_down

import revoca
from revoca.admission.guard import Guard
from revoca.admission.newcomers import refuse_duplicate
from revoca.api.run import opened
from revoca.runs.records import calibration_in
from revoca.runs.search import Search
from revoca_core.data.datasets import Sample, scan
from revoca_core.images.reading import read_image

FACE_FLAWS = {"Blur of 1.5 pixels": blur(1.5), "Motion of 7 pixels": motion(7, 1), "Negative": negative}
FACE_FLAWS |= {"Upside down": upside_down}
HAND_FLAWS = {
    "None": np.asarray,
    "Blur of 2 pixels": blur(2),
    "Blur of 4 pixels": blur(4),
    "Blur of 8 pixels": blur(8),
}
HAND_FLAWS |= {"Motion of 21 pixels": motion(21, 1), "Negative": negative, "Upside down": upside_down}


def by_subject(folder: Path) -> list[list[Sample]]:
    return [
        list(group) for _, group in itertools.groupby(scan(folder).samples, lambda sample: sample.subject)
    ]


def pixels(sample: Sample, mode: str = "L") -> np.ndarray:
    return np.asarray(read_image(*sample.files.values(), mode))


def faces(data: Path, work: Path) -> None:
    """30 people enrol from 10 photos, four with a flaw. 18 set the threshold, and 20 are strangers."""
    rng = np.random.default_rng(0)
    groups = [[group[n] for n in rng.permutation(len(group))] for group in by_subject(data / "pie32")]
    team = subset(work / "pie-flawed", (sample for group in groups[:26] for sample in group[:10]))
    for (name, flaw), group in zip(FACE_FLAWS.items(), groups[26:30], strict=True):
        (team / name).mkdir(exist_ok=True)
        for number, sample in enumerate(group[:10]):
            Image.fromarray(flaw(pixels(sample))).save(team / name / f"{number}.png")
    volunteers = subset(work / "pie-volunteers", (sample for group in groups[30:48] for sample in group[:30]))
    strangers = [[pixels(sample) for sample in group[:50]] for group in groups[48:]]
    runs = []
    for name, options in (
        ("pie-ungated", ("--repeatable",)),
        ("pie-gated", ()),
    ):  # that flag turns the gate off
        trained(work / name, "dse", "--data", team, "--shots", "all", "--strangers", volunteers, *options)
        run = revoca.load(work / name)
        with opened(run).reading() as contents:
            runs.append(
                (opened(run), opened(run).pipeline(contents), contents.rows(), calibration_in(contents))
            )
    _, pipeline, enrolled, calibration = runs[1]
    search = Search.among(opened(run), pipeline, enrolled)
    with opened(run).reading() as contents:
        gate = Guard.read(contents).gate

    def rows() -> Iterator[list[str]]:
        for name, flaw in {"None": np.asarray, **FACE_FLAWS}.items():
            samples = pipeline.read(flaw(photo) for photos in strangers for photo in photos)
            row = [name]
            for one, each, its, thresholds in runs:
                accepted = each.scores(samples, one.gallery(each, its)) >= thresholds.for_claims()
                chosen = [subject == name if name != "None" else subject.isdecimal() for subject, *_ in its]
                row.append(rate(accepted[:, chosen].ravel()) if any(chosen) else "not enrolled")
            yield [*row, rate(~gate.passes(samples, np.arange(len(samples)) // 10))]

    def is_duplicate(photos: list[np.ndarray]) -> bool:
        try:
            vectors = pipeline.vectors(pipeline.read(photos))
            refuse_duplicate(search, "", vectors, calibration.for_search(len(enrolled)))
        except revoca.RefusedError:
            return True
        return False

    table(["DSE, flaw", "Strangers accepted, no gate", "With the gate", "Newcomers' photos refused"], rows())
    members = [[pixels(sample) for sample in group[10:60]] for group in groups[:26]]
    table(
        ["DSE, sets of 10 photos", "Refused as duplicates"],
        (
            [label, rate([is_duplicate(photos[n : n + 10]) for photos in people for n in range(0, 50, 10)])]
            for label, people in (("Of a subject", members), ("Of a stranger", strangers))
        ),
    )


def hands(data: Path, work: Path, detector: Path) -> None:
    """Ten hands train. The other five enrol from five photos, and are too few for a threshold."""
    groups = by_subject(data / "polyu_hands")
    team = subset(work / "hands-10", (sample for group in groups[:10] for sample in group))
    trained(work / "hands-gated", "fdfnet", "--data", team, "--detector", detector)
    shutil.rmtree(work / "hands-enrolment", ignore_errors=True)
    run = revoca.load(shutil.copytree(work / "hands-gated", work / "hands-enrolment"))
    with opened(run).reading() as contents:
        pipeline = opened(run).pipeline(contents)
    photos, owners = [pixels(s, "RGB") for group in groups[10:] for s in group], np.arange(50) // 10

    def rows() -> Iterator[list[str]]:
        for name, flaw in HAND_FLAWS.items():
            spoilt = [flaw(photo) for photo in photos]
            reasons = [refusal(run, "new", photo, replace=True, allow_duplicate=True) for photo in spoilt]
            samples = pipeline.read(spoilt)
            first = np.arange(50) % 10 < 5
            enrols, probes, scores = first & samples.usable, ~first & samples.usable, ["", ""]
            if set(owners[enrols]) == set(owners) and probes.any():
                found = pipeline.scores(
                    samples[probes], pipeline.calibration_gallery(samples[enrols], owners[enrols])
                )
                own = owners[probes, None] == np.arange(5)
                scores = [f"{found[~own].max():.3f}", f"{np.median(found[own]):.3f}"]
            yield [
                name,
                reasons.count(None),
                reasons.count("poor_quality"),
                reasons.count("nothing_found"),
                *scores,
            ]

    header = ["Hands, flaw", "Of 50 photos, enrol", "Poor quality", "Nothing found"]
    table([*header, "Highest impostor score, no gate", "Median genuine score"], rows())


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("detector", type=Path)
    parser.add_argument("--only", nargs="+", choices=["faces", "hands"], default=["faces", "hands"])
    given = parser.parse_args()
    data, work = given.data.absolute(), given.work.absolute()
    if "faces" in given.only:
        faces(data, work)
    if "hands" in given.only:
        hands(data, work, given.detector)


if __name__ == "__main__":
    main()
