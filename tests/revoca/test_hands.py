"""From photos of synthetic hands to fused templates."""

import json
import re

import numpy as np
import pytest
from PIL import Image

import revoca
from revoca import RevocaError
from revoca.cli.detection_files import Detections
from revoca.synthetic.hands import draw_hand
from revoca.synthetic.sets import write_labelled_hands
from revoca_core.data.datasets import scan
from roi_detector.yolo.sets import read_yolo


def test_the_detector_is_reported_by_class(detector, tmp_path):
    classes = revoca.evaluate(detector, data=write_labelled_hands(tmp_path / "boxes", 1, 8)).metrics[
        "classes"
    ]
    assert list(classes) == ["major", "minor", "nail"]
    assert all(
        row["ap50"] > 0.9 and row["accuracy50"] > 0.8 and row["boxes"] == 32 for row in classes.values()
    )


def test_detect_prints_boxes_of_the_upright_photo_and_writes_only_where_told(detector, tmp_path, command):
    pixels, truth = draw_hand(0, 1)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(photo := tmp_path / "ada_1.png", exif=exif)
    folders = [f"--{name}={tmp_path / name}" for name in ("draw", "crops", "labels")]
    status, output, _ = command("detect", detector.path, photo, "--json", *folders)
    boxes = json.loads(output)["boxes"]
    centres = np.array([box["box"] for box in boxes]).reshape(-1, 2, 2).mean(axis=1)
    nearest = np.linalg.norm(truth.centres[:, None] - centres, axis=-1).argmin(axis=1)
    assert status == 0 and tuple(boxes[index]["label"] for index in nearest) == truth.labels
    assert np.abs(centres[nearest] - truth.centres).max() < 8
    assert Image.open(tmp_path / "draw" / "ada_1.png.boxes.jpg").size == (384, 384)
    assert len(list(tmp_path.glob("crops/*/ada-finger[1-4]/ada_1.png"))) == 12
    assert len(read_yolo(tmp_path / "labels" / "data.yaml").train[0].boxes) == len(boxes)


def test_the_report_compares_parts_fingers_and_the_hand(hand, tmp_path):
    figures = revoca.evaluate(hand, out=tmp_path, scores=True).metrics["conditions"]
    parts = [figures[f"{part}.stolen_token"] for part in ("major", "minor", "nail")]
    assert (figures["stolen_token"]["genuine"], figures["finger.stolen_token"]["genuine"]) == (4, 16)
    assert (
        figures["stolen_token"]["di"]
        > figures["finger.stolen_token"]["di"]
        > max(part["di"] for part in parts)
    )


def test_a_hand_run_carries_its_detector_and_says_what_is_missing(hand, hands):
    photo = np.array(Image.open(hands / "hand-0" / "4.jpg"))
    assert [bool(hand.verify(subject, photo)) for subject in ("hand-0", "hand-1")] == [True, False]
    assert len(hand.detect(photo)) >= 12
    photo[:, 150:] = photo[0, 0]
    for picture in (photo, np.zeros_like(photo)):
        decision = hand.verify("hand-0", picture)
        assert not decision and re.match(
            r"found both knuckles of [0-2] of the hand's 4 fingers", decision.advice
        )


@pytest.mark.plots
@pytest.mark.parametrize("fusion", ["separate", "sum"])
def test_ready_cropped_parts_train_and_verify(fusion, detector, hands, small, tmp_path, command, no_training):
    crops, no_training.source = tmp_path / "crops", "hand"
    assert (
        command(
            "detect",
            detector.path,
            *sorted(hands.glob("*/*")),
            "--crops",
            crops,
        )[0]
        == 0
    )
    (crops / "minor").rename(crops / "Minor")
    run = revoca.train("fdfnet", crops, tmp_path / "run", fusion=fusion, shots=3, **small["fdfnet"])
    assert revoca.evaluate(run).metrics["conditions"]["stolen_token"]["eer"] < 0.2
    run.calibrate(far=0.01)
    parts = {part.lower(): crops / part / "hand-0-finger2/1.png" for part in ("major", "Minor", "nail")}
    whole = run.verify("hand-0-finger2", parts)
    assert whole and run.verify("hand-0-finger2", parts["minor"]).score == whole.score
    knuckles = {"major": parts["major"], "minor": parts["minor"]}
    if fusion == "separate":
        assert run.verify("hand-0-finger2", knuckles).score < whole.score
    else:
        with pytest.raises(RevocaError, match="lacks the nail"):
            run.enroll("new", knuckles)
    assert "lacks the minor, the nail" in run.verify("hand-0-finger2", {"major": parts["major"]}).advice
    with pytest.raises(RevocaError, match="takes the parts"):
        run.verify("hand-0-finger2", hands / "hand-0" / "1.jpg")


def detected(folder, names):
    pixels, boxes = draw_hand(0, 1)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    return Detections([folder / name for name in names], [boxes] * len(names))


@pytest.mark.parametrize(
    "names",
    [
        ["x/V1/1.png", "x/V2/1.png"],
        ["x/visit 1/1.png"],
        ["x/1.png", "x/2024-05-01 bob/1.png"],
        ["x/day1/ada_1.png", "x/day2/bob_1.png"],
    ],
)
def test_crops_in_folders_named_like_visits_need_their_subject_named(names, tmp_path):
    detections, crops = detected(tmp_path, names), tmp_path / "crops"
    for subject in (None, "../x", "a/b", ".a"):
        with pytest.raises(RevocaError, match="--subject"):
            detections.write_crops(crops, subject)
    assert not crops.exists() and detections.write_crops(crops, "ada") == []
    assert [s.subject for s in scan(crops).samples] == [f"ada-finger{n}" for n in (1, 2, 3, 4) for _ in names]


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["ada/v1/1.png", "bob/v1/1.png"], 2),
        (["all/ada_1.png", "all/bob_1.png"], 2),
        (["ada/IMG_1.png", "ada/WIN_20240101_12_00_00_Pro.png", "ada/20240102_120000.png"], 1),
        (["ada/1.png"], 1),
    ],
)
def test_crops_are_filed_under_their_own_subjects(names, people, tmp_path):
    detections = detected(tmp_path, names)
    assert detections.write_crops(tmp_path / "crops") == []
    expected = [f"{subject}-finger{n}" for subject in ("ada", "bob")[:people] for n in (1, 2, 3, 4)]
    assert scan(tmp_path / "crops").subjects == expected
    with pytest.raises(RevocaError, match="exists already"):
        detections.write_crops(tmp_path / "crops")


def test_a_flat_name_that_looks_like_a_visit_is_still_a_subject(tmp_path):
    detected(tmp_path, ["V1_1.png", "V2_1.png"]).write_crops(tmp_path / "crops")
    assert scan(tmp_path / "crops").subjects == [f"V{s}-finger{n}" for s in (1, 2) for n in (1, 2, 3, 4)]


def test_crops_read_flat_names_as_a_data_set_does(tmp_path):
    detected(tmp_path, ["Ada_King_1.png", "Ada_Byron_1.png"]).write_crops(tmp_path / "crops")
    assert scan(tmp_path / "crops").subjects[::4] == ["Ada_Byron-finger1", "Ada_King-finger1"]
    with pytest.raises(RevocaError, match=r"two ways.*bo_left, bo_right.*--subject"):
        detected(tmp_path, ["bo_left_1.png", "bo_right_1.png"]).write_crops(tmp_path / "crops")


def test_a_hand_with_one_finger_found_is_no_subject_of_its_own(tmp_path):
    pixels, boxes = draw_hand(0, 1)
    for photo in (photos := [tmp_path / f"ada_{number}.png" for number in range(3)]):
        Image.fromarray(pixels).save(photo)
    one = boxes.take([boxes.labels.index(part) for part in ("major", "minor")])
    (failure,) = Detections(photos, [boxes, boxes, one]).write_crops(tmp_path / "crops")
    assert failure.startswith("ada_2.png") and len(scan(tmp_path / "crops").subjects) == 4


def test_photos_are_never_drawn_into_the_run(detector, hands, refused):
    run = detector.path
    assert "outside the run" in refused("detect", run, hands / "hand-0" / "1.jpg", "--draw", run / "drawn")
