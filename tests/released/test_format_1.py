"""Runs that release 159e58e made go on working. `make_format_1.py` says how they were made."""

import json
from pathlib import Path

import numpy as np
import pytest

import revoca

RECORDED = json.loads(Path(__file__).with_name("format-1.json").read_text())
PICTURES = {"dse": "faces", "fast": "knuckles", "paper": "knuckles", "hand": "hands"}


def assert_recorded_scores(run, name):
    recorded = RECORDED[name]
    probes = [run.path.parent / probe for probe in recorded["probes"]]
    for subject, scores in recorded["scores"].items():
        # Another processor rounds differently, which can flip a bit of a hash.
        assert [d.score for d in run.verify_each(subject, probes)] == pytest.approx(scores, abs=0.012)


@pytest.mark.parametrize("name", PICTURES)
def test_a_released_run_gives_its_recorded_scores(name, pinned):
    run, recorded = revoca.load(pinned / name), RECORDED[name]
    assert run.subjects() == recorded["subjects"]
    assert run.verify(run.subjects()[0], pinned / recorded["probes"][0]).threshold == recorded["threshold"]
    assert_recorded_scores(run, name)


@pytest.mark.parametrize("name", ["detector", "hand"])
def test_a_released_detector_finds_its_recorded_boxes(name, pinned):
    recorded = RECORDED["detector"]
    found = revoca.load(pinned / name).detect(pinned / recorded["photo"])
    nearest = np.abs(np.array(recorded["boxes"])[:, None] - found.boxes).max(axis=-1).argmin(axis=1)
    assert len(found) == 12 and [found.labels[index] for index in nearest] == recorded["labels"]
    np.testing.assert_allclose(found.boxes[nearest], recorded["boxes"], atol=0.5)
