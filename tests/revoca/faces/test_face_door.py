"""The scheme "face", with the real models. `benchmarks/face.py` measures its rates."""

import dataclasses
import io
import json
import multiprocessing
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter

import revoca
from revoca.api.run import opened
from revoca.enrolment import ready_runs
from revoca.runs.records import calibration_in
from revoca_core.faces.model_files import SFACE, YUNET
from revoca_core.faces.shipped import shipped_thresholds
from revoca_core.metrics.site_thresholds import Margins
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.units import unit_length
from tests.portraits import portrait, room, view, write_people

WEBCAM, MIDDLE = (640, 480), (0.5, 0.5)


@pytest.fixture(scope="module")
def shared_door(face_models, tmp_path_factory):
    """Grace is enrolled. Tests that change a run take `door`."""
    run = revoca.init(tmp_path_factory.mktemp("face") / "door", models=face_models)
    run.enroll("grace", [view("grace", number) for number in (1, 2, 5)])
    return run


@pytest.fixture
def door(shared_door, tmp_path):
    return revoca.load(shutil.copytree(shared_door.path, tmp_path / "door"))


def test_three_lines_guard_a_door_without_tensorflow_photos_or_models(face_models, tmp_path, python):
    people, models = write_people(tmp_path / "people"), shutil.copytree(face_models, tmp_path / "models")
    for name in ("grace", "eileen"):
        room(WEBCAM, (name, 300, (0.4, 0.6))).save(tmp_path / f"{name}.jpg")
    code = """import os, shutil, sys
from revoca.cli import main
os.chdir(sys.argv[1])
assert main(["init", "door"]) == main(["enroll", "door", "ada", *sys.argv[2:]]) == 0
shutil.rmtree("people"), shutil.rmtree("models"), shutil.move("door", "moved")
print([main(["verify", "moved", "ada", photo]) for photo in ("grace.jpg", "eileen.jpg")])
print({"keras", "tensorflow", "huggingface_hub"} & set(sys.modules))"""
    output = python(code, tmp_path, *sorted(people.glob("grace/*"))[:3], REVOCA_MODELS=str(models))
    assert output.endswith("[0, 1]\nset()\n")


FORMS = {
    "webcam": lambda name: room(WEBCAM, (name, 300, (0.3, 0.6))),
    "across a room": lambda name: room((1920, 1080), (name, 160, (0.8, 0.3))),
    "50 megapixels": lambda name: room((8160, 6120), (name, 2000, MIDDLE)),
    "100 pixels": lambda name: portrait(name).resize((100, 100), Image.Resampling.LANCZOS),
    "tight": lambda name: portrait(name).crop((125, 90, 280, 275)),
    "grey": lambda name: portrait(name).convert("L"),
    **{
        f"tilted by {d}": lambda name, d=d: portrait(name).rotate(d, Image.Resampling.BICUBIC)
        for d in (25, -40, 45, 60)
    },
    **{
        f"turned by {degrees}": lambda name, degrees=degrees: room(WEBCAM, (name, 300, (0.3, 0.6))).rotate(
            degrees, expand=True
        )
        for degrees in (90, 180, 270)
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_photos_as_people_take_them(form, shared_door):
    own, other = shared_door.verify_each("grace", map(FORMS[form], ("grace", "eileen")))
    assert own.accepted and other.reason == "no_match"


def test_the_main_face_counts_and_equals_are_refused(shared_door):
    def reason(*people):
        return shared_door.verify("grace", room((900, 500), *people)).reason

    assert reason(("eileen", 180, (0.15, 0.4)), ("grace", 400, (0.55, 0.5))) is None
    assert reason(("grace", 180, (0.15, 0.4)), ("eileen", 400, (0.55, 0.5))) == "no_match"
    assert reason(("grace", 350, (0.27, 0.5)), ("eileen", 350, (0.73, 0.5))) == "several_found"


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 2), (480, 640), (33, 47)])
def test_a_picture_without_a_face_must_be_taken_again(shape, shared_door):
    for pixels in (np.zeros(shape, np.uint8), np.random.default_rng(0).integers(0, 256, shape, np.uint8)):
        assert (
            shared_door.verify("grace", pixels).reason
            == shared_door.identify(pixels).reason
            == "nothing_found"
        )


def test_enrolment_refuses_flaws_mixtures_and_duplicates(door):
    def refusal(*photos):
        with pytest.raises(revoca.RefusedError) as caught:
            door.enroll("new", photos)
        return caught.value.reason, str(caught.value)[:8]

    good = [view("eileen", number) for number in (1, 2)]
    shaken = cv2.blur(np.asarray(view("eileen", 3)), (1, 45))
    pair = room((900, 500), ("grace", 350, (0.27, 0.5)), ("eileen", 350, (0.73, 0.5)))
    assert refusal(*good, shaken) == ("poor_quality", "image 3 ")
    assert refusal(*(photo.filter(ImageFilter.GaussianBlur(10)) for photo in good))[0] == "poor_quality"
    assert refusal(good[0], pair) == ("several_found", "image 2 ")
    assert refusal(Image.new("RGB", WEBCAM))[0] == "nothing_found"
    assert refusal(*good, portrait("grace")) == ("mixed", "image 3 ")
    assert refusal(portrait("grace"))[0] == "duplicate"
    door.enroll("new", good)
    assert [door.identify(portrait(name)).subject for name in ("grace", "eileen")] == ["grace", "new"]
    door.revoke("grace")
    assert door.identify(portrait("grace")).reason == "no_match"


def test_faces_are_cut_and_encoded_as_opencv_does_it(shared_door, face_models):
    with opened(shared_door).reading() as contents:
        pipeline = opened(shared_door).pipeline(contents)
    theirs = cv2.FaceRecognizerSF.create(face_models / SFACE.name, "")
    photo = np.asarray(portrait("eileen").resize((160, 160)))[..., ::-1].copy()
    (face,) = cv2.FaceDetectorYN.create(face_models / YUNET.name, "", (160, 160)).detect(photo)[1]
    aligned = theirs.alignCrop(photo, face)
    expected = theirs.feature(aligned)[0]
    encoded = pipeline.encoder.encode(aligned[None, ..., ::-1])[0]
    assert np.linalg.norm(encoded - expected) < 0.05 * np.linalg.norm(expected)  # its weights have 8 bits
    own = pipeline.vectors(pipeline.read([photo[..., ::-1]]))[0, 0]
    assert own @ expected / np.linalg.norm(own) / np.linalg.norm(expected) > 0.9


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_detect_draws_the_face_where_it_is(degrees, shared_door, tmp_path, command):
    spot = Image.new("L", WEBCAM)
    spot.putpixel((192, 270), 255)
    room(WEBCAM, ("grace", 300, (0.3, 0.6))).rotate(degrees, expand=True).save(photo := tmp_path / "a.png")
    status, output, errors = command(
        "detect", shared_door.path, photo, "--json", "--draw", tmp_path / "drawn"
    )
    (found,) = json.loads(output)["boxes"]
    centre = np.reshape(found["box"], (2, 2)).mean(axis=0)
    assert (status, errors, found["label"]) == (0, "", "face") and (
        tmp_path / "drawn/a.png.boxes.jpg"
    ).exists()
    assert np.abs(centre - spot.rotate(degrees, expand=True).getbbox()[:2]).max() < 20


def test_a_folder_is_enrolled_evaluated_and_audited(face_models, tmp_path, command):
    people, run = write_people(tmp_path / "people"), tmp_path / "run"
    shutil.copytree(people / "grace", people / "hopper")
    Image.new("RGB", WEBCAM).save(people / "eileen" / "2.jpg")
    status, _, errors = command("train", "face", "--data", people, "--out", run, "--models", face_models)
    assert (
        status == 0
        and "eileen/2.jpg: shows no face" in errors
        and "'hopper': these pictures match 'grace'" in errors
    )
    assert revoca.load(run).subjects() == ["eileen", "grace"]
    assert revoca.load(run).verify("eileen", people / "eileen" / "5.jpg")
    in_force = revoca.evaluate(run).metrics["conditions"]["stolen_token"]["in_force"]
    assert (in_force["frr"], in_force["far"]) == pytest.approx((2 / 6, 2 / 12))  # both are hopper's probes
    figures = revoca.load(run).audit().figures
    assert figures["revoked_matches"] == 0 and figures["d_sys_reissue"] < 0.1 and figures["leak"] > 0.9


class Unknown(BioHash):
    follows_cosine = False


def test_a_run_of_commitments_is_ready_at_once(face_models, tmp_path):
    run = revoca.init(tmp_path / "run", models=face_models, protector="commitment")
    run.enroll(
        "grace", [view("grace", number) for number in (1, 2, 5)], token_out=(token := tmp_path / "token")
    )
    decisions = run.verify_each("grace", [view("grace", 3), view("eileen", 3)], token=token)
    assert [(d.accepted, d.score > 0) for d in decisions] == [(True, True), (False, False)]
    assert decisions[0].threshold == pytest.approx(
        0.515, abs=0.003
    )  # the cosine that a default run starts at


def test_thresholds_that_are_worked_out_keep_their_rate_for_a_noisy_protector():
    """The impostors here have the shipped cosines, and meet the real protector under many tokens."""
    protector, rng = BioHash(length=128, bits=64), np.random.default_rng(0)
    default, _ = shipped_thresholds(BioHash(bits=4096, rows=2))
    levels = np.interp(rng.uniform(1, default.scores, (300, 400, 1)), default.ranks, default.levels)
    cosines, scores = np.cos(2 * np.pi * (1 - levels) ** 2), []
    for number, own in enumerate(cosines):
        face, others = unit_length(rng.normal(size=128)), rng.normal(size=(400, 128))
        probes = own * face + np.sqrt(1 - own**2) * unit_length(others - np.outer(others @ face, face))
        gallery = protector.trial_gallery(Enrolled([face[None, None]], [b"%d" % number]))
        scores.append(gallery.score(probes[:, None]))
    threshold = dataclasses.replace(shipped_thresholds(protector)[0], margins=Margins()).level(0.002)
    assert 0.0007 < np.mean(np.array(scores) >= threshold) < 0.003


def test_a_second_name_in_a_folder_spoils_no_thresholds_that_come_from_it(face_models, tmp_path, caplog):
    people = write_people(tmp_path / "people", 3)
    for number in (4, 5):
        (people / "hopper").mkdir(exist_ok=True)
        view("grace", number).save(people / f"hopper/{number}.jpg")
    with opened(
        revoca.train("face", people, tmp_path / "run", models=face_models, protector=Unknown)
    ).reading() as contents:
        assert calibration_in(contents).people == 1  # Eileen
    assert "a threshold needs 10 people" in caplog.text


@pytest.mark.parametrize("begin", [("init",), ("train", "face", "--resume", "--data", "people", "--out")])
def test_an_interrupted_run_is_made_by_the_same_command(
    begin, face_models, tmp_path, monkeypatch, command, refused
):
    monkeypatch.chdir(tmp_path)
    write_people(tmp_path / "people", 2)
    with monkeypatch.context() as patch:
        patch.setattr(ready_runs, "store_split", lambda *_: signal.raise_signal(signal.SIGINT))
        assert "interrupted" in refused(*begin, "run", "--models", face_models)
    assert "holds no trained model" in refused("identify", "run", "people/grace/1.jpg")
    assert command(*begin, "run", "--models", face_models)[0] == 0
    assert command("identify", "run", "people/grace/1.jpg")[0] == (begin == ("init",))
    assert len(list(tmp_path.glob("run/model-*"))) == 1


def test_an_empty_run_is_measured_on_a_folder(door, tmp_path, refused):
    assert "give --data" in refused("evaluate", door.path) and "give --data" in refused("audit", door.path)
    figures = revoca.evaluate(door, data=write_people(tmp_path / "people")).metrics["conditions"][
        "stolen_token"
    ]
    assert (figures["genuine"], figures["in_force"]["frr"], figures["in_force"]["far"]) == (4, 0, 0)
    assert door.subjects() == ["grace"]


def test_what_a_face_run_cannot_do_is_refused_by_name(shared_door, tmp_path, refused):
    run = shared_door.path
    assert "exists already" in refused("init", run)
    assert "no Keras model" in refused("export", run, "--out", tmp_path)
    assert "this run finds faces" in refused("detect", run, "a.jpg", "--crops", tmp_path)
    assert "unless you name an encoder" in refused("init", tmp_path / "new", "--set", "input_std=2")
    assert "takes no faces" in refused(
        "train", "fdfnet", "--data", write_people(tmp_path / "p"), "--out", tmp_path / "new", "--find-faces"
    )


def test_threads_and_a_forked_child_decide_alike(shared_door):
    view("grace", 4).save(photo := io.BytesIO(), "JPEG")

    def score(_=None):
        return shared_door.verify("grace", photo.getvalue()).score

    expected, forking = score(), multiprocessing.get_context("fork")
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(score, range(9))) == {expected}
    scores = forking.SimpleQueue()
    (child := forking.Process(target=lambda: scores.put(score()), daemon=True)).start()
    child.join(60)
    assert child.exitcode == 0 and scores.get() == expected
