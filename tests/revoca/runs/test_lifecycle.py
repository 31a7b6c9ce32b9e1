"""Enrol, verify, identify and revoke, on the pinned runs.

These runs are tiny, so rates get room to vary between processors. `benchmarks/security.py` measures them.
"""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import revoca
from revoca.api.run import opened
from revoca.evaluation.trial import trial
from revoca_core.data.datasets import scan


def photos(folder, *numbers):
    return [folder / f"{number}.png" for number in numbers]


def share(decisions):
    return np.mean([decision.accepted for decision in decisions])


@pytest.mark.parametrize(("kind", "others"), [("dse", "other_faces"), ("fdfnet", "other_knuckles")])
def test_subjects_get_in_and_strangers_do_not(kind, others, request):
    run = request.getfixturevalue(kind)
    probes = trial(opened(run)).probes
    strangers = [sample.files for sample in scan(request.getfixturevalue(others)).samples]
    assert share(run.verify(probe.subject, probe.files) for probe in probes) > 0.5
    assert share(d for subject in run.subjects()[:10] for d in run.verify_each(subject, strangers)) < 0.015
    named = run.identify_each([probe.files for probe in probes])
    assert np.mean([d.subject == probe.subject for d, probe in zip(named, probes, strict=True)]) > 0.5
    assert share(run.identify_each(strangers)) < 0.15


@pytest.mark.parametrize(("kind", "other"), [("dse", "knuckles"), ("fdfnet", "faces")])
def test_blank_frames_noise_and_other_things_are_rejected(kind, other, hands, tmp_path, request):
    run, rng = request.getfixturevalue(kind), np.random.default_rng(0)
    pictures = [np.full((64, 64), level, np.uint8) for level in (0, 128, 255)]
    pictures += [rng.integers(0, 256, (side, side), np.uint8) for side in (8, 16, 64, 300) for _ in range(5)]
    pictures += hands.glob("*/*.jpg")
    assert not any(any(run.verify_each(subject, pictures)) for subject in run.subjects())
    # At 32 pixels a few knuckles pass for faces, and are then strangers.
    others = list(request.getfixturevalue(other).glob("*/1.png"))
    assert share(d for subject in run.subjects() for d in run.verify_each(subject, others)) < 0.005
    Image.fromarray(pictures[1]).save(blank := tmp_path / "blank.png")
    with pytest.raises(revoca.RefusedError) as refusal:
        run.enroll("nobody", blank)
    assert refusal.value.reason == "poor_quality"


def test_paths_bytes_arrays_and_turned_photos_score_alike(fdfnet, knuckles, tmp_path):
    path = knuckles / "knuckle-3" / "10.png"
    pixels, exif = np.asarray(Image.open(path)), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.PNG", exif=exif)
    forms = [path, str(path), path.read_bytes(), pixels, pixels[..., None] / 255, tmp_path / "turned.PNG"]
    assert len({decision.score for decision in fdfnet.verify_each("knuckle-3", forms)}) == 1


def test_the_life_of_a_template_on_the_command_line(fdfnet, other_knuckles, command, refused):
    run, own, other = fdfnet.path, other_knuckles / "knuckle-100", other_knuckles / "knuckle-101" / "1.png"
    assert command("enroll", run, "Zoe\u0308", *photos(own, 1, 2, 3))[:2] == (0, "Enrolled Zoe\u0308\n")
    assert "--replace" in refused("enroll", run, "Zoë", other)
    status, output, errors = command("verify", run, "Zoë", own / "1.png", other, "--json")
    good, bad = map(json.loads, output.splitlines())
    assert (status, errors, good["accepted"], bad["accepted"]) == (1, "", True, False)
    assert list(good) == ["image", "subject", "score", "threshold", "accepted", "reason"]
    status, output, _ = command("identify", run, own / "1.png", "--json")
    assert (status, json.loads(output)) == (
        0,
        {"image": str(own / "1.png"), "subject": "Zoë", "score": good["score"], "reason": None},
    )
    assert json.loads(command("list", run, "--json")[1].splitlines()[-1])["subject"] == "Zoë"

    assert "did you mean 'knuckle-1'" in refused("revoke", run, "Zoë", "knucle-1")
    assert fdfnet.verify("Zoë", own / "1.png") and fdfnet.identify(own / "1.png")
    assert command("revoke", run, "Zoë")[0] == 0
    assert fdfnet.identify(own / "1.png").subject != "Zoë"  # the run was open all along
    assert "not enrolled" in refused("verify", run, "Zoë", own / "1.png")
    assert command("revoke", run, "--all")[0] == 0
    assert command("identify", run, own / "1.png")[0] == 1


@pytest.mark.parametrize(
    "name", ["../x", "<b>", "=1+1", "007", "a, 'b' \"c\"", "名前", "x'); DROP TABLE templates;--"]
)
def test_any_name_stays_text(fdfnet, other_knuckles, name):
    fdfnet.enroll(name, image := other_knuckles / "knuckle-100" / "1.png", allow_duplicate=True)
    assert fdfnet.subjects()[-1] == fdfnet.identify(image).subject == name


def test_reissue_gives_other_bits_for_the_same_finger(fdfnet, knuckles):
    def row():
        with opened(fdfnet).reading() as contents:
            return contents.row("knuckle-0")

    old = row()
    fdfnet.enroll("knuckle-0", photos(knuckles / "knuckle-0", *range(1, 9)), replace=True)
    same = np.mean(np.equal(*(np.unpackbits(np.frombuffer(r.template, np.uint8)) for r in (old, row()))))
    assert 0.4 < same < 0.6 and fdfnet.verify("knuckle-0", knuckles / "knuckle-0" / "1.png")


def test_eight_processes_enrolling_at_once_lose_nothing(fdfnet, other_knuckles):
    code = """import sys, revoca
run = revoca.load(sys.argv[1])
for n in range(10):
    run.enroll(f"{sys.argv[2]}-{n}", sys.argv[3], allow_duplicate=True)"""
    images = {f"p{number}": other_knuckles / f"knuckle-10{number}" / "1.png" for number in range(8)}
    workers = [subprocess.Popen([sys.executable, "-c", code, fdfnet.path, *pair]) for pair in images.items()]
    assert [worker.wait() for worker in workers] == [0] * 8
    assert all(
        fdfnet.verify(f"{name}-{n}", image).score == 1 for name, image in images.items() for n in range(10)
    )


def test_another_rate_needs_no_training_and_an_unsupported_one_changes_nothing(fdfnet, command, refused):
    strict = fdfnet.calibrate().for_claims()
    status, _, errors = command("calibrate", fdfnet.path, "--far", 0.05)
    assert (status, errors) == (0, "")
    assert "support only" in refused("calibrate", fdfnet.path, "--far", 1e-6)
    assert fdfnet.calibrate().far == 0.05 and fdfnet.calibrate().for_claims() < strict


def test_an_uncalibrated_run_accepts_nobody_until_it_is_calibrated(knuckles, small, tmp_path, no_training):
    run = revoca.train("fdfnet", knuckles, tmp_path / "run", **small["fdfnet"], calibrate=False)
    with pytest.raises(revoca.NotCalibratedError, match=r"run\.calibrate\(\)"):
        run.verify("knuckle-0", knuckles / "knuckle-0" / "1.png")
    assert (
        run.calibrate().people,
        run.verify("knuckle-0", knuckles / "knuckle-0" / "1.png").threshold > 0.5,
    ) == (30, True)


def test_a_run_moves_with_its_key_and_gives_its_keras_model(fdfnet, key_file, tmp_path):
    moved, key = (
        shutil.move(fdfnet.path, tmp_path / "elsewhere é?#"),
        shutil.copy(key_file, tmp_path / "moved.key"),
    )
    assert revoca.load(moved, key_file=key).keras_model().output_shape == (None, 64)


def test_everyday_commands_start_without_tensorflow(fdfnet, knuckles, hand, hands, python):
    code = """import sys
from revoca.cli import main
main(["list", sys.argv[1]]); main(["revoke", sys.argv[1], "knuckle-1"])
light = "numpy" not in sys.modules
main(["verify", sys.argv[1], "knuckle-0", sys.argv[2]])
assert main(["enroll", sys.argv[1], "knuckle-0", sys.argv[2], "--replace"]) == 0
assert main(["verify", sys.argv[3], "hand-0", sys.argv[4]]) == main(["detect", *sys.argv[3:]]) == 0
print(light, sorted({"keras", "tensorflow", "matplotlib", "pydantic"} & set(sys.modules)))"""
    knuckle, photo = knuckles / "knuckle-0" / "1.png", hands / "hand-0" / "1.jpg"
    assert python(code, fdfnet.path, knuckle, hand.path, photo).endswith("True []\n")


def test_a_name_that_the_terminal_cannot_encode_is_escaped(fdfnet, knuckles, tmp_path, python):
    photo = shutil.copy(knuckles / "knuckle-0" / "1.png", tmp_path / "café.png")
    code = "import sys; from revoca.cli import main; sys.exit(main(sys.argv[1:]))"
    output = python(code, "verify", fdfnet.path, "knuckle-0", photo, PYTHONIOENCODING="ascii:strict")
    assert r"caf\xe9.png: accepted" in output
