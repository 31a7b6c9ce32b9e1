"""A run whose parts are none of the papers': no training, no texture test, and a vault in memory."""

import numpy as np
import pytest

import revoca
from revoca.admission.guard import Guard
from revoca.admission.score_levels import ScoreLevels
from revoca.pipeline import parts, schemes
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.open_run import OpenRun
from revoca.runs.records import store_calibration
from revoca.runs.sealed_run import create_run
from revoca_core.data.samples import Layout
from revoca_core.finders.crops import CropFinder
from revoca_core.metrics.thresholds import Calibration
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.quality.gate_fitting import fit_gate
from revoca_core.scheme import Scheme
from revoca_core.storage.parts import dump_parts, load_parts
from tests import stand_ins

SCHEME = Scheme(name="pixels", title="Plain pixels", split="first", shots=lambda samples: 1)


@pytest.fixture(autouse=True)
def plain_parts(monkeypatch):
    monkeypatch.setattr(parts, "PARTS", {**parts.PARTS, **stand_ins.PARTS})
    monkeypatch.setitem(schemes.SCHEMES, "pixels", __name__)


def pipeline_of(shape, run_token=b"run"):
    length = int(np.prod(shape))
    protector = BioHash(layout=Layout(), length=length, run_token=run_token, bits=512)
    return Pipeline(CropFinder(Layout(), shape), stand_ins.PixelEncoder(length), protector)


def picture(subject, sample):
    pattern, noise = (
        np.random.default_rng(seed).normal(size=(24, 24)) for seed in (subject, [subject, sample, 1])
    )
    return np.uint8(np.clip(128 + 30 * pattern + 5 * noise, 0, 255))


def test_the_life_cycle_needs_no_training_no_texture_test_and_no_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_run(vault := stand_ins.MemoryVault(), {"kind": "pixels", "repeatable": False})
    opened = OpenRun(vault)
    pipeline, owners = pipeline_of((24, 24), opened.run_token), np.arange(120) // 3
    others = pipeline.read(picture(100 + owner, number) for number, owner in enumerate(owners))
    impostor = pipeline.scores(others, pipeline.calibration_gallery(others, owners))[
        owners[:, None] != np.arange(40)
    ]
    assert not opened.is_trained()
    with opened.writing(first=True) as contents:
        contents.update({"model": dump_parts(parts.store_pipeline(pipeline))})
        store_calibration(contents, Calibration.of(impostor, 40, "strangers"), None)
        Guard(fit_gate(others, owners, 1), ScoreLevels.of(pipeline, others, owners)).put(contents)

    run = revoca.Run(OpenRun(vault))
    for subject, name in enumerate(["ada", "bo"]):
        run.enroll(name, [picture(subject, 1), picture(subject, 2)])
    assert [bool(run.verify(name, picture(0, 3))) for name in run.subjects()] == [True, False]
    assert [d.subject for d in run.identify_each([picture(1, 3), picture(2, 3)])] == ["bo", None]
    with pytest.raises(revoca.RefusedError, match="match 'bo'"):
        run.enroll("alias", picture(1, 4))
    assert run.revoke("bo") == ["bo"] and not run.identify(picture(1, 3))
    with pytest.raises(revoca.UnsupportedError, match="no Keras model"):
        run.keras_model()
    assert not list(tmp_path.iterdir())


def test_a_finder_may_give_colour():
    """The two pictures have the same pixels in other channels."""
    first = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    stored = dump_parts(parts.store_pipeline(pipeline_of((8, 8, 3))))
    pipeline = parts.restore_pipeline(load_parts(stored), b"run")
    samples = pipeline.read([first, np.roll(first, 1, axis=2)])
    np.testing.assert_array_equal(samples.pixels[0, 0], first)
    scores = pipeline.scores(samples, pipeline.calibration_gallery(samples, np.arange(2)))
    assert scores.diagonal().min() == 1 and scores[0, 1] < 0.6


@pytest.mark.parametrize("change", [{"version": 2}, {"name": "yet_to_come"}])
@pytest.mark.parametrize("role", ["finder", "encoder", "protector"])
def test_a_part_that_only_later_code_knows_is_refused(role, change):
    stored = parts.store_pipeline(pipeline_of((8, 8)))
    with pytest.raises(revoca.UnsupportedError, match="newer"):
        parts.restore_pipeline({**stored, role: stored[role]._replace(**change)}, b"run")
