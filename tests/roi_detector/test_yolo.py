import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from revoca_core.errors import RevocaError
from revoca_core.finders.boxes import Boxes
from roi_detector.yolo.sets import read_yolo, write_yolo

PLAIN = "train: images/train\nnames: [major, nail]\n"
ROW = "1 0.5 0.25 0.2 0.1\n"
BOX = [[0.4, 0.2, 0.6, 0.3]]
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def make(root, config=PLAIN, row=ROW, folders=("images/train",)):
    for folder in folders:
        labels = root / folder.replace("images", "labels")
        for place in (root / folder, labels):
            place.mkdir(parents=True, exist_ok=True)
        (root / folder / "a.1.JPG").touch()
        (labels / "a.1.txt").write_bytes(row.encode())
    (root / "data.yaml").write_bytes(config.encode())
    return root / "data.yaml"


@pytest.mark.parametrize(
    ("config", "folders", "held_out"),
    [
        ("train: images/train\nval: images/val\nnames:\n  0: major\n  1: nail", "images/train images/val", 1),
        ("train: train/images\nvalid: valid/images\nnames: [major, nail]", "train/images valid/images", 1),
        (
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['major', 'nail']",
            "train/images valid/images",
            1,
        ),
        ("path: ../datasets/gone\nval: images/train\ntest:\n" + PLAIN, "images/train", 0),
        ("path: inner\ntest: null\n" + PLAIN, "inner/images/train", 0),
        ("\ufefftrain: [images\\train]\r\nnames: [major, nail]\r\n", "images/train", 0),
        (PLAIN + "validation: images/val", "images/train images/val", 1),
        ("Training: images/train\nTest: images/t\nNames: [major, nail]", "images/train images/t", 1),
        (PLAIN + f"root: .\ndownload: {'x' * 300}\nnc: 2", "images/train", 0),
        ("train: flat\nnames: [major, nail]", "flat", 0),
    ],
)
def test_layouts_read_alike(tmp_path, config, folders, held_out):
    found = read_yolo(make(tmp_path, config, folders=folders.split()))
    (photo,) = found.train
    assert photo.boxes.labels == found.classes == ("nail",)
    np.testing.assert_allclose(photo.boxes.boxes, BOX)
    assert len(found.held_out) == held_out


def test_the_test_split_comes_before_validation(tmp_path):
    folders = ("images/train", "images/val", "images/test")
    found = read_yolo(make(tmp_path, PLAIN + "val: images/val\ntest: images/test", folders=folders))
    assert (found.held_out[0].path.parent.name, found.held_out_name) == ("test", "test")


def test_a_test_split_without_labels_gives_way_to_validation(tmp_path):
    folders = ("images/train", "images/val", "images/test")
    path = make(tmp_path, PLAIN + "val: images/val\ntest: images/test", folders=folders)
    (tmp_path / "labels/test/a.1.txt").unlink()
    assert read_yolo(path).held_out_name == "validation"


def test_a_pose_row_gives_its_box_and_a_part_may_be_in_capitals(tmp_path):
    config = "train: images/train\nnames: [Major, Nail]\nkpt_shape: [2, 2]"
    (photo,) = read_yolo(make(tmp_path, config, ROW.strip() + " 0.8 0.8 0.9 0.9")).train
    assert photo.boxes.labels == ("nail",)
    np.testing.assert_allclose(photo.boxes.boxes, BOX)


def test_a_split_may_be_a_list_of_files(tmp_path):
    path = make(tmp_path, "train: train.txt\nnames: [a, no]")
    (tmp_path / "train.txt").write_text("./images/train/a.1.JPG\n\n.\\images\\train\\a.1.JPG\r\n")
    assert [photo.boxes.labels for photo in read_yolo(path).train] == [("no",)] * 2
    (tmp_path / "train.txt").write_text("images/gone.jpg")
    with pytest.raises(RevocaError, match=r"gone\.jpg, which does not exist"):
        read_yolo(path)


@pytest.mark.parametrize(
    ("photo", "label"),
    [
        ("images/train/b.jpg", "labels/train/b.TXT"),
        ("images/train/b.avif", "labels/train/b.txt"),
        ("images/train/b.HEIC", "labels/train/b.txt"),
        ("images/train/IMG_1.JPG", "labels/train/img_1.txt"),
        ("images/train/b.jpg", "labels/train/b.jpg.txt"),
        ("images/train/é.jpg", "labels/train/e\u0301.txt"),
        ("images/train/more/b.jpg", "labels/train/More/b.txt"),
        ("images/train/Images/b.jpg", "images/train/Labels/b.txt"),
    ],
)
def test_a_photo_finds_its_labels_however_they_were_saved(photo, label, tmp_path):
    make(tmp_path)
    for name in (photo, label):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(ROW)
    assert [len(photo.boxes) for photo in read_yolo(tmp_path).train] == [1, 1]


def test_files_that_powershell_wrote_are_read(tmp_path):
    make(tmp_path).write_text(PLAIN, "utf-16")
    (tmp_path / "labels/train/a.1.txt").write_text(ROW, "utf-16")
    np.testing.assert_allclose(read_yolo(tmp_path).train[0].boxes.boxes, BOX)


@pytest.mark.parametrize(
    ("photo", "message"),
    [("b.jxl", r"b\.jxl: has labels, but its format"), ("b (1).jpg", r"b\.txt: labels no photo, .*b \(1\)")],
)
def test_labels_that_have_lost_their_photo_are_refused(photo, message, tmp_path):
    make(tmp_path)
    (tmp_path / "labels/train/b.txt").write_text(ROW)
    (tmp_path / "images/train" / photo).touch()
    with pytest.raises(RevocaError, match=message):
        read_yolo(tmp_path)


def test_a_misspelt_split_is_refused(tmp_path):
    with pytest.raises(RevocaError, match="`vall` names photos"):
        read_yolo(make(tmp_path, PLAIN + "vall: images/val", folders=("images/train", "images/val")))


def test_the_summary_names_whatever_is_left_out(tmp_path):
    make(tmp_path, row=ROW + "1 0.3 0.3 0 0")
    for name, text in {
        "labels/train/gone.txt": ROW,
        "labels/train/classes.txt": "major",
        "images/train/b.dng": "",
    }.items():
        (tmp_path / name).write_text(text)
    assert read_yolo(tmp_path).summary().replace(f"{tmp_path}/", "").split("; left out ")[1:] == [
        "files that are not images (1, such as images/train/b.dng)",
        "label files without a photo (1, such as labels/train/gone.txt)",
        "boxes without area (1, such as labels/train/a.1.txt, line 2)",
    ]


def test_photos_without_labels_are_background_and_strays_are_skipped(tmp_path):
    make(tmp_path)
    for name in ("images/train/b.png", "images/train/c.png", "labels/train/c.txt", "images/train/._a.jpg"):
        (tmp_path / name).touch()
    (hidden := tmp_path / "images/train/.ipynb_checkpoints").mkdir()
    (hidden / "a-checkpoint.jpg").touch()
    found = read_yolo(tmp_path)
    assert [len(photo.boxes) for photo in found.train] == [1, 0, 0]
    assert "3 photos to train on (1 nail; 2 without boxes), none held out" in found.summary()


@pytest.mark.parametrize(
    ("row", "boxes"),
    [
        ("1 0.4 0.2 0.6 0.25 0.5 0.3", BOX),
        ("1 0.4 0.2 0.6 0.2 0.5 1 0.4 0.2", [[0.4, 0.2, 0.6, 1]]),
        ("1 0.4 0.7 0.6 0.7 0.6 1 0.4 1", [[0.4, 0.7, 0.6, 1]]),
        ("1.0 0.98 0.02 0.1 0.1", [[0.93, 0, 1, 0.07]]),
        (ROW + "1 0.3 0.3 0 0", BOX),
    ],
)
def test_polygons_overhangs_and_stray_clicks(tmp_path, row, boxes):
    np.testing.assert_allclose(read_yolo(make(tmp_path, row=row)).train[0].boxes.boxes, boxes)


@pytest.mark.parametrize(
    ("config", "row", "message"),
    [
        (PLAIN, ROW + "1 0,5 0,5 0,1 0,1", r"a\.1\.txt, line 2: expected"),
        (PLAIN, "1 0.5 0.5 0.1 0.1 0.9", "line 1: .* got 6 numbers"),
        (PLAIN, "1 0.5 0.5 0.2 0.2 0.91 1", r"a\.1\.txt, line 1: .* tracker's"),
        (PLAIN, "1 0.5 0.5 0.2 0.2 0.91 17", "line 1: .* tracker's"),
        (PLAIN, "1 0.5 0.5 0.2 0.2 0 0.91", "line 1: .* tracker's"),
        (PLAIN, "1 0.4 0.2 0.6 0.2 0.5 0.3 0.91 1", "line 1: .* tracker's"),
        (PLAIN, "1 0.5 0.5 0.2 0.2 0.45 0.5 0.55 0.52 0 0", "line 1: .* `kpt_shape`"),
        (PLAIN, "1 250 120 280 120 260 150", "line 1: .* divide pixels"),
        (PLAIN + "train: images/more", ROW, "line 3: .*`train` is given twice"),
        (PLAIN, "2 0.5 0.5 0.1 0.1", "line 1: class 2"),
        (PLAIN, "1 250 120 30 30", "line 1: .* divide pixels"),
        (PLAIN, "1 nan 0.5 0.1 0.1", "line 1: coordinates"),
        (PLAIN, "1 0.5 0.5 -0.05 0.1", "line 1: coordinates"),
        (PLAIN, "", "no training image has boxes"),
        (PLAIN + "test: images/tset", ROW, "`test: images/tset` does not exist"),
        ("train: labels\nnames: [a]", ROW, "holds no images"),
        ("train: images/train", ROW, "`names` must list"),
        ("names: [a]", ROW, "no `train` entry"),
        (PLAIN + "val: a: b", ROW, r"data\.yaml, line 3: not valid YAML"),
    ],
)
def test_mistakes_are_named(tmp_path, config, row, message):
    with pytest.raises(RevocaError, match=message):
        read_yolo(make(tmp_path, config, row))


@quick
@given(
    rows=st.lists(st.tuples(st.integers(0, 1), *[st.integers(1, 500)] * 4), min_size=1, max_size=5),
    start=st.sampled_from(["", "\ufeff", "\n"]),
    gap=st.sampled_from([" ", "\t", "  "]),
    end=st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    form=st.sampled_from(["g", ".6f", "e"]),
    polygon=st.booleans(),
)
def test_any_spelling_gives_the_same_boxes(tmp_path_factory, rows, start, gap, end, form, polygon):
    lines = []
    for index, x, y, w, h in rows:
        values = (x, y, x + w, y, x + w, y + h, x, y + h) if polygon else (x + w / 2, y + h / 2, w, h)
        lines.append(gap.join([str(index), *(format(value / 1000, form) for value in values)]))
    boxes = read_yolo(make(tmp_path_factory.mktemp("set"), row=start + end.join(lines))).train[0].boxes
    np.testing.assert_allclose(boxes.boxes * 1000, [(x, y, x + w, y + h) for _, x, y, w, h in rows])
    assert boxes.labels == tuple(("major", "nail")[row[0]] for row in rows)


@quick
@given(st.lists(st.sampled_from(["0", "1", "0.5", "-1", "1e9", "inf", "nan", "x", "\n"]), max_size=12))
def test_any_row_is_read_as_a_proper_box_or_refused(tmp_path_factory, words):
    try:
        boxes = read_yolo(make(tmp_path_factory.mktemp("set"), row=ROW + " ".join(words))).train[0].boxes
    except RevocaError as error:
        assert "a.1.txt, line" in str(error)
    else:
        assert (boxes.sizes > 0).all() and boxes.boxes.min() >= 0 and boxes.boxes.max() <= 1


def test_written_labels_read_back_and_are_never_overwritten(tmp_path):
    image, boxes = Image.new("RGB", (200, 100)), Boxes.certain([[80, 20, 120, 30]], ["007"])
    items = [(name, image, boxes) for name in ("ann/1.png", "../bob/1.jpg", ".é.png")]
    found = read_yolo(write_yolo(tmp_path / "out", ["major", "007"], items))
    assert [photo.path.name for photo in found.train] == ["1-2.jpg", "1.jpg", "é.jpg"]
    for photo in found.train:
        assert photo.boxes.labels == ("007",)
        np.testing.assert_allclose(photo.boxes.boxes, BOX)
    with pytest.raises(RevocaError, match="not empty"):
        write_yolo(tmp_path / "out", ["major"], [])
