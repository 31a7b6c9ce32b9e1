"""Training that is killed, that is spread over devices and workers, or that runs on JAX."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import revoca
from revoca.synthetic.sets import write_subjects

TRAIN = Path(__file__).parents[3] / "train.py"


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return write_subjects(tmp_path_factory.mktemp("faces"), "face", range(10), 20)


# Checkpoints come every 20 seconds, which a test does not wait for.
EAGER = """
import os, random, sys
os.urandom = random.Random(len(sys.argv)).randbytes
from revoca_core.nn.startup import start_tensorflow
start_tensorflow()
from revoca_core.nn import trainer
from revoca.cli import main
trainer._SECONDS_BETWEEN_CHECKPOINTS = 0.5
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_two_devices_take_the_steps_of_one(faces, small, tmp_path, python):
    code = """
import json, sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras, numpy as np
from revoca_core.nn import devices
from revoca_core.nn.recipe import TrainingRecipe
from revoca_core.nn.trainer import Task, Trainer
devices.precision = lambda: "float32"
x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
def build():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(loss="mse")
    return model
trainers = Trainer(), Trainer(strategy=tf.distribute.get_strategy())
for trainer in trainers:
    task = Task(build, 64, lambda i, rng: (x[i], x[i, :1]))
    trainer.fit(task, TrainingRecipe(epochs=3, batch_size=8, learning_rate=0.1))
print(trainers[0].strategy.num_replicas_in_sync)
print(np.allclose(*(t.losses["model"] for t in trainers), atol=1e-4))

import revoca
run = revoca.train("dse", sys.argv[1], sys.argv[2], repeatable=True, **json.loads(sys.argv[3]))
losses = json.loads((run.path / "history.json").read_text())["losses"]["model"]
print(sum(losses[-5:]) < 0.9 * sum(losses[:5]))
"""
    fields = json.dumps({**small["dse"], "epochs": 0.5})
    assert python(code, faces, tmp_path / "run", fields).split() == ["2", "True", "True"]


@pytest.mark.slow
def test_two_workers_reach_the_accuracy_of_one_and_resume_after_a_kill(faces, small, tmp_path, set_flags):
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
    alone = revoca.train("dse", faces, tmp_path / "alone", calibrate=False, **small["dse"])
    one, two = (
        revoca.evaluate(run, out=tmp_path).metrics["conditions"]["scenario2"]
        for run in (alone, tmp_path / "run0")
    )
    assert two["rank1"] > one["rank1"] - 0.03


@pytest.mark.slow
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
    quick = "--xla_backend_optimization_level=0"  # compiling takes far longer than one step
    assert python(code, KERAS_BACKEND="jax", XLA_FLAGS=quick).splitlines() == ["jax True"] * 4
