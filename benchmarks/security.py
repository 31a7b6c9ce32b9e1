"""What the default thresholds let through, and what the audit finds. Every run has default settings.

DATA holds pie32, orl, polyu_fkp, polyu_hands, and any further folders of images, which stand for
pictures of something else. Decisions are made by `verify` and `identify`, as an engineer would get them.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from dse import pie_twenty, validation_photos
from fdfnet import half_run, people
from PIL import Image
from support.harness import flags, subset, table, trained

import revoca
from revoca.api.run import opened
from revoca.evaluation.trial import trial
from revoca_core.data.datasets import Sample, scan
from revoca_core.images.reading import read_image, resize


def accepted(run: revoca.Run, samples: Sequence[Sample]) -> tuple[list[str], np.ndarray]:
    """Whether `verify` accepts each sample as each subject. A sample is encoded once for all its claims."""
    with opened(run).reading() as contents:
        pipeline, rows = opened(run).pipeline(contents), contents.rows()
    subjects, gallery = [row.subject for row in rows], opened(run).gallery(pipeline, rows)
    scores = pipeline.scores(pipeline.read([s.files for s in samples]), gallery)
    decision = run.verify(subjects[0], samples[0].files)
    assert abs(decision.score - scores[0, 0]) < 1e-6
    return subjects, scores >= decision.threshold


def row(label: str, run: revoca.Run, genuine: Sequence[Sample], strangers: Sequence[Sample]) -> list[str]:
    enrolled = set(run.subjects())
    genuine = [sample for sample in genuine if sample.subject in enrolled]
    subjects, own = accepted(run, genuine)
    let_in = own[np.arange(len(genuine)), [subjects.index(sample.subject) for sample in genuine]]
    try:
        named = f"{np.mean([bool(d) for d in run.identify_each([s.files for s in strangers])]):.2%}"
    except revoca.RevocaError:
        named = "refuses"
    seconds = json.loads((run.path / "history.json").read_text())["seconds"]
    claims = accepted(run, strangers)[1]
    rates = [f"{let_in.mean():.1%}", f"{claims.mean():.3%} of {claims.size:,}", named]
    return [label, *rates, f"{seconds['calibration'] / seconds['training']:.2f}"]


def faces(data: Path, work: Path) -> Iterator[list[str]]:
    known, others = pie_twenty(data, work)
    trained(work / "pie-door", "dse", "--data", known)
    run = revoca.load(work / "pie-door")
    tuned_on = validation_photos(data)
    genuine, strangers = (
        [s for s in some if s.key not in tuned_on]
        for some in (trial(opened(run)).probes, scan(others).samples)
    )
    yield row("DSE, 20 of pie32", run, genuine, strangers)


def teams(data: Path, work: Path) -> Iterator[list[str]]:
    groups = [list(group) for _, group in itertools.groupby(scan(data / "orl").samples, lambda s: s.subject)]
    visitors = [sample for group in groups[30:] for sample in group]
    volunteers = subset(work / "orl-26", (sample for group in groups[4:30] for sample in group))
    for size, options in ((30, ()), (4, ("--strangers", volunteers))):
        team = subset(work / f"orl-{size}", (sample for group in groups[:size] for sample in group[:5]))
        trained(work / f"orl-door-{size}", "dse", "--data", team, "--shots", "all", *options)
        later = [sample for group in groups[:size] for sample in group[5:]]
        label = f"DSE, {size} of orl" + ", with --strangers" * bool(options)
        yield row(label, revoca.load(work / f"orl-door-{size}"), later, visitors)


def knuckles(data: Path, work: Path) -> Iterator[list[str]]:
    shutil.rmtree(work / "fkp-door", ignore_errors=True)
    run, probes = revoca.load(shutil.copytree(half_run(data, work)[0], work / "fkp-door")), []
    for subject, group in itertools.groupby(scan(people(data, work, 0.5, 0.75)).samples, lambda s: s.subject):
        samples = list(group)
        with contextlib.suppress(revoca.RefusedError):  # enrolment.py counts these
            run.enroll(subject, [sample.files for sample in samples[:6]])
            probes += samples[6:]
    yield row("FDFNet, enrolled after training", run, probes, scan(people(data, work, 0.75, 1)).samples)


def other_things(run: revoca.Run, data: Path, sets: Sequence[str]) -> str:
    """How many pictures of something else are accepted as anybody at all."""
    rng = np.random.default_rng(0)
    pictures = [np.full((64, 64), level, np.uint8) for level in range(0, 256, 15)]
    sides = rng.choice([4, 8, 16, 32, 64, 256], 200)
    pictures += [resize(Image.fromarray(rng.integers(0, 256, (n, n), np.uint8)), (256, 256)) for n in sides]
    for name in sets:
        files = sorted(path for path in (data / name).rglob("*") if path.suffix in (".jpg", ".pgm"))
        pictures += [np.asarray(read_image(path)) for path in files[:: max(len(files) // 100, 1)]]
    samples = [Sample("", "", {"image": picture}) for picture in pictures]
    return f"{accepted(run, samples)[1].any(axis=1).sum()} of {len(samples)}"


def audits(data: Path, work: Path) -> Iterator[list[str]]:
    things = ["polyu_hands", "nail_boxes", "image_formats"]
    for name, strangers, kind in (
        ("pie-door", pie_twenty(data, work)[1], "polyu_fkp"),
        ("fkp-door", people(data, work, 0.75, 1), "orl"),
    ):
        run = revoca.load(work / name)
        shown = {finding.key: finding.figure for finding in run.audit(strangers).findings}
        keys = ("false_accepts", "revoked_matches", "leak")
        yield [name, *(shown[key] for key in keys), other_things(run, data, [kind, *things])]


def main() -> None:
    parser = flags(__doc__)
    parts = {"faces": faces, "teams": teams, "knuckles": knuckles}
    parser.add_argument("--only", nargs="+", choices=[*parts, "audits"], default=[*parts, "audits"])
    given = parser.parse_args()
    data, work = given.data.absolute(), given.work.absolute()
    header = [
        "Run",
        "Genuine accepted",
        "Strangers' claims accepted",
        "Strangers named",
        "Calibration / training",
    ]
    table(header, (line for name in given.only if name in parts for line in parts[name](data, work)))
    if "audits" in given.only:
        header = [
            "Run",
            "False accepts",
            "Revoked matches",
            "Leak",
            "Other things",
        ]
        table(header, audits(data, work))


if __name__ == "__main__":
    main()
