"""One small real training of each model, on synthetic subjects.

Processors round differently, so every bar lies far from what training reaches, and far from chance.
"""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import revoca
from fdfnet_tf.layers import Ordinal
from revoca.api.run import opened
from revoca.synthetic.sets import write_labelled_hands, write_subjects
from revoca_core.storage.parts import load_parts
from tests.rates import accepted_shares
from tests.seeding import seeded_secrets

DRAWN = {"dse": "face", "fdfnet": "knuckle"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return {
        "dse": write_subjects(folder / "faces", "face", range(20), 22),
        "fdfnet": write_subjects(folder / "knuckles", "knuckle", range(40), 16),
        "few": write_subjects(folder / "few", "knuckle", range(4), 8),
    }


@pytest.fixture(scope="module")
def trained(data, small, tmp_path_factory):
    """Gives the run of a kind. Visitors set its thresholds, so that one network is trained and not three."""
    folder = tmp_path_factory.mktemp("trained")

    @functools.cache
    def run_of(kind):
        with seeded_secrets(kind):
            if kind == "roi":  # It barely trains. `test_faster_rcnn.py` shows that a detector learns.
                boxes = write_labelled_hands(folder / "boxes", 2, 1)
                return revoca.train(kind, boxes, folder / kind, **{**small[kind], "epochs": 1})
            visitors = write_subjects(folder / f"{kind}-visitors", DRAWN[kind], range(300, 330), 5)
            return revoca.train(kind, data[kind], folder / kind, strangers=visitors, **small[kind])

    return run_of


@pytest.mark.parametrize("kind", DRAWN)
def test_training_gives_thresholds_that_let_subjects_in_and_keep_strangers_out(kind, trained, tmp_path):
    """`test_the_manual_works` checks thresholds that come from held-out subjects."""
    strangers = write_subjects(tmp_path, DRAWN[kind], range(100, 130), 2)
    own, others = accepted_shares(trained(kind), strangers)
    assert own > 0.5 and others < 0.02


def test_dse_learns_a_newcomer_and_keeps_the_others(trained, data, tmp_path):
    run = revoca.load(shutil.copytree(trained("dse").path, tmp_path / "run"))
    shutil.copytree(data["dse"], tmp_path / "all")
    new = write_subjects(tmp_path / "all", "face", [200], 20) / "face-200"
    run.enroll("face-200", [new / f"{number}.png" for number in range(1, 11)], allow_duplicate=True)
    shares = [
        np.mean([bool(d) for d in run.verify_each(name, (tmp_path / "all" / name).iterdir())])
        for name in run.subjects()
    ]
    assert len(shares) == 21 and min(shares) > 0 and np.mean(shares) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "headline"), [("dse", "scenario1"), ("fdfnet", "stolen_token")])
def test_an_untrained_network_fails_on_the_synthetic_subjects(scheme, headline, data, small, tmp_path):
    fields = {**small[scheme], "epochs": 1e-6, "learning_rate": 1e-12}
    run = revoca.train(scheme, data[scheme], tmp_path / "run", repeatable=True, **fields)
    assert revoca.evaluate(run).metrics["conditions"][headline]["eer"] > 0.15


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "condition"), [("dse", "scenario2"), ("fdfnet", "softmax")])
def test_the_paper_recipes_learn(scheme, condition, data, tmp_path):
    """The probes are copies of the training images. Chance would name a quarter of them."""
    for path in shutil.copytree(data["few"], tmp_path / "data").glob("*/[5-8].png"):
        shutil.copy(path.with_stem(str(int(path.stem) - 4)), path)
    fields = {"size": (32, 32), "units": (128, 128), "batch_size": 16, "epochs": 12}
    fields |= {"crop": 30, "epochs": 40, "learning_rate": 0.002} if scheme == "dse" else {}
    options = {"recipe": "paper", "shots": 4, "split": "first", "repeatable": True}
    run = revoca.train(scheme, tmp_path / "data", tmp_path / "run", **options, **fields)
    losses = json.loads((run.path / "history.json").read_text())["losses"]["model"]
    assert sum(losses[-5:]) < 0.7 * sum(losses[:5])
    assert revoca.evaluate(run).metrics["conditions"][condition]["rank1"] >= 0.7


def test_a_hand_run_takes_a_copy_of_its_detector(detector, hands, small, tmp_path, no_training):
    photo, model = hands / "hand-0" / "1.jpg", detector.keras_model()
    run, boxes = (
        revoca.train("fdfnet", hands, tmp_path / "run", detector=detector.path, **small["fdfnet"]),
        detector.detect(photo),
    )
    shutil.rmtree(detector.path)
    np.testing.assert_array_equal(run.detect(photo).boxes, boxes.boxes)
    with opened(run).reading() as contents:
        assert opened(run).pipeline(contents).finder.layout.regions == 12
        np.testing.assert_array_equal(
            opened(run).keras_arrays(contents, "detector")["weights/0"], model.weights[0]
        )


@pytest.mark.parametrize("kind", ["dse", "fdfnet", pytest.param("roi", marks=pytest.mark.slow)])
def test_a_run_stores_no_python_module_of_ours_and_no_private_one_of_keras(kind, trained):
    run = opened(trained(kind))
    with run.reading() as contents:
        config = (
            run.keras_arrays(contents, "detector" if kind == "roi" else "encoder")["config"]
            .tobytes()
            .decode()
        )
        described = [part[:3] for part in load_parts(contents.file("model")).values()]
        written = json.dumps([run.header, contents.state, described]) + config
    assert not [
        name for name in ("keras.src", "revoca.", "revoca_core", "_tf", "roi_detector") if name in written
    ]


@pytest.mark.slow
def test_a_saved_keras_model_opens_in_a_new_process_after_one_import(
    trained, data, small, format_1, tmp_path, python
):
    released = revoca.load(format_1 / "fast", key_file=format_1 / "test-only.key")
    models = {"roi": trained("roi").keras_model(), "released": released.keras_model()}
    for kind in DRAWN:  # one step gives the same layers as a whole training
        fields = {**small[kind], "epochs": 1e-6, "repeatable": True}
        models[kind] = revoca.train(kind, data["few"], tmp_path / kind, **fields).keras_model()
    for name, model in models.items():
        model.save(tmp_path / f"{name}.keras")
    code = """import sys, keras, numpy
import revoca.keras_layers
for path in sys.argv[1:]:
    model = keras.saving.load_model(path)
    print(sum(float(numpy.abs(weight).sum()) for weight in model.get_weights()))"""
    loaded = python(code, *(tmp_path / f"{name}.keras" for name in models)).split()
    sums = [sum(float(np.abs(weight).sum()) for weight in model.get_weights()) for model in models.values()]
    assert list(map(float, loaded)) == pytest.approx(sums)


def test_a_researchers_own_network_and_preparation_are_used(data, small, tmp_path, python):
    def network(recipe, classes):
        layers = [Ordinal((3,), strides=4), keras.layers.Flatten(), keras.layers.Dense(24)]
        return keras.Sequential([keras.Input((*recipe.size, 1)), *layers])

    own = {"network": network, "prepare": lambda recipe: keras.layers.Rescaling(1 / 255)}
    run = revoca.train("fdfnet", data["few"], tmp_path / "run", **small["fdfnet"], **own)
    assert run.keras_model().output_shape == (None, 24)
    assert python("import sys, revoca; print(len(revoca.evaluate(sys.argv[1]).results))", run.path) == "1\n"


OWN_NETWORK = """import keras

@keras.saving.register_keras_serializable("mine")
class Magnitude(keras.layers.Layer):
    def call(self, x):
        return keras.ops.abs(x)

def build(recipe, classes):
    layers = [Magnitude(), keras.layers.Flatten(), keras.layers.Dense(16)]
    return keras.Sequential([keras.Input((*recipe.size, 1)), *layers])
"""


@pytest.mark.slow
def test_a_network_named_on_the_command_line_exports_from_it(
    data, small, tmp_path, monkeypatch, command, set_flags
):
    """The module lies in the current folder, which the installed command does not have on its path."""
    monkeypatch.chdir(tmp_path)
    Path("my_network.py").write_text(OWN_NETWORK)
    flags = (
        "--data",
        data["few"],
        "--out",
        "run",
        *set_flags(small["fdfnet"]),
        "--set=network=my_network:build",
    )
    assert command("train", "fdfnet", *flags)[0] == 0
    subprocess.run([sys.executable, "-P", "-m", "revoca", "export", "run", "--out", "models"], check=True)
    assert Path("models/fdfnet/1/saved_model.pb").exists()
