"""One table of all protectors, on the same features. REVOCA_MODELS may name the face models' folder.

DATA holds lfw/photos and polyu_fkp. In LFW the subjects are the people not tuned on who have four photos or
more, and three photos enrol. In PolyU FKP they are the fingers that FDFNet never saw, and the first visit
enrols.
"""

from __future__ import annotations

import dataclasses
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from faces.photos import SHOTS, Photos, owners_in
from fdfnet import half_run, people
from support.harness import flags, table

import revoca
from revoca.api.run import opened
from revoca.evaluation.encoding import vectors_of_samples
from revoca_core.data.datasets import scan
from revoca_core.protectors.protector import Protector
from revoca_core.wording import duration

PROTECTORS = ("biohash", "commitment", "iom", "mlp-hash")
TIMED = 15
HEADER = [
    *("Data", "Protector", "EER", "FRR at FAR 0.01%"),
    *("D_sys: vault", "and key", "and key, token held"),
    *("Attack accepted: vault", "and key", "and 4 templates", "and key, token held"),
    *("Attack's cost", "with 4 templates", "Bytes", "Claim", "with a held token"),
]


def lfw(data: Path, work: Path) -> tuple[dict, dict | None, int]:
    """The subjects, the strangers, and how many samples enrol."""
    photos = Photos(data, work, tuning=False)
    vectors, owners = photos.vectors("LFW", photos.lfw)[:, 0], owners_in(photos.lfw)
    vectors, owners = (array[~np.isnan(vectors[:, 0])] for array in (vectors, owners))
    enough = np.bincount(owners)[owners] > SHOTS
    subjects, strangers = ({"vectors": vectors[kind], "subjects": owners[kind]} for kind in (enough, ~enough))
    return subjects, strangers, SHOTS


def polyu_fkp(data: Path, work: Path) -> tuple[dict, dict | None, int]:
    run, samples = opened(half_run(data, work)[0]), scan(people(data, work, 0.5, 1)).samples
    with run.reading() as contents:
        vectors = vectors_of_samples(run.pipeline(contents), samples)[:, 0]
    return {"vectors": vectors, "subjects": [sample.subject for sample in samples]}, None, 6


def rows(name: str, subjects: dict, strangers: dict | None, shots: int) -> Iterator[list[object]]:
    for protector in PROTECTORS:
        with tempfile.TemporaryDirectory() as folder:
            run = revoca.train(
                "vectors", subjects, Path(folder, "run"), shots=shots, protector=protector, repeatable=True
            )
            (result,) = revoca.evaluate(run, data=subjects, strangers=strangers).results.values()
            audit = run.audit(strangers, data=subjects)
        figures, shown = audit.figures, {finding.key: finding.figure for finding in audit.findings}
        curve = result.conditions["stolen_token"].roc
        yield [
            *(name, protector, f"{curve.eer:.2%}", f"{curve.frr_at(1e-4):.2%}"),
            f"{max(figures['d_sys_keys'], figures['d_sys_reissue']):.2f}",
            *(f"{figures[key]:.2f}" for key in ("d_sys_with_key", "d_sys_held")),
            *(shown[f"accepted_{key}"] for key in ("without_key", "from_one", "from_several", "held")),
            *(duration(figures[f"seconds_from_{key}"]) for key in ("one", "several")),
            *size_and_times(result.trial.pipeline.protector, result.trial.enrolled.vectors[0]),
        ]


def size_and_times(protector: Protector, vectors: np.ndarray) -> list[object]:
    """A claim is the protector's part of one, on a subject whose key is not in memory yet."""
    times = []
    for held in (False, True):
        seconds = []
        for token in (os.urandom(32) for _ in range(TIMED)):
            template = (
                protector.held_by(token).enrol(vectors, token)
                if held
                else dataclasses.replace(protector).enrol(vectors, token)
            )
            begun = time.perf_counter()
            (protector.held_by(token) if held else protector).gallery([template], [token]).score(vectors[:1])
            seconds.append(time.perf_counter() - begun)
        times.append(duration(np.median(seconds)))
    return [f"{len(template):,}", *times]


def main() -> None:
    parser, sets = flags(__doc__), {"lfw": lfw, "polyu_fkp": polyu_fkp}
    parser.add_argument("--only", nargs="+", choices=sets, default=list(sets))
    given = parser.parse_args()
    data, work = given.data.absolute(), given.work.absolute()
    table(HEADER, (row for name in given.only for row in rows(name, *sets[name](data, work))))


if __name__ == "__main__":
    main()
