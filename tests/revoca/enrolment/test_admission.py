"""What enrolment refuses, on synthetic subjects. `benchmarks/enrolment.py` measures it on real ones."""

import contextlib
import io
import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import revoca
from revoca import RefusedError
from revoca.admission.guard_fitting import guard_of
from revoca.admission.score_levels import ScoreLevels
from revoca.api.run import opened
from revoca.cli import main
from revoca.evaluation.trial import trial
from revoca.synthetic.faces import draw_face
from revoca.synthetic.hands import draw_hand
from revoca.synthetic.knuckles import draw_knuckle
from revoca.synthetic.sets import write_subjects


def knuckle(subject, *samples):
    return [draw_knuckle(subject, sample) for sample in samples or range(1, 7)]


def blurred(photo, sigma=3):
    return np.asarray(Image.fromarray(photo).filter(ImageFilter.GaussianBlur(sigma)))


def blur_files(paths, sigma=3):
    for path in paths:
        Image.fromarray(blurred(np.asarray(Image.open(path)), sigma)).save(path)


def saved(folder, photos):
    folder.mkdir(parents=True)
    for number, photo in enumerate(photos, 1):
        Image.fromarray(photo).save(folder / f"{number}.png")
    return [folder / f"{number}.png" for number in range(1, len(photos) + 1)]


def reason(run, subject, photos, **options):
    """Why the enrolment is refused, or None. It is taken back, so that each try meets the same vault."""
    try:
        run.enroll(subject, photos, **options)
    except RefusedError as error:
        return error.reason
    run.revoke(subject)
    return None


def files_of(run):
    return {path: path.read_bytes() for path in run.path.glob("[!.]*")}


def test_a_flawed_picture_is_refused_by_name_and_with_what_to_change(fdfnet, tmp_path, refused):
    good, soft, negative = knuckle(100, 1, 2, 3)
    paths, before = saved(tmp_path / "new", [good, blurred(soft), 255 - negative]), files_of(fdfnet)
    message = refused("enroll", fdfnet.path, "new", *paths)
    assert f"{paths[1]}: blurred or too small; focus" in message and f"{paths[2]}: a negative" in message
    assert str(paths[0]) not in message and files_of(fdfnet) == before
    with pytest.raises(RefusedError, match=r"^image 2 <array 64x128>: blurred") as caught:
        fdfnet.enroll("new", [good, blurred(soft)], allow_duplicate=True)
    assert pickle.loads(pickle.dumps(caught.value)).reason == "poor_quality"


def test_honest_enrolments_pass_and_mixed_and_repeated_ones_do_not(pinned):
    """The network is tiny, and rejects about half of a newcomer's own probes."""
    run = revoca.load(pinned / "fast")
    honest = [reason(run, "new", knuckle(subject)) for subject in range(100, 140)]
    mixed = [reason(run, "new", knuckle(s, 1, 2, 3) + knuckle(s + 50, 1, 2, 3)) for s in range(100, 140)]
    again = [reason(run, "new", knuckle(subject, *range(20, 26))) for subject in range(30)]
    assert honest.count(None) >= 30 and mixed.count("mixed") >= 33 and again.count("duplicate") >= 26


def test_trying_again_gets_no_mixture_in(pinned):
    """The second picture fades into a stranger's, so that some of the pairs lie close to the level."""
    run = revoca.load(pinned / "fast")
    run.calibrate()
    answers = []
    for subject in range(100, 104):
        (first, second), (stranger,) = knuckle(subject, 1, 2), knuckle(subject + 50, 1)
        for share in np.linspace(0, 1, 21):
            photos = [first, np.uint8((1 - share) * second + share * stranger)]
            answers.append({reason(run, "new", photos, allow_duplicate=True) for _ in range(3)})
    assert {None} in answers and {"mixed"} in answers
    assert all(len(given) == 1 for given in answers)


def test_an_enrolment_has_a_limit_on_its_pictures(pinned):
    with pytest.raises(revoca.RevocaError, match="501 images of one subject; give at most 500"):
        revoca.load(pinned / "fast").enroll("new", [b""] * 501)


def test_the_odd_picture_is_the_one_that_is_named(fdfnet, tmp_path, refused):
    paths = saved(tmp_path / "new", knuckle(1, 1) + knuckle(0, 1, 2, 3, 4))
    message = refused("enroll", fdfnet.path, "new", *paths, "--allow-duplicate")
    assert message.startswith(f"revoca: {paths[0]}: not the same subject as in {paths[1]}, ")


def test_a_duplicate_is_refused_with_the_name_that_it_matches(fdfnet, knuckles, command, refused):
    photos = sorted(knuckles.glob("knuckle-7/[1-4].png"))
    assert "match 'knuckle-7'" in refused("enroll", fdfnet.path, "alias", *photos)
    assert "match 'knuckle-7'" in refused("enroll", fdfnet.path, "knuckle-8", *photos, "--replace")
    assert command("enroll", fdfnet.path, "knuckle-7", *photos, "--replace")[0] == 0
    assert command("enroll", fdfnet.path, "alias", *photos, "--allow-duplicate")[0] == 0
    fdfnet.revoke("alias", "knuckle-7")
    assert command("enroll", fdfnet.path, "alias", *photos)[0] == 0


def test_a_vault_that_has_outgrown_its_calibration_still_searches_and_refuses_duplicates(fdfnet):
    before, calibration = fdfnet.identify(knuckle(0, 1)), fdfnet.calibrate(search_rate=1e-4)
    after = fdfnet.identify(knuckle(0, 1))
    assert after.subject == "knuckle-0" and after.threshold > calibration.levels[0] >= before.threshold - 1e-6
    fdfnet.enroll("new", knuckle(100, 1))
    assert reason(fdfnet, "alias", knuckle(100, 1)) == "duplicate"


def test_of_parallel_enrolments_of_one_finger_only_one_succeeds(fdfnet, other_knuckles):
    """Every process has done all that it can do outside the write before any of them writes."""
    code = """import sys, revoca
from revoca.runs.sealed_run import SealedRun
writing = SealedRun.writing
def when_told(store):
    print(flush=True); input()
    return writing(store)
SealedRun.writing = when_told
try:
    revoca.load(sys.argv[1]).enroll(sys.argv[2], sys.argv[3])
except revoca.RefusedError as error:
    print(error.reason)"""
    photo, pipes = other_knuckles / "knuckle-100" / "1.png", {"stdin": -1, "stdout": -1, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", code, fdfnet.path, n, photo], **pipes) for n in "abcd"]
    assert [worker.stdout.readline() for worker in workers] == ["\n"] * 4
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert sorted(worker.communicate()[0] for worker in workers) == ["", *["duplicate\n"] * 3]
    assert len(fdfnet.subjects()) == 31


@pytest.fixture
def with_blurred_subjects(small, tmp_path, no_training):
    """A run without thresholds. All of knuckle-1's enrolment pictures are blurred, and one of knuckle-2's."""
    data = write_subjects(tmp_path / "data", "knuckle", range(20), 8)
    blur_files([*data.glob("knuckle-1/[1-6].png"), data / "knuckle-2" / "3.png"])
    flags = [f"--set={name}={value}" for name, value in {**small["fdfnet"], "calibrate": False}.items()]
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        assert main(["train", "fdfnet", f"--data={data}", f"--out={data}-run", "--shots=6", *flags]) == 0
    return Path(f"{data}-run"), errors.getvalue()


def test_training_names_flawed_pictures_and_enrols_nobody_from_them(with_blurred_subjects):
    path, errors = with_blurred_subjects
    assert "knuckle-1/6.png, knuckle-2/3.png: blurred" in errors and "good picture: 'knuckle-1'" in errors
    run = revoca.load(path)
    assert run.subjects() == [f"knuckle-{n}" for n in range(20) if n != 1]
    with opened(run).reading() as contents:
        pipeline, row = opened(run).pipeline(contents), contents.row("knuckle-2")
    vectors = pipeline.vectors(pipeline.read(knuckle(2, 1, 2, 4, 5, 6)))
    assert row.template == pipeline.protector.enrol(vectors, opened(run).token(row.nonce))


def test_a_run_without_thresholds_checks_its_enrolments_too(pinned):
    run = revoca.load(pinned / "fast")
    with opened(run).writing() as contents:
        contents.update({}, calibration=None)
    run.enroll("knuckle-0", knuckle(0), replace=True)
    again = [reason(run, "alias", knuckle(subject, *range(20, 26))) for subject in range(20)]
    mixed = [reason(run, "new", knuckle(s, 1, 2, 3) + knuckle(s + 50, 1, 2, 3)) for s in range(100, 120)]
    honest = [reason(run, "new", knuckle(subject)) for subject in range(100, 120)]
    assert again.count("duplicate") >= 16 and mixed.count("mixed") >= 15 and honest.count(None) >= 14


def test_refused_pictures_do_not_loosen_the_check_for_mixtures(pinned):
    def levels():
        run = revoca.load(pinned / "fast")
        return guard_of(
            opened(run), trial(opened(run)).pipeline, ScoreLevels.of, pinned / "more"
        ).levels.honest

    paths = [saved(pinned / "more" / f"other-{n}", knuckle(100 + n)) for n in range(4)]
    clean = levels()
    blur_files([first for first, *_ in paths])
    assert levels() == pytest.approx(clean, abs=0.015)


def test_training_enrols_no_file_under_a_second_name(small, tmp_path, caplog, no_training):
    data = write_subjects(tmp_path / "data", "knuckle", range(3), 4)
    shutil.copytree(data / "knuckle-1", data / "second")
    run = revoca.train("fdfnet", data, tmp_path / "run", **small["fdfnet"])
    assert "second/2.png: the same file enrols 'knuckle-1'" in caplog.text and "second" not in run.subjects()
    shutil.rmtree(data / "second")
    assert revoca.evaluate(run).metrics["data"]["subjects"] == 3


def test_strangers_of_another_kind_do_not_become_the_gates_standard(other_knuckles, tmp_path, refused):
    data = write_subjects(tmp_path / "data", "face", range(4), 10)
    flags = ["--data", data, "--strangers", other_knuckles, "--out", tmp_path / "run"]
    assert "unlike those that the run was trained on" in refused("train", "dse", *flags)


def test_a_damaged_row_can_be_replaced(pinned):
    run = revoca.load(pinned / "fast")
    with contextlib.closing(sqlite3.connect(run.path / "vault.sqlite")) as database, database:
        database.execute("UPDATE templates SET nonce = randomblob(16) WHERE subject = 'knuckle-1'")
    run.enroll("knuckle-1", knuckle(1, 1), replace=True)
    assert run.identify(knuckle(1, 1)).subject == "knuckle-1"


def test_other_data_passes_the_gate_for_the_rates_in_force(pinned):
    run, data = revoca.load(pinned / "fast"), write_subjects(pinned / "soft", "knuckle", range(100, 104), 9)
    run.calibrate()
    blur_files(data.glob("*/*.png"))
    metrics = revoca.evaluate(run, data=data).metrics
    assert metrics["data"]["enrolment samples that the quality gate refused"] == 32
    assert [metrics["conditions"]["stolen_token"]["in_force"][rate] for rate in ("frr", "far")] == [1, 0]


def test_the_gate_changes_no_protocol_and_shows_in_the_rates_in_force(with_blurred_subjects, other_knuckles):
    run = revoca.load(with_blurred_subjects[0])
    assert "in_force" not in revoca.evaluate(run).metrics["conditions"]["stolen_token"]
    run.calibrate(far=0.02, strangers=other_knuckles)
    metrics = revoca.evaluate(run).metrics
    figures, probes = metrics["conditions"]["stolen_token"], [p for s in range(20) for p in knuckle(s, 7, 8)]
    assert (
        figures["genuine"] == 40 and metrics["data"]["enrolment samples that the quality gate refused"] >= 7
    )
    accepted = np.zeros((20, 40), bool)
    for subject in run.subjects():
        accepted[int(subject.split("-")[1])] = list(map(bool, run.verify_each(subject, probes)))
    own = np.arange(20)[:, None] == np.arange(40) // 2
    assert figures["in_force"]["frr"] == pytest.approx(1 - accepted[own].mean())
    assert figures["in_force"]["far"] == pytest.approx(accepted[~own].mean(), abs=2 / 760)


def test_dse_refuses_flawed_and_repeated_faces_before_it_trains(dse, tmp_path, no_training):
    soft = saved(tmp_path / "soft", [blurred(draw_face(200, n), 5) for n in range(5)])
    again = saved(tmp_path / "again", [draw_face(3, n) for n in range(30, 40)])
    assert reason(dse, "new", soft) == "poor_quality"
    with pytest.raises(RefusedError, match="match 'face-3'"):
        dse.enroll("new", again)
    assert not no_training.seen
    assert (
        reason(dse, "new", again, allow_duplicate=True) is reason(dse, "face-3", again, replace=True) is None
    )


def test_a_dse_network_never_sees_the_pictures_that_were_refused(small, tmp_path, no_training):
    data = write_subjects(tmp_path / "data", "face", range(15), 5)
    blur_files(data.glob("face-4/[1-4].png"), 5)
    run = revoca.train("dse", data, tmp_path / "run", shots=4, split="first", calibrate=False, **small["dse"])
    (seen,) = no_training.seen
    assert "face-4" not in run.subjects() and len(seen.tokens) == 14 and len(seen.samples) <= 56
    assert revoca.evaluate(run).metrics["data"]["subjects"] == 14


def test_hands_are_checked_as_knuckles_are(pinned):
    run = revoca.load(pinned / "hand")
    run.calibrate(strangers=write_subjects(pinned / "others", "hand", range(100, 114), 6))
    hands = {subject: [draw_hand(subject, n)[0] for n in (1, 2)] for subject in (0, 200, 201)}
    assert reason(run, "new", hands[200]) is None
    assert reason(run, "new", [blurred(photo, 1.5) for photo in hands[200]]) == "poor_quality"
    assert reason(run, "new", hands[200] + hands[201]) == "mixed"
    assert reason(run, "new", hands[0]) == "duplicate"
    assert reason(run, "new", [hands[200][0], np.zeros_like(hands[200][0])]) == "nothing_found"


def test_every_rejection_has_its_reason_and_the_other_images_are_still_judged(pinned, tmp_path, command):
    own, other = (np.asarray(Image.open(pinned / f"hands/hand-{n}/4.jpg")) for n in (0, 1))
    paths = saved(tmp_path / "door", [np.zeros_like(own), own, other])
    for words in (("verify", pinned / "hand", "hand-0"), ("identify", pinned / "hand")):
        revoca.load(pinned / "hand").revoke(*["hand-1"] * (words[0] == "identify"))
        status, output, errors = command(*words, *paths, "--json")
        reasons = [json.loads(line)["reason"] for line in output.splitlines()]
        assert (status, errors, reasons) == (1, "", ["nothing_found", None, "no_match"])
        status, output, _ = command(*words, paths[0])
        assert status == 1 and "(nothing_found): " in output and "with the fingers apart" in output


@pytest.mark.parametrize(("name", "pictures"), [("fast", "knuckles/knuckle"), ("dse", "faces/face")])
def test_a_picture_that_fails_the_texture_test_is_told_from_an_impostor(name, pictures, pinned):
    run, blank = revoca.load(pinned / name), np.full((64, 64), 128, np.uint8)
    decisions = run.verify_each(run.subjects()[0], [blank, pinned / f"{pictures}-1/1.png"])
    assert [(d.accepted, d.reason) for d in decisions] == [(False, "poor_quality"), (False, "no_match")]
    assert "focus, light and framing" in decisions[0].advice and decisions[1].advice is None
    run.revoke(everybody=True)
    assert [d.reason for d in run.identify_each([blank, pinned / f"{pictures}-1/1.png"])] == [
        "poor_quality",
        "no_match",
    ]


def test_a_photo_of_two_hands_is_taken_again(pinned, monkeypatch):
    from revoca_core.finders.boxes import Boxes
    from roi_detector.detector import Detector

    photo, boxes = draw_hand(0, 1)
    both = Boxes.certain(np.vstack([boxes.boxes, np.add(boxes.boxes, [384, 0, 384, 0])]), boxes.labels * 2)
    monkeypatch.setattr(Detector, "detect", lambda *_: both)
    decision = revoca.load(pinned / "hand").verify("hand-0", np.hstack([photo, photo]))
    assert (decision.accepted, decision.reason) == (False, "several_found")
