import json
import os
from pathlib import Path

import pytest

import revoca
from revoca.runs.keyless_run import FORMAT
from revoca.synthetic.sets import write_subjects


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
    assert "cannot import the protector" in train("--set", "protector=nowhere:Mine", scheme="fdfnet")
    assert "is no protector" in train("--set", "protector=os:getcwd", scheme="fdfnet")
    assert "CodeHash cannot be made" in train("--set", "protector=dse_hash", scheme="fdfnet")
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


def test_an_existing_run_is_never_overwritten(
    knuckles, small, tmp_path, command, refused, set_flags, no_training
):
    fdfnet = revoca.train("fdfnet", knuckles, tmp_path / "run", **small["fdfnet"])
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


def test_a_wrong_kind_of_run_is_named(fdfnet, detector, data, refused):
    image = data / "knuckle-0" / "1.png"
    for name, *rest in (("verify", "a", image), ("calibrate",), ("list",), ("revoke", "--all")):
        assert "detector run" in refused(name, detector.path, *rest)
    assert "has no detector" in refused("detect", fdfnet.path, image)
    assert "not a run" in refused("list", data)
    header = fdfnet.path / "run.json"
    header.write_text(json.dumps({**json.loads(header.read_text()), "format": FORMAT + 1}))
    assert "newer Revoca" in refused("verify", fdfnet.path, "a", image)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["dse", "fdfnet"])
def test_a_repeatable_run_repeats_exactly_and_only_evaluates(scheme, data, small, tmp_path, refused):
    fields = {**small[scheme], "epochs": 0.3}
    runs = [revoca.train(scheme, data, tmp_path / name, repeatable=True, **fields) for name in "ab"]
    assert revoca.evaluate(runs[0]).metrics == revoca.evaluate(runs[1]).metrics
    image = data / "knuckle-0" / "1.png"
    for name, *rest in (
        ("enroll", "a", image),
        ("verify", "knuckle-0", image),
        ("identify", image),
        ("export", "--out", tmp_path),
    ):
        assert "only evaluates" in refused(name, runs[0].path, *rest)


def test_the_first_training_makes_the_key_and_says_where(
    data, small, tmp_path, command, monkeypatch, set_flags
):
    monkeypatch.delenv("REVOCA_KEY_FILE")
    status, _, errors = command(
        "train",
        "fdfnet",
        "--data",
        data,
        "--out",
        tmp_path / "run",
        *set_flags(small["fdfnet"]),
        "--set=flawed=1",
    )
    assert errors.index("accept nobody") < errors.index("Training")
    (key,) = Path(os.environ["XDG_CONFIG_HOME"]).rglob("*.key")
    assert status == 0 and f"master key at {key}" in errors and "3 subjects" in errors and "CPU" in errors
