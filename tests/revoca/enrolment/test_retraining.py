"""DSE's enrolment, with a stand-in for its network. `test_trained_models.py` enrols with a real one."""

import pytest

import revoca
from revoca.enrolment import retraining
from revoca.synthetic.sets import write_subjects

pytestmark = pytest.mark.usefixtures("no_training")


def photos(folder):
    return [folder / f"{number}.png" for number in range(1, 11)]


def files_of(run):
    return {path: path.read_bytes() for path in run.path.glob("[!.]*")}


@pytest.fixture
def team(small, tmp_path):
    """Trains on the first faces, all of whose pictures enrol."""

    def train(people, pictures=10, **options):
        data = write_subjects(tmp_path / "data", "face", range(people), pictures)
        return revoca.train("dse", data, tmp_path / "run", shots="all", **small["dse"], **options)

    return train


def test_two_enrol_in_a_row_and_no_revoked_subject_comes_back(dse, faces, other_faces, tmp_path, monkeypatch):
    newcomers, train_model = write_subjects(tmp_path / "new", "face", (200, 201), 10), retraining.train_model
    dse.calibrate(strangers=other_faces)
    dse.revoke("face-0")

    def train_while_someone_is_revoked(*arguments):
        revoca.load(dse.path).revoke("face-1")
        return train_model(*arguments)

    dse.enroll("face-200", photos(newcomers / "face-200"), allow_duplicate=True)
    monkeypatch.setattr(retraining, "train_model", train_while_someone_is_revoked)
    dse.enroll("face-201", photos(newcomers / "face-201"), allow_duplicate=True)
    assert dse.subjects() == [f"face-{number}" for number in (*range(2, 15), 200, 201)]
    for subject in dse.subjects():
        folder = (newcomers if (newcomers / subject).exists() else faces) / subject
        assert sum(map(bool, dse.verify_each(subject, photos(folder)))) >= 7
    assert len(list(dse.path.glob("model-*"))) == len(list(dse.path.glob("keras-*"))) == 1


@pytest.mark.parametrize(("owner", "name"), [(0, "face-0"), (-1, "new")])
def test_an_enrolment_that_would_lock_somebody_out_changes_nothing(
    owner, name, team, other_faces, no_training, caplog
):
    no_training.wrong = (1,)
    before = files_of(run := team(3))
    assert "rejects 'face-1' even on" in caplog.text
    no_training.wrong = (1, owner)  # face-1 is locked out already, and so stands in nobody's way
    with pytest.raises(
        revoca.TrainingError, match=f"nothing was changed, because the new network rejects '{name}';"
    ):
        run.enroll("new", photos(other_faces / "face-100"))
    assert files_of(run) == before


def test_a_stranger_who_was_enrolled_and_revoked_does_not_block_the_next_enrolment(team, other_faces):
    run = team(10, strangers=other_faces)
    for subject in ("face-100", "face-101"):
        run.enroll(subject, photos(other_faces / subject), allow_duplicate=True)
        run.revoke(subject)
    assert run.calibrate().people == 28


def test_a_missing_image_stops_an_enrolment_with_nothing_changed(team, other_faces, tmp_path):
    before, data, new = files_of(run := team(3, 2)), tmp_path / "data", other_faces / "face-100" / "1.png"
    (data / "face-1" / "2.png").unlink()
    with pytest.raises(revoca.InputError, match=r"missing or changed.*face-1/2.png"):
        run.enroll("new", new)
    with pytest.raises(revoca.RefusedError, match="enrol 'face-0' already"):
        run.enroll("new", data / "face-0" / "1.png")
    with pytest.raises(revoca.InputError, match="pass paths"):
        run.enroll("new", new.read_bytes())
    assert files_of(run) == before


def test_a_small_team_is_refused_until_strangers_calibrate_it(
    team, other_faces, tmp_path, command, refused, caplog
):
    run, data = team(4), tmp_path / "data"
    assert "accept nobody" in caplog.text
    assert "--strangers" in refused("verify", run.path, "face-0", data / "face-0" / "1.png")
    assert "has used these photos" in refused("calibrate", run.path, "--strangers", data)
    assert command("calibrate", run.path, "--strangers", other_faces)[0] == 0
    visitors = list(write_subjects(tmp_path / "visitors", "face", range(300, 340), 5).glob("*/*"))
    claims = [bool(decision) for subject in run.subjects() for decision in run.verify_each(subject, visitors)]
    assert sum(claims) <= 0.03 * len(claims) and any(run.verify_each("face-0", photos(data / "face-0")))


def test_an_enrolment_that_could_not_be_calibrated_is_refused_before_training(
    dse, other_faces, refused, no_training
):
    dse.revoke(*dse.subjects()[3:])
    image = other_faces / "face-100" / "1.png"
    assert (
        "--strangers" in refused("enroll", dse.path, "new", image, "--allow-duplicate")
        and not no_training.seen
    )
    dse.revoke(everybody=True)
    with pytest.raises(revoca.NotCalibratedError, match="nobody is enrolled"):
        dse.calibrate(strangers=other_faces)
    dse.enroll("new", photos(image.parent))
    assert dse.subjects() == ["new"]


def test_a_run_is_told_where_its_images_have_moved(team, tmp_path, command, refused):
    run = team(3, strangers=write_subjects(tmp_path / "others", "face", range(100, 130), 12))
    run.enroll(
        "late",
        photos(write_subjects(tmp_path / "late", "face", [200], 10) / "face-200"),
        allow_duplicate=True,
    )
    (moved := tmp_path / "a much longer name").mkdir()
    for name in ("data", "others", "late"):
        (tmp_path / name).rename(moved / f"old {name}")
    newcomer = photos(write_subjects(tmp_path / "new", "face", [201], 10) / "face-201")
    assert "`revoca relocate RUN DIR`" in refused("enroll", run.path, "new", *newcomer, "--allow-duplicate")
    assert "holds none of the images" in refused("relocate", run.path, tmp_path / "new")
    status, output, errors = command("relocate", run.path, moved / "old data")
    assert (status, output) == (0, "Found 30 images\n") and "(late)" in errors
    assert run.relocate(moved) == 400 and run.audit().figures["revoked_matches"] == 0
    run.enroll("new", newcomer, allow_duplicate=True)
    assert run.subjects() == ["face-0", "face-1", "face-2", "late", "new"]
    assert run.verify("face-1", moved / "old data/face-1/1.png")
