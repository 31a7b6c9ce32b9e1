"""Small synthetic data sets and runs, each made once. Tests that change a run work on a copy."""

import contextlib
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import revoca
from revoca.cli import main
from revoca.demo import QUICK
from revoca.synthetic.sets import write_labelled_hands, write_subjects
from revoca_core.keys import ensure_key
from revoca_core.quiet import start_tensorflow

start_tensorflow()
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@contextlib.contextmanager
def seeded_secrets(name):
    """Codes and tokens move every measured rate. In tests they are drawn from a seed, so that none flakes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "urandom", random.Random(name + os.environ.get("TEST_SEED", "")).randbytes)
        yield


class SeededSecrets:
    """A plugin, because the hooks of this file would not be called for fixtures of the session's scope."""

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        with seeded_secrets(fixturedef.argname):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        with seeded_secrets(item.name):
            return (yield)


def pytest_configure(config):
    config.pluginmanager.register(SeededSecrets())


SMALL = {
    "dse": {"size": (32, 32), "crop": 28, "filters": (8, 16), "units": (128, 128), "noise": 0.3, "warp": 0.7},
    "fdfnet": {
        "size": (24, 48),
        "filters": (12, 32, 48),
        "units": (64,),
        "bits": 512,
        "warp": 1,
        "noise": 0.2,
        "flawed": 0,
    },
    "roi": {**QUICK["roi"], "epochs": 80},
}
# At the recipe's own learning rate, so few steps leave some bits of a code barely learnt.
SMALL["dse"].update(epochs=2, min_epoch=0, batch_size=64, learning_rate=0.02)
SMALL["fdfnet"].update(epochs=2, min_epoch=0, batch_size=64)


@pytest.fixture(scope="session")
def small():
    """Recipe fields that train in seconds."""
    return SMALL


@pytest.fixture(scope="session", autouse=True)
def key_file(tmp_path_factory):
    """No test touches the user's own key."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REVOCA_KEY_FILE", str(path := tmp_path_factory.mktemp("key") / "master.key"))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        ensure_key(path, tmp_path_factory.mktemp("run"))  # now, so that it shifts no test's seeded draws
        yield path


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def faces(home):
    return write_subjects(home / "faces", "face", range(20), 22)


@pytest.fixture(scope="session")
def other_faces(home):
    return write_subjects(home / "other-faces", "face", range(100, 130), 10)


@pytest.fixture(scope="session")
def knuckles(home):
    return write_subjects(home / "knuckles", "knuckle", range(40), 16)


@pytest.fixture(scope="session")
def other_knuckles(home):
    return write_subjects(home / "other-knuckles", "knuckle", range(100, 120), 10)


@pytest.fixture(scope="session")
def hands(home):
    return write_subjects(home / "hands", "hand", range(6), 5)


@pytest.fixture(scope="session")
def trained_dse(home, faces):
    return revoca.train("dse", faces, home / "dse", **SMALL["dse"])


@pytest.fixture(scope="session")
def trained_fdfnet(home, knuckles):
    return revoca.train("fdfnet", knuckles, home / "fdfnet", **SMALL["fdfnet"])


@pytest.fixture(scope="session")
def trained_detector(home):
    return revoca.train("roi", write_labelled_hands(home / "boxes", 40, 8), home / "roi", **SMALL["roi"])


@pytest.fixture(scope="session")
def trained_hands(home, hands, trained_detector):
    strangers = write_subjects(home / "other-hands", "hand", range(100, 114), 6)
    options = {"detector": trained_detector.path, "strangers": strangers}
    return revoca.train("fdfnet", hands, home / "hand", **options, **SMALL["fdfnet"])


@pytest.fixture
def dse(trained_dse, tmp_path):
    return revoca.load(shutil.copytree(trained_dse.path, tmp_path / "dse"))


@pytest.fixture
def fdfnet(trained_fdfnet, tmp_path):
    return revoca.load(shutil.copytree(trained_fdfnet.path, tmp_path / "fdfnet"))


@pytest.fixture(scope="session")
def format_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(Path(__file__).parent / "released" / "format-1.tar.xz", folder, filter="data")
    return folder / "pinned"


@pytest.fixture
def pinned(format_1, tmp_path, monkeypatch):
    """A copy of the runs that release 159e58e made, beside their pictures and under their own key.

    The runs are dse, fast, paper, hand, detector and unfinished. The pictures are faces, knuckles and hands.
    """
    folder = shutil.copytree(format_1, tmp_path / "pinned")
    monkeypatch.chdir(tmp_path)  # the runs remember their pictures by relative paths
    monkeypatch.setenv("REVOCA_KEY_FILE", str(folder / "test-only.key"))
    return folder


@pytest.fixture
def command(capfd):
    """Runs `revoca ...` in this process, and gives its status, output and errors."""

    def run(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return (status, *capfd.readouterr())

    return run


@pytest.fixture
def refused(command):
    """Runs a command that must fail with status 2 and one line, and gives that line."""

    def run(*arguments):
        status, output, errors = command(*arguments)
        assert (status, output) == (2, "")
        assert "Traceback" not in errors and "unexpected" not in errors and "Training" not in errors
        return errors.splitlines()[-1]

    return run


@pytest.fixture(scope="session")
def python():
    """Runs code in a new process, and gives its output."""

    def run(code, *arguments, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code, *map(str, arguments)],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def set_flags():
    """Recipe fields as --set flags."""
    return lambda fields: [f"--set={name}={value}" for name, value in fields.items()]
