"""Makes format-1.tar.xz and format-1.json: tiny runs on synthetic subjects, and the scores that they give.

It needs the code of release 159e58e, and its results are never made again by later code:

    PYTHONPATH=CHECKOUT_OF_159e58e python tests/released/make_format_1.py

The archive holds the runs, the pictures that they were trained on, and a key that guards nothing else.
"""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

from PIL import Image

import revoca
from revoca.demo import QUICK
from revoca.synthetic.hands import draw_hand
from revoca.synthetic.sets import write_labelled_hands, write_subjects
from revoca_core.folder import FORMAT
from revoca_core.quiet import start_tensorflow

HERE = Path(__file__).resolve().parent
SHORT = {"min_epoch": 0, "batch_size": 64}
LAST = {"faces": "12.png", "knuckles": "10.png", "hands": "4.jpg"}
DSE = {"size": (32, 32), "crop": 28, "filters": (8, 16), "units": (64, 128), "noise": 0.3, "bits": 128}
FAST = {"size": (24, 48), "filters": (12, 32, 48), "units": (64,), "bits": 512, "warp": 1, "noise": 0.2}
PAPER = {"size": (24, 48), "filters": (8, 16), "units": (64, 48), "dropout": 0.1, "learning_rate": 0.003}
UNFINISHED = {**FAST, **SHORT, "filters": (4, 8, 8), "units": (16,), "epochs": 0.1, "calibrate": False}


def small_pictures(folder, kind, subjects, samples, size):
    for path in write_subjects(folder, kind, subjects, samples).glob("*/*.png"):
        Image.open(path).resize(size, Image.Resampling.BILINEAR).save(path, optimize=True)
    return folder


def hand_photos(folder, subjects, samples):
    for subject in subjects:
        (home := Path(folder, f"hand-{subject}")).mkdir(parents=True)
        for sample in range(1, samples + 1):
            Image.fromarray(draw_hand(subject, sample)[0]).save(home / f"{sample}.jpg", optimize=True)
    return folder


def train_all():
    faces = small_pictures("pinned/faces", "face", range(15), 12, (32, 32))
    knuckles = small_pictures("pinned/knuckles", "knuckle", range(30), 10, (48, 24))
    hands = hand_photos("pinned/hands", range(4), 4)
    revoca.train("dse", faces, "pinned/dse", shots=10, epochs=4, learning_rate=0.02, **DSE, **SHORT)
    revoca.train("fdfnet", knuckles, "pinned/fast", shots=8, epochs=4, **FAST, **SHORT)
    others = small_pictures("other-knuckles", "knuckle", range(500, 525), 8, (48, 24))
    paper = {"recipe": "paper", "strangers": others, "shots": 8, "epochs": 18}
    revoca.train("fdfnet", knuckles, "pinned/paper", **paper, **PAPER, **SHORT)
    revoca.train("roi", write_labelled_hands("boxes", 40, 2), "pinned/detector", **QUICK["roi"])
    hand = {"detector": "pinned/detector", "strangers": hand_photos("other-hands", range(500, 514), 6)}
    revoca.train("fdfnet", hands, "pinned/hand", shots=3, epochs=4, **hand, **FAST, **SHORT)
    with (
        mock.patch("revoca.installing.history_of", side_effect=KeyboardInterrupt),
        suppress(KeyboardInterrupt),
    ):
        revoca.train("fdfnet", knuckles, "pinned/unfinished", **UNFINISHED)


def decisions(name, pictures):
    run = revoca.load(f"pinned/{name}")
    subjects = run.subjects()
    probes = [f"{pictures}/{subject}/{LAST[pictures]}" for subject in subjects[:4]]
    claims = {s: run.verify_each(s, [f"pinned/{probe}" for probe in probes]) for s in subjects[:4]}
    return {
        "subjects": subjects,
        "threshold": claims[subjects[0]][0].threshold,
        "probes": probes,
        "scores": {subject: [round(d.score, 5) for d in found] for subject, found in claims.items()},
    }


def main():
    assert FORMAT == 1, "this needs the code of 159e58e"
    os.environ["REVOCA_KEY_FILE"] = "pinned/test-only.key"
    start_tensorflow()
    # A run remembers where its pictures lie. Relative paths let a test unpack them anywhere.
    with mock.patch.object(Path, "absolute", lambda path: path):
        train_all()
    runs = {"dse": "faces", "fast": "knuckles", "paper": "knuckles", "hand": "hands"}
    results = {name: decisions(name, pictures) for name, pictures in runs.items()}
    found = revoca.load("pinned/detector").detect("pinned/hands/hand-0/4.jpg")
    results["detector"] = {"photo": "hands/hand-0/4.jpg", "labels": found.labels}
    results["detector"].update(boxes=found.boxes.round(2).tolist(), scores=found.scores.round(4).tolist())
    results["unfinished"] = {"fields": UNFINISHED}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    (HERE / "format-1.json").write_text(f"{{\n{lines}\n}}\n")
    shutil.make_archive(str(HERE / "format-1"), "xztar", base_dir="pinned")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        main()
