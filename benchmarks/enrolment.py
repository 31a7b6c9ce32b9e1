"""What enrolment refuses, and what gets in on the templates that it lets through.

DATA holds polyu_fkp. FDFNet trains on half of its people, and the fingers of the other half enrol from
their first visit and make claims with their second. `plain` is the same run without flawed views in its
training, which is the network of format 1. With `--people validation` both halves come from the first,
and so show the fingers on which the settings were chosen. With `--people untouched` the second half trains,
and the first quarter enrols, whose claims had no say in any check.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence

import numpy as np
from fdfnet import people
from support.harness import flags, table, trained
from support.photo_flaws import KNOWN, UNSHOWN, UNTRIED

import revoca
from revoca.api.run import opened
from revoca.runs.records import calibration_in
from revoca_core.data.datasets import scan
from revoca_core.images.reading import read_image

VISIT = 6
PEOPLE = {  # the run's name, the share of the people who train, and the share who enrol
    "half": ("fkp-half", (0, 0.5), (0.5, 1)),
    "validation": ("fkp-quarter", (0, 0.25), (0.25, 0.5)),
    "untouched": ("fkp-second-half", (0.5, 1), (0, 0.25)),
}
Photos = Sequence[Sequence[np.ndarray]]  # by finger


def refusal(run: revoca.Run, name: str, photos: Sequence[np.ndarray], **options: bool) -> str | None:
    try:
        run.enroll(name, photos, **options)
    except revoca.RefusedError as error:
        return error.reason
    return None


def claims(run: revoca.Run, probes: Photos, unchecked: Photos | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Whether `verify` accepts each genuine claim, and each impostor's, on the fingers named "0", "1", ...

    With `unchecked`, the templates are made from those photos with no check but the texture test.
    """
    with opened(run).reading() as contents:
        pipeline = opened(run).pipeline(contents)
        gallery = opened(run).gallery(pipeline, contents.rows())
        threshold = calibration_in(contents).for_claims()
    fingers = np.array([int(n) if n.isdecimal() else -1 for n in run.subjects()])
    if unchecked is not None:
        read = [pipeline.read(photos) for photos in unchecked]
        fingers = np.flatnonzero([pipeline.familiar(samples).all() for samples in read])
        tokens = [opened(run).token(b"%d" % finger) for finger in fingers]
        templates = [
            pipeline.protector.enrol(pipeline.vectors(read[f]), t)
            for f, t in zip(fingers, tokens, strict=True)
        ]
        gallery = pipeline.protector.gallery(templates, tokens)
    samples = pipeline.read(photo for photos in probes for photo in photos)
    accepted = pipeline.scores(samples, gallery)[:, fingers >= 0] >= threshold
    own = np.repeat(np.arange(len(probes)), VISIT)[:, None] == fingers[fingers >= 0]
    return accepted[own], accepted[~own]


def rate(outcomes: Sequence[bool] | np.ndarray) -> str:
    return f"{np.mean(outcomes):.2%} of {len(outcomes):,}" if len(outcomes) else "none"


def honest_and_not(run: revoca.Run, first: Photos, second: Photos) -> Iterator[list[str]]:
    """The fingers join the trained subjects one after another, with default settings."""
    reasons = [refusal(run, str(finger), photos) for finger, photos in enumerate(first)]
    yield ["Clean enrolments that pass the gate", rate([reason != "poor_quality" for reason in reasons])]
    for kind in ("mixed", "duplicate"):
        yield [f"Honest enrolments refused as {kind}", rate([reason == kind for reason in reasons])]
    for label, outcomes in (("", claims(run, second)), (", with no check", claims(run, second, first))):
        yield [f"Genuine claims accepted{label}", rate(outcomes[0])]
        yield [f"Impostors' claims accepted{label}", rate(outcomes[1])]

    def tried(sets: Sequence[Sequence[np.ndarray]], expected: str, **options: bool) -> str:
        outcomes = []
        for photos in sets:
            outcomes.append(reason := refusal(run, "another", photos, **options))
            if not reason:
                run.revoke("another")
        return rate([reason == expected for reason in outcomes if reason != "poor_quality"])

    enrolled = [photos for photos, reason in zip(second, reasons, strict=True) if not reason]
    for count in (6, 3, 1):
        sets = [photos[:count] for photos in enrolled]
        yield [f"Duplicates refused, {count} from the second visit", tried(sets, "duplicate")]
    fingers = range(len(first))
    for label, sets in {
        "Half-and-half refused, two people": [[*first[f][:3], *first[f - 41][3:]] for f in fingers],
        "Half-and-half refused, neighbouring fingers": [[*first[f][:3], *first[f - 1][3:]] for f in fingers],
        "One picture in six of another finger, refused": [[*first[f][:5], first[f - 41][5]] for f in fingers],
        "Three from each visit of one finger, refused": [[*first[f][:3], *second[f][:3]] for f in fingers],
    }.items():
        yield [label, tried(sets, "mixed", allow_duplicate=True)]


def flawed(run: revoca.Run, first: Photos, second: Photos, names: Sequence[str]) -> Iterator[list[str]]:
    """Both sides of every claim have the flaw."""
    for name in names:
        flaw = {"None": np.asarray, **KNOWN, **UNSHOWN, **UNTRIED}[name]
        enrolment, probes = (
            [[flaw(photo) for photo in photos] for photos in side] for side in (first, second)
        )
        row = [name, rate(claims(run, probes, enrolment)[1])]
        for count in (VISIT, 1):
            run.revoke(everybody=True)
            for finger, photos in enumerate(enrolment):
                refusal(run, str(finger), photos[:count], allow_duplicate=True)
            row += [str(len(run.subjects())), rate(claims(run, probes)[1])]
        yield row


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--only", nargs="+", choices=["default", "plain"], default=["default", "plain"])
    parser.add_argument("--flaws", nargs="+", metavar="NAME", help="only these rows of the second table")
    parser.add_argument("--people", choices=PEOPLE, default="half")
    given = parser.parse_args()
    data, work = given.data.absolute(), given.work.absolute()
    name, training, enrolling = PEOPLE[given.people]
    photos = [np.asarray(read_image(*s.files.values())) for s in scan(people(data, work, *enrolling)).samples]
    first, second = (
        [photos[n : n + VISIT] for n in range(start, len(photos), 2 * VISIT)] for start in (0, VISIT)
    )
    for kind in given.only:
        source, options = work / name, ()
        if kind == "plain":
            source, options = work / f"{name}-plain", ("--set", "flawed=0")
        trained(source, "fdfnet", "--data", people(data, work, *training), *options)
        shutil.rmtree(work / "fkp-enrolment", ignore_errors=True)
        run = revoca.load(shutil.copytree(source, work / "fkp-enrolment"))
        table([f"{kind}, {len(first)} fingers", "Result"], honest_and_not(run, first, second))
        header = ["Flaw", "Accepted with no gate", "Enrol from 6", "Accepted", "Enrol from 1", "Accepted"]
        names = given.flaws or ["None", *KNOWN, *UNSHOWN, *([] if given.people == "validation" else UNTRIED)]
        table(header, flawed(run, first, second, names))


if __name__ == "__main__":
    main()
