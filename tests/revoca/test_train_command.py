import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import keras
import pytest

import revoca
from fdfnet_tf.layers import Ordinal
from revoca.synthetic.sets import write_subjects
from revoca_core.folder import FORMAT

TRAIN = Path(__file__).parents[2] / "train.py"


@pytest.fixture
def data(tmp_path):
    return write_subjects(tmp_path / "data", "knuckle", range(3), 4)


def test_bad_input_is_one_line_and_leaves_no_run(data, knuckles, tmp_path, refused):
    def train(*flags, scheme="dse", folder=data):
        message = refused("train", scheme, "--data", folder, "--out", tmp_path / "run", *flags)
        assert not (tmp_path / "run").exists()
        return message

    assert "one level too high" in train(folder=tmp_path)
    assert "no images of subjects" in train(folder=data / "knuckle-0")
    assert "not a folder" in train(folder=tmp_path / "none")
    assert "one subject" in train(folder=write_subjects(tmp_path / "one", "face", [0], 2))
    assert "--shots" in train("--shots", "0")
    assert "no field 'epoch'" in train("--set", "epoch=3")
    assert "use --seed" in train("--set", "seed=3")
    assert all("not a field" in train("--set", f"{name}=dse") for name in ("scheme", "key_file"))
    assert "choose from fast, paper" in train("--recipe", "slow")
    assert "--epocs" in train("--epocs", "3")
    assert "no --detector" in train("--detector", tmp_path)
    faces = write_subjects(tmp_path / "faces", "face", range(9, 12), 4)
    assert "unlike those" in train("--strangers", faces, folder=knuckles)
    assert "cannot import" in train("--set", "network=nowhere:build")
    (data / "knuckle-0" / "4.png").write_bytes(b"")
    (data / "knuckle-2" / "1.png").write_bytes((data / "knuckle-2" / "1.png").read_bytes()[:99])
    assert all(name in train(scheme="fdfnet") for name in ("knuckle-0/4.png", "knuckle-2/1.png"))


@pytest.mark.parametrize(
    ("scheme", "data", "field"), [("fdfnet", "knuckles", "filters=32"), ("dse", "faces", "crop=16")]
)
def test_a_network_that_cannot_be_built_is_refused(scheme, data, field, tmp_path, refused, request):
    flags = ("--data", request.getfixturevalue(data), "--out", tmp_path / "run", "--set", field)
    assert "cannot be built" in refused("train", scheme, *flags) and not (tmp_path / "run").exists()


def test_an_existing_run_is_never_overwritten(fdfnet, knuckles, small, command, refused, set_flags):
    train = ("train", "fdfnet", "--data", knuckles, "--out", fdfnet.path, *set_flags(small["fdfnet"]))
    assert "exists already" in refused(*train)
    vault = (fdfnet.path / "vault.sqlite").read_bytes()
    assert "finished training already" in command(*train, "--resume")[2]
    assert (fdfnet.path / "vault.sqlite").read_bytes() == vault
    assert "another seed" in refused(*train, "--resume", "--seed=1")
    (fdfnet.path / "vault.sqlite").write_bytes(b"")  # training again would bring revoked subjects back
    assert "damaged" in refused(*train, "--resume")
    (fdfnet.path / "vault.sqlite").unlink()
    (fdfnet.path / "checkpoints").mkdir()
    assert "damaged" in refused(*train, "--resume")


def test_a_wrong_kind_of_run_is_named(fdfnet, trained_detector, data, refused):
    image = data / "knuckle-0" / "1.png"
    for name, *rest in (("verify", "a", image), ("calibrate",), ("list",), ("revoke", "--all")):
        assert "detector run" in refused(name, trained_detector.path, *rest)
    assert "has no detector" in refused("detect", fdfnet.path, image)
    assert "not a run" in refused("list", data)
    header = fdfnet.path / "run.json"
    header.write_text(json.dumps({**json.loads(header.read_text()), "format": FORMAT + 1}))
    assert "newer Revoca" in refused("verify", fdfnet.path, "a", image)


@pytest.mark.parametrize("scheme", ["dse", "fdfnet"])
def test_a_repeatable_run_repeats_exactly_and_only_evaluates(scheme, data, small, tmp_path, refused):
    runs = [revoca.train(scheme, data, tmp_path / name, repeatable=True, **small[scheme]) for name in "ab"]
    assert revoca.evaluate(runs[0]).metrics == revoca.evaluate(runs[1]).metrics
    image = data / "knuckle-0" / "1.png"
    for name, *rest in (
        ("enroll", "a", image),
        ("verify", "knuckle-0", image),
        ("identify", image),
        ("export", "--out", tmp_path),
    ):
        assert "only evaluates" in refused(name, runs[0].path, *rest)


@pytest.mark.parametrize(("scheme", "condition"), [("dse", "scenario1"), ("fdfnet", "softmax")])
def test_the_paper_recipes_learn(scheme, condition, data, tmp_path):
    fields = {
        "size": (32, 32),
        "units": (128, 128),
        "batch_size": 16,
        "epochs": 12,
        **({"crop": 30} if scheme == "dse" else {}),
    }
    run = revoca.train(scheme, data, tmp_path / "run", recipe="paper", shots=3, repeatable=True, **fields)
    losses = json.loads((run.path / "history.json").read_text())["losses"]["model"]
    assert sum(losses[-5:]) < 0.7 * sum(losses[:5])
    assert revoca.evaluate(run).metrics["conditions"][condition]["genuine"] == 3


def test_a_researchers_own_network_and_preparation_are_used(data, small, tmp_path, python):
    def network(recipe, classes):
        layers = [Ordinal((3,), strides=4), keras.layers.Flatten(), keras.layers.Dense(24)]
        return keras.Sequential([keras.Input((*recipe.size, 1)), *layers])

    own = {"network": network, "prepare": lambda recipe: keras.layers.Rescaling(1 / 255)}
    run = revoca.train("fdfnet", data, tmp_path / "run", **small["fdfnet"], **own)
    assert run.keras_model().output_shape == (None, 24)
    assert python("import sys, revoca; print(len(revoca.evaluate(sys.argv[1]).results))", run.path) == "1\n"


def test_the_first_training_makes_the_key_and_says_where(
    data, small, tmp_path, command, monkeypatch, set_flags
):
    monkeypatch.delenv("REVOCA_KEY_FILE")
    status, _, errors = command(
        "train", "fdfnet", "--data", data, "--out", tmp_path / "run", *set_flags(small["fdfnet"])
    )
    (key,) = Path(os.environ["XDG_CONFIG_HOME"]).rglob("*.key")
    assert status == 0 and f"master key at {key}" in errors and "3 subjects" in errors and "CPU" in errors


# Checkpoints come every 20 seconds, which a test does not wait for.
EAGER = """
import os, random, sys
os.urandom = random.Random(len(sys.argv)).randbytes
from revoca_core.quiet import start_tensorflow
start_tensorflow()
from revoca_core import training
from revoca.cli import main
training._SECONDS_BETWEEN_CHECKPOINTS = 0.5
sys.exit(main(sys.argv[1:]))
"""


def start(arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", EAGER, "train", *map(str, arguments)],
        env={**os.environ, **environment},
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_checkpoint(run, process):
    while not (run / "checkpoints" / "model.sealed").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def test_training_resumes_after_a_kill(faces, small, tmp_path, refused, set_flags):
    data, run = shutil.copytree(faces, tmp_path / "data"), tmp_path / "run"
    arguments = ["dse", "--data", data, "--out", run, *set_flags(small["dse"]), "--set=calibrate=false"]
    with start(arguments) as process:
        wait_for_checkpoint(run, process)
        process.kill()
    assert "--resume" in refused("evaluate", run)
    (data / "face-0" / "1.png").rename(tmp_path / "away.png")
    assert "data has changed" in refused("train", *arguments, "--resume")
    (tmp_path / "away.png").rename(data / "face-0" / "1.png")
    done = subprocess.run(
        [sys.executable, TRAIN, *arguments, "--resume"], capture_output=True, text=True, check=True
    )
    assert "resuming at step" in done.stderr and done.stdout == f"Trained {run}\n"
    assert not any(word in done.stderr for word in ("oneDNN", "absl", "WARNING", "XNNPACK"))
    assert revoca.evaluate(run).metrics["conditions"]["scenario2"]["rank1"] > 0.9
    assert not (run / "checkpoints").exists()


def test_two_devices_take_the_steps_of_one(faces, small, tmp_path, python):
    code = """
import json, sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras, numpy as np
from revoca_core import devices
from revoca_core.recipe import Recipe
from revoca_core.training import Task, Trainer
devices.precision = lambda: "float32"
x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
def build():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(loss="mse")
    return model
trainers = Trainer(), Trainer(strategy=tf.distribute.get_strategy())
for trainer in trainers:
    task = Task(build, 64, lambda i, rng: (x[i], x[i, :1]))
    trainer.fit(task, Recipe(epochs=3, batch_size=8, learning_rate=0.1))
print(trainers[0].strategy.num_replicas_in_sync)
print(np.allclose(*(t.losses["model"] for t in trainers), atol=1e-4))

import os, random, revoca
os.urandom = random.Random(0).randbytes
run = revoca.train("dse", sys.argv[1], sys.argv[2], calibrate=False, **json.loads(sys.argv[3]))
print(revoca.evaluate(run).metrics["conditions"]["scenario2"]["rank1"] > 0.9)
"""
    assert python(code, faces, tmp_path / "run", json.dumps(small["dse"])).split() == ["2", "True", "True"]


def test_two_workers_reach_the_accuracy_of_one_and_resume_after_a_kill(
    trained_dse, faces, small, tmp_path, set_flags
):
    def cluster(*flags):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            workers = [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]
        for index, key in enumerate([os.environ["REVOCA_KEY_FILE"], str(tmp_path / "worker.key")]):
            config = json.dumps({"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}})
            arguments = [
                "dse",
                "--data",
                faces,
                "--out",
                tmp_path / f"run{index}",
                *set_flags(small["dse"]),
                *flags,
            ]
            yield start(arguments, TF_CONFIG=config, REVOCA_KEY_FILE=key)

    started = [*cluster()]
    try:
        wait_for_checkpoint(tmp_path / "run0", started[0])
        started[1].send_signal(signal.SIGKILL)
        assert "a worker stopped" in started[0].communicate(timeout=120)[1]
        started += cluster("--resume")
        errors = [process.communicate(timeout=300)[1] for process in started[2:]]
        started += cluster("--resume")
        errors += [process.communicate(timeout=120)[1] for process in started[4:]]
    finally:
        for process in started:
            process.kill()
    assert [process.returncode for process in started[2:]] == [0] * 4, errors
    assert "2 x CPU" in errors[0] and "resuming" in errors[0] and "finished training already" in errors[2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run0"]
    one, two = (
        revoca.evaluate(run, out=tmp_path).metrics["conditions"]["scenario2"]
        for run in (trained_dse, tmp_path / "run0")
    )
    assert two["rank1"] > one["rank1"] - 0.03


def test_every_recipes_model_trains_with_plain_fit_on_jax(python):
    code = """
import keras, numpy as np
from dse_tf import model as dse, recipe as dse_recipes
from fdfnet_tf import model as fdfnet, recipe as fdfnet_recipes
rng, labels = np.random.default_rng(0), np.arange(4)
def step(model, x, y):
    before = [np.array(weight) for weight in model.trainable_weights]
    loss = model.fit(x, y, verbose=0).history["loss"][0]
    moved = not np.array_equal(before[0], model.trainable_weights[0])
    print(keras.backend.backend(), np.isfinite(loss) and moved)
for recipe in (dse_recipes.PAPER, dse_recipes.FAST):
    y = {"code": rng.integers(0, 2, (4, 256)), **({"subject": labels} if recipe.margin_weight else {})}
    step(dse.training_model(recipe, 4), {"pixels": rng.uniform(0, 255, (4, 64, 64, 1)), "crop": labels}, y)
for recipe in (fdfnet_recipes.PAPER, fdfnet_recipes.FAST):
    step(fdfnet.training_model(recipe, 4), rng.uniform(0, 255, (4, 48, 96, 1)), labels)
"""
    assert python(code, KERAS_BACKEND="jax").splitlines() == ["jax True"] * 4
