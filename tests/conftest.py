"""The pinned runs, their pictures, and small synthetic data sets. Tests that change a run work on a copy."""

import contextlib
import dataclasses
import gc
import os
import shutil
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import settings
from matplotlib.figure import Figure

import revoca
from revoca.api.run import opened
from revoca.cli import main
from revoca.demo import QUICK
from revoca.ledger import attempts, events
from revoca.pipeline import parts
from revoca.runs.enrolment_images import samples_in, sources_of
from revoca.runs.records import split_in, store_split
from revoca.synthetic.sets import write_subjects
from revoca.training.plan import TrainingPlan
from revoca_core.crypto.keys import ensure_key
from revoca_core.nn.startup import start_tensorflow
from revoca_core.quality import gate_fitting
from revoca_core.storage.arrays import dump_arrays
from revoca_core.storage.parts import dump_parts
from tests import stand_ins
from tests.face_models import fetched
from tests.seeding import SeededSecrets, seeded_secrets
from tests.servers import Postgres, Server
from tests.synthetic_vectors import people, with_everybody

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.pluginmanager.register(SeededSecrets())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts deaf to it


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A process to a core, each with one thread for arithmetic, because idle threads spin."""
    os.environ.update(dict.fromkeys(["OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"], "1"))
    return min(joblib.cpu_count(), 4)  # each holds a TensorFlow


def pytest_collectstart():
    start_tensorflow()  # here, so that the process that only hands out the tests is spared it


def pytest_collection_modifyitems(items):
    """The files that train start first, so that no process is left alone with one at the end."""
    training = {item.path for item in items if "trained" in item.fixturenames}
    items.sort(key=lambda item: item.path not in training)
    gc.freeze()  # or every collection would search all of TensorFlow's modules


@pytest.fixture(autouse=True)
def blank_plots(request, monkeypatch):
    """Drawing takes most of a small evaluation's time."""
    if not request.node.get_closest_marker("plots"):
        monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)


@pytest.fixture(scope="session", autouse=True)
def remembered_gates():
    """Many tests fit a quality gate to the same pictures, and it depends on nothing else."""
    fit, gates = gate_fitting.fit_gate, {}

    def remembered(*arguments):
        if (key := joblib.hash(arguments)) not in gates:
            gates[key] = fit(*arguments)
        return gates[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gate_fitting, "fit_gate", remembered)
        yield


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
def face_models():
    """The folder with YuNet and SFace."""
    return fetched()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def faces(format_1):
    """face-0 to face-14, with 12 pictures each. The run `dse` enrols 10 of them."""
    return format_1 / "faces"


@pytest.fixture(scope="session")
def other_faces(home):
    return write_subjects(home / "other-faces", "face", range(100, 130), 10)


@pytest.fixture(scope="session")
def knuckles(format_1):
    """knuckle-0 to knuckle-29, with 10 pictures each. The run `fdfnet` enrols the first 8."""
    return format_1 / "knuckles"


@pytest.fixture(scope="session")
def other_knuckles(home):
    return write_subjects(home / "other-knuckles", "knuckle", range(100, 120), 10)


@pytest.fixture(scope="session")
def hands(format_1):
    """hand-0 to hand-3, with 4 JPEGs each. The run `hand` enrols the first 3."""
    return format_1 / "hands"


def rewrite_in_todays_format(run, pictures):
    """Every file of the run is stored anew, and its relative paths are made to start in `pictures`."""
    with run.writing() as contents:
        detector, files = run.stored_detector(contents), {}
        if detector:
            files["keras-detector"] = dump_arrays(run.keras_arrays(contents, "detector"))
        if run.kind == "roi":
            contents.update({**files, "model": dump_parts({"detector": detector})})
            return
        files["keras-encoder"] = dump_arrays(run.keras_arrays(contents, "encoder"))
        files["model"] = dump_parts(parts.store_pipeline(run.pipeline(contents)))
        rows, split = contents.rows(), split_in(contents)

        def moved(sample):
            return dataclasses.replace(sample, files={p: pictures / f for p, f in sample.files.items()})

        contents.update(files)
        dataset = dataclasses.replace(
            split.dataset, root=pictures / split.dataset.root, samples=[*map(moved, split.dataset.samples)]
        )
        store_split(contents, dataclasses.replace(split, dataset=dataset), [])
        contents.put(
            row._replace(sources=row.sources and sources_of((moved(s), d) for s, d in samples_in([row])))
            for row in rows
        )


@pytest.fixture(scope="session")
def ready(format_1, home, key_file):
    """Gives a pinned run's folder as if today's code had trained it: with a gate, under the tests' key."""

    def folder_of(name):
        if not (path := home / name).exists():
            with seeded_secrets(name):
                run = revoca.load(shutil.copytree(format_1 / name, path), key_file=format_1 / "test-only.key")
                run.rekey(key_file)
                rewrite_in_todays_format(opened(run), format_1.parent)
                if name != "detector":
                    run.calibrate()
        return path

    return folder_of


@pytest.fixture
def dse(ready, tmp_path):
    return revoca.load(shutil.copytree(ready("dse"), tmp_path / "dse"))


@pytest.fixture
def fdfnet(ready, tmp_path):
    return revoca.load(shutil.copytree(ready("fast"), tmp_path / "fdfnet"))


@pytest.fixture
def hand(ready, tmp_path):
    return revoca.load(shutil.copytree(ready("hand"), tmp_path / "hand"))


@pytest.fixture
def detector(ready, tmp_path):
    return revoca.load(shutil.copytree(ready("detector"), tmp_path / "detector"))


@pytest.fixture(scope="session")
def shared_vectors(home):
    np.savez(home / "people.npz", **(data := people(range(30))))
    return with_everybody(revoca.train("vectors", home / "people.npz", home / "vectors", shots=3), data).path


@pytest.fixture
def vectors(shared_vectors, tmp_path):
    """A run of synthetic vectors, which enrols p0 to p29. It is the quickest kind."""
    return revoca.load(shutil.copytree(shared_vectors, tmp_path / "vectors"))


@pytest.fixture
def clock(monkeypatch):
    """The ledger's time, which `clock.ahead` moves on by so many seconds."""
    moved = types.SimpleNamespace(ahead=0, time=lambda: time.time() + moved.ahead)
    for module in (attempts, events):
        monkeypatch.setattr(module, "time", moved)
    return moved


@dataclasses.dataclass
class InstantTraining:
    """A training in which FDFNet gets the network of the pinned run `source`, and DSE a `NearestCode`."""

    source: str = "fast"
    wrong: tuple = ()  # see `NearestCode.learn`
    seen: list = dataclasses.field(default_factory=list)  # what each network was given to learn


@pytest.fixture
def no_training(format_1, monkeypatch):
    """For tests of what happens around a training, which must not hang on how that comes out."""
    import keras

    instant = InstantTraining()

    def encoder(plan, data, trainer, stage):
        instant.seen.append(data)
        if plan.recipe.protector == "dse_hash":
            learnt = stand_ins.NearestCode.learn(plan.recipe, data, instant.wrong)
        else:
            run = opened(format_1 / instant.source, format_1 / "test-only.key")
            with run.reading() as contents:
                learnt = run.pipeline(contents).encoder
        return learnt, keras.Sequential([keras.Input((1,)), keras.layers.Identity()])

    monkeypatch.setattr(TrainingPlan, "_train_encoder", encoder)
    monkeypatch.setattr(parts, "PARTS", {**parts.PARTS, **stand_ins.PARTS})
    return instant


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
def postgres():
    """A real server of this process's own. `postgres.new_database()` gives an address."""
    with Postgres() as server:
        yield server


@pytest.fixture
def serve():
    """Starts `revoca serve RUN ...` as a process, with one worker unless a flag says otherwise."""
    with contextlib.ExitStack() as running:
        yield lambda run, *flags, **options: running.enter_context(Server(run, flags, **options))


@pytest.fixture(scope="session")
def set_flags():
    """Recipe fields as --set flags."""
    return lambda fields: [f"--set={name}={value}" for name, value in fields.items()]
