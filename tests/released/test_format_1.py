"""Runs that release 159e58e made go on working. `make_format_1.py` says how they were made."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import revoca
from fdfnet_tf.recipe import FAST
from revoca.api.run import opened
from revoca.synthetic.sets import write_subjects
from revoca.training.plan import TrainingPlan
from revoca_core.storage import folder_vault, sqlite_tables
from revoca_core.storage.whole_files import write_whole

RECORDED = json.loads(Path(__file__).with_name("format-1.json").read_text())
PICTURES = {"dse": "faces", "fast": "knuckles", "paper": "knuckles", "hand": "hands"}


def assert_recorded_scores(run, name):
    recorded = RECORDED[name]
    probes = [run.path.parent / probe for probe in recorded["probes"]]
    for subject, scores in recorded["scores"].items():
        # Another processor rounds differently, which can flip a bit of a hash.
        assert [d.score for d in run.verify_each(subject, probes)] == pytest.approx(scores, abs=0.012)


@pytest.mark.parametrize("name", PICTURES)
def test_a_released_run_gives_its_recorded_scores(name, pinned):
    run, recorded = revoca.load(pinned / name), RECORDED[name]
    assert run.subjects() == recorded["subjects"]
    assert run.verify(run.subjects()[0], pinned / recorded["probes"][0]).threshold == recorded["threshold"]
    assert_recorded_scores(run, name)


@pytest.mark.parametrize("name", ["detector", "hand"])
def test_a_released_detector_finds_its_recorded_boxes(name, pinned):
    recorded = RECORDED["detector"]
    found = revoca.load(pinned / name).detect(pinned / recorded["photo"])
    nearest = np.abs(np.array(recorded["boxes"])[:, None] - found.boxes).max(axis=-1).argmin(axis=1)
    assert len(found) == 12 and [found.labels[index] for index in nearest] == recorded["labels"]
    np.testing.assert_allclose(found.boxes[nearest], recorded["boxes"], atol=0.5)


def format_of(run):
    return json.loads((run.path / "run.json").read_text())["format"]


def files_of(run):
    return {path.name: path.read_bytes() for path in run.path.glob("[!.]*") if path.is_file()}


def own_pictures(run, subject):
    return sorted((run.path.parent / PICTURES[run.path.name] / subject).glob("[1-3].*"))


def blurred(path):
    image = Image.open(path)
    soft = path.parent.parent.with_name(f"blurred-{path.stem}.png")
    image.filter(ImageFilter.GaussianBlur(1.5)).save(soft)
    return soft


def knuckles_of_others(pinned, people):
    folder = write_subjects(pinned / "others", "knuckle", range(100, 100 + people), 5)
    for path in folder.glob("*/*.png"):
        Image.open(path).resize((48, 24), Image.Resampling.BILINEAR).save(path)
    return folder


@pytest.mark.parametrize("name", PICTURES)
def test_reading_never_migrates_and_neither_does_a_refusal_or_a_revocation(name, pinned):
    run = revoca.load(pinned / name)
    before, subject = files_of(run), run.subjects()[-1]
    pictures = own_pictures(run, subject)
    assert run.identify(pictures[0]).score == run.verify(subject, pictures[0]).score
    figures = revoca.evaluate(run, out=pinned / "report").metrics["conditions"].values()
    assert [row["in_force"]["threshold"] for row in figures if "in_force" in row] == [
        RECORDED[name]["threshold"]
    ]
    with pytest.raises(revoca.RefusedError) as refusal:
        run.enroll(subject, map(blurred, pictures), replace=True)
    assert refusal.value.reason == "poor_quality" and files_of(run) == before
    run.revoke(subject)
    assert format_of(run) == 1 and run.subjects() == RECORDED[name]["subjects"][:-1]


@pytest.mark.parametrize("name", PICTURES)
def test_calibrate_brings_the_gate_and_keeps_the_scores(name, pinned):
    run = revoca.load(pinned / name)
    assert run.calibrate().for_claims() == RECORDED[name]["threshold"] and format_of(run) == 2
    assert_recorded_scores(revoca.load(run.path), name)
    pictures = list(map(blurred, own_pictures(run, run.subjects()[0])))
    shutil.rmtree(pinned / PICTURES[name])  # the gate is stored, and needs them no more
    with pytest.raises(revoca.RefusedError, match=": blurred"):
        revoca.load(run.path).enroll("new", pictures)


@pytest.mark.parametrize("name", ["fast", "paper", "hand"])
def test_the_first_enrolment_brings_the_gate(name, pinned):
    run = revoca.load(pinned / name)
    picture = own_pictures(run, run.subjects()[0])[0]
    run.enroll("alias", picture, allow_duplicate=True)
    reopened = revoca.load(run.path)
    assert format_of(run) == 2 and reopened.verify("alias", picture)
    assert_recorded_scores(reopened, name)


def test_a_released_dse_run_enrols(pinned):
    run = revoca.load(pinned / "dse")
    run.revoke(*run.subjects()[4:])
    for folder, faces, count in (("others", range(100, 125), 10), ("new", [200], 10)):
        for path in write_subjects(pinned / folder, "face", faces, count).glob("*/*.png"):
            Image.open(path).resize((32, 32), Image.Resampling.BILINEAR).save(path)
    run.calibrate(far=0.01, strangers=pinned / "others")
    run.enroll("new", pictures := sorted(pinned.glob("new/*/*.png")), allow_duplicate=True)
    assert format_of(run) == 2 and run.subjects() == [*RECORDED["dse"]["subjects"][:4], "new"]
    assert any(run.verify_each("new", pictures)) and any(
        run.verify_each("face-0", own_pictures(run, "face-0"))
    )


def test_without_its_training_images_a_run_enrols_nobody_until_it_gets_good_pictures(
    pinned, command, refused
):
    run, moved = revoca.load(pinned / "fast"), (pinned / "knuckles").rename(pinned / "moved")
    enrol = ("enroll", run.path, "knuckle-0", moved / "knuckle-0" / "1.png", "--replace")
    assert "calibrate RUN --strangers DIR" in refused(*enrol)
    assert command("calibrate", run.path, "--far", 0.002)[0] == 0
    assert "needs 10 people" in refused("calibrate", run.path, "--strangers", knuckles_of_others(pinned, 3))
    assert format_of(run) == 1
    status, _, errors = command("calibrate", run.path, "--strangers", moved)  # these are no strangers
    assert status == 0 and "gained its quality gate, but no new thresholds" in errors and format_of(run) == 2
    assert command(*enrol)[0] == 0
    assert "blurred" in refused("enroll", run.path, "new", blurred(enrol[3])).split(": ", 2)[2]


def test_strangers_give_a_run_both_its_gate_and_its_thresholds(pinned):
    run, moved = revoca.load(pinned / "fast"), (pinned / "knuckles").rename(pinned / "moved")
    assert run.calibrate(strangers=knuckles_of_others(pinned, 16)).source == "strangers"
    with pytest.raises(revoca.RefusedError, match=": blurred"):
        run.enroll("new", blurred(moved / "knuckle-0" / "1.png"))


def test_a_gate_from_poor_stand_ins_gives_way_to_the_training_images(pinned):
    run, moved = revoca.load(pinned / "fast"), (pinned / "knuckles").rename(pinned / "moved")
    for path in (soft := knuckles_of_others(pinned, 16)).glob("*/*.png"):
        blurred(path).replace(path)
    run.calibrate(strangers=soft)
    run.enroll("soft", picture := soft / "knuckle-100" / "1.png", allow_duplicate=True)
    moved.rename(pinned / "knuckles")
    shutil.move(picture, picture := pinned / "picture.png")
    shutil.rmtree(soft)
    run.calibrate()
    with pytest.raises(revoca.RefusedError, match=": blurred"):
        run.enroll("soft", picture, replace=True)


def test_a_small_team_gains_its_gate_from_its_own_pictures_after_a_move(pinned):
    run = revoca.load(pinned / "hand")
    run.calibrate(strangers=(pinned / "hands").rename(pinned / "moved"))
    assert format_of(run) == 2


def test_a_kill_during_the_migration_leaves_format_1_as_it_was_or_format_2_with_its_gate(pinned, monkeypatch):
    """Each step that lasts is a file written whole or a commit, and the run is copied around each."""
    run, copies = revoca.load(pinned / "fast"), []

    def copy():
        copies.append(shutil.copytree(run.path, pinned / f"copy-{len(copies)}"))

    @contextlib.contextmanager
    def transaction(*arguments, original=sqlite_tables.transaction, **options):
        with original(*arguments, **options) as tables:
            yield tables
        copy()

    with monkeypatch.context() as patch:
        patch.setattr(sqlite_tables, "transaction", transaction)
        patch.setattr(folder_vault, "write_whole", lambda *given: [copy(), write_whole(*given), copy()])
        run.enroll("alias", own_pictures(run, "knuckle-0")[0], allow_duplicate=True)

    def state(run):
        assert_recorded_scores(run, "fast")
        with opened(run).reading() as contents:
            gated = "gate" in contents.state["files"] and bool(contents.file("gate"))
        return format_of(run), gated, "alias" in run.subjects()

    states = [state(revoca.load(path)) for path in copies]
    assert list(dict.fromkeys(states)) == [
        (1, False, False),
        (1, True, False),
        (2, True, False),
        (2, True, True),
    ]
    halfway = revoca.load(copies[states.index((1, True, False))])
    halfway.calibrate()
    assert state(halfway) == (2, True, False)


def test_a_migration_and_a_rekey_by_another_process_do_not_undo_each_other(pinned, tmp_path):
    stale, key = revoca.load(pinned / "fast"), tmp_path / "new.key"
    revoca.load(stale.path).rekey(key)
    stale.calibrate()
    revoca.load(stale.path, key_file=key).calibrate()
    assert format_of(stale) == 2
    stale.rekey(key)
    assert format_of(revoca.load(stale.path, key_file=key)) == 2


def test_a_released_run_keeps_the_recipe_that_it_was_trained_by(pinned):
    run = revoca.load(pinned / "fast")
    with opened(run).reading() as contents:
        assert (
            TrainingPlan.of(opened(run), opened(run).pipeline(contents).finder).recipe.flawed
            == 0
            < FAST.flawed
        )


def test_an_unfinished_released_run_resumes(pinned):
    fields = RECORDED["unfinished"]["fields"]
    run = revoca.train("fdfnet", pinned / "knuckles", pinned / "unfinished", resume=True, **fields)
    assert format_of(run) == 2 and run.subjects() == RECORDED["fast"]["subjects"]


@pytest.mark.parametrize(
    ("name", "models"),
    [("dse", ["dse"]), ("fast", ["fdfnet"]), ("paper", ["fdfnet"]), ("hand", ["fdfnet", "detector"])],
)
def test_a_released_run_exports(name, models, pinned):
    import tensorflow as tf

    run = revoca.load(pinned / name)
    versions = run.export(pinned / "models")
    assert [version.parent.name for version in versions] == models and format_of(run) == 1
    assert set(tf.saved_model.load(str(versions[0])).signatures) == {"serving_default", "encoded"}


def test_a_name_that_only_format_1_allowed_can_be_revoked(pinned):
    run, name = revoca.load(pinned / "fast"), "A" * 300
    with opened(run).writing() as contents:
        contents.put([contents.row("knuckle-0")._replace(subject=name)])
    assert run.revoke(name) == [name] and name not in run.subjects()
