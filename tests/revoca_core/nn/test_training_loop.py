import os
import signal

import keras
import numpy as np
import pytest

from revoca.runs.checkpoints import SealedCheckpoints
from revoca_core.crypto.keys import Secret
from revoca_core.errors import RevocaError
from revoca_core.nn.recipe import TrainingRecipe
from revoca_core.nn.trainer import Task, Trainer
from revoca_core.storage.folder_vault import FolderVault

RECIPE = TrainingRecipe(epochs=20, batch_size=8, learning_rate=0.1)
X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)


def build():
    model = keras.Sequential([keras.Input((3,)), keras.layers.GaussianNoise(0.01), keras.layers.Dense(1)])
    model.compile(loss="mse")
    return model


def batch(indices, rng):
    return X[indices], X[indices] @ np.float32([[1], [-2], [3]])


def test_it_finds_a_linear_map_and_returns_float32():
    model = Trainer().fit(Task(build, len(X), batch), RECIPE)
    assert model.get_weights()[0].ravel() == pytest.approx([1, -2, 3], abs=0.05)
    assert model.layers[-1].compute_dtype == "float32"


def test_an_epoch_shows_every_example_once():
    batches = Trainer().batches(Task(build, 60, lambda indices, rng: (indices, None)), RECIPE)
    shown = np.concatenate([next(batches)["x"] for _ in range(15)]).reshape(2, 60)
    assert np.array_equal(np.sort(shown), [np.arange(60)] * 2) and not np.array_equal(*shown)


def test_resuming_after_ctrl_c_gives_the_weights_of_an_unbroken_run(tmp_path):
    calls = []

    def interrupting(indices, rng):
        calls.append(1)
        if len(calls) == 40:
            os.kill(os.getpid(), signal.SIGINT)
        return batch(indices, rng)

    checkpoints = SealedCheckpoints(FolderVault(tmp_path), Secret(bytes(32)))
    with pytest.raises(KeyboardInterrupt):
        Trainer(checkpoints=checkpoints).fit(Task(build, len(X), interrupting), RECIPE)
    resumed = Trainer(checkpoints=checkpoints).fit(Task(build, len(X), interrupting), RECIPE)
    whole = Trainer().fit(Task(build, len(X), batch), RECIPE)
    assert len(calls) < 150 + 20  # the steps before the interruption were not taken again
    assert np.array_equal(resumed.get_weights()[0], whole.get_weights()[0])


def test_a_loss_that_turns_nan_stops_the_run():
    with pytest.raises(RevocaError, match="NaN at step 1"):
        Trainer().fit(Task(build, len(X), lambda indices, rng: (X[indices], X[indices, :1] * np.nan)), RECIPE)
