import json
import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revoca.pipeline.schemes import scheme_named
from revoca_core.data.datasets import scan
from revoca_core.data.splits import Split, split
from revoca_core.errors import RevocaError


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def found(root):
    return [(sample.subject, sample.key) for sample in scan(root).samples]


def test_names_sort_naturally_and_leading_zeros_stay(tmp_path):
    make(tmp_path, "10/1.png", "2/10.jpg", "2/2.JPG", "02/1.png")
    assert found(tmp_path) == [("02", "02/1.png"), ("2", "2/2.JPG"), ("2", "2/10.jpg"), ("10", "10/1.png")]


def test_subjects_that_differ_by_leading_zeros_stay_apart(tmp_path):
    dataset = scan(make(tmp_path, *(f"{subject}/{n}.png" for subject in ("1", "01") for n in range(4))))
    assert split(dataset, lambda n: n // 2, "first", 0).enrols == [True, True, False, False] * 2


def test_a_stray_folder_among_parts_is_named(tmp_path):
    assert scan(make(tmp_path, "Major/a/1.png", "Nail/a/1.png")).parts == ("major", "nail")
    with pytest.raises(RevocaError, match="drawn: lies among the parts"):
        scan(make(tmp_path, "drawn/1.png"))


def test_a_flat_folder_is_split_at_the_first_underscore(tmp_path):
    make(tmp_path, "195_IMG_2.jpg", "195_IMG_1.jpg", "7_1.bmp", "overview.png", "thumbs/a.png")
    assert found(tmp_path) == [("7", "7_1.bmp"), ("195", "195_IMG_1.jpg"), ("195", "195_IMG_2.jpg")]


@pytest.mark.parametrize(
    "people",
    [
        ["Ada_King", "Ada_M_Byron", "Bo_Chen"],
        ["Doris_Day", "Doris_van_Dam", "Doris_O'Hara", "Doris", "Jean-Luc_Day_Lewis"],
        ["Émile_Roux", "Émile_Zola"],
    ],
)
@pytest.mark.parametrize("sample", ["_{:04}.jpg", "_{}_aligned.png", "_IMG_{}.jpg", " ({}).jpg", "{}.jpg"])
def test_people_who_share_a_first_name_stay_apart_in_a_flat_folder(people, sample, tmp_path):
    people = [name for name in people if "_" in name or sample.startswith("_")]
    make(tmp_path, *(name + sample.format(number) for name in people for number in (1, 2)))
    assert sorted(scan(tmp_path).subjects) == sorted(people)


@pytest.mark.parametrize(
    "samples",
    [
        "1 2 10",
        "left right",
        "Front Side",
        "left_index right_index",
        "1_crop 2_crop",
        "IMG_1 DSC_2 PXL_20240101_1",
        "visit1_1 Visit_2_1",
        "2024-05-01_1 2024_06_01 20240701_120000",
        "P00A+000E+00 P00A-005E+10",
        "4_jpg.rf.18ff 5_jpg.rf.7f21",
        "King_1 King_2",
    ],
)
def test_whatever_tells_samples_apart_leaves_the_first_word_as_subject(samples, tmp_path):
    make(tmp_path, *(f"{name}_{sample}.png" for name in ("Ada", "Bo") for sample in samples.split()))
    assert scan(tmp_path).subjects == ["Ada", "Bo"]


@pytest.mark.parametrize(
    ("files", "one", "several"),
    [
        ("ada_left_1 ada_right_1 bo_left_1 bo_right_1", "ada", "ada_left, ada_right"),
        ("Ada_Left_1 Ada_Right_1 Bo_Left_1 Bo_Right_1", "Ada", "Ada_Left, Ada_Right"),
        ("ada_king_1 ada_byron_1 bo_chen_1", "ada", "ada_byron, ada_king"),
        ("001_1_1 001_2_1 002_1_1", "001", "001_1, 001_2"),
        ("staff_1_1 staff_2_1 guest_1_1", "staff", "staff_1, staff_2"),
        ("Ada_1 Ada_Glasses_1 Bo_1", "Ada", "Ada, Ada_Glasses"),
        ("Ada_King Ada_Byron Bo_Chen", "Ada", "Ada_Byron, Ada_King"),
    ],
)
def test_names_that_can_be_read_two_ways_are_refused_with_both(files, one, several, tmp_path):
    with pytest.raises(RevocaError, match=f"two ways, as the one subject {one} .* the subjects {several} "):
        scan(make(tmp_path, *(f"{name}.png" for name in files.split())))


def test_the_flat_names_of_all_parts_are_read_alike(tmp_path):
    make(tmp_path, "major/Ada_King_1.png", "major/Ada_Byron_1.png", "nail/Ada_King_1.png")
    assert [(s.subject, len(s.files)) for s in scan(tmp_path).samples] == [("Ada_Byron", 1), ("Ada_King", 2)]


@given(
    st.sets(
        st.lists(st.sampled_from(["Ada", "Bo", "King", "left", "7"]), min_size=1, max_size=3).map("_".join),
        min_size=2,
        max_size=5,
    )
)
def test_numbered_files_never_join_two_subjects(people):
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), *(f"{name}_{number}.png" for name in people for number in (1, 2)))
        try:
            assert len(scan(folder).subjects) == len(people)
        except RevocaError as error:
            assert "two ways" in str(error)


@pytest.mark.parametrize(
    "folders",
    [
        "train_set test_set",
        "TrainingData TestSet",
        "trainset valset extras",
        "faces-train faces-test",
        "train2017 val2017",
        "gallery probe",
    ],
)
def test_splits_are_not_taken_for_subjects(folders, tmp_path):
    make(tmp_path, *(f"{top}/{name}/1.png" for top in folders.split() for name in ("ada", "bo")))
    with pytest.raises(RevocaError, match=f"one level too high.*{folders.split()[0]}$"):
        scan(tmp_path)


@pytest.mark.parametrize("people", [["test1", "test2"], ["Dev", "Val"], ["Dev Patel", "Pat Train"]])
def test_subjects_may_be_named_somewhat_like_splits(people, tmp_path):
    assert scan(make(tmp_path, *(f"{name}/1.png" for name in people))).subjects == people


def test_clutter_is_skipped_and_counted(tmp_path):
    clutter = (
        ".DS_Store",
        "a/._1.png",
        "__MACOSX/a/1.png",
        "a/Thumbs.db",
        "notes.txt",
        "b/b_P00_Ambient.pgm",
        "logo.png",
    )
    make(tmp_path, "a/1.png", "b/1.png", *clutter)
    (tmp_path / "c").mkdir()
    assert found(tmp_path) == [("a", "a/1.png"), ("b", "b/1.png")]
    assert +scan(tmp_path).skipped == {
        "hidden files": 3,
        "files that are not images": 2,
        "ambient-light frames": 1,
        "empty folders": 1,
        "images outside the subjects' folders": 1,
    }


def test_visits_and_links_are_followed_but_not_in_circles(tmp_path):
    data = make(tmp_path / "data", "a/visit 2/1.png", "a/visit 1/1.png")
    (data / "b").symlink_to(make(tmp_path / "elsewhere", "1.png"))
    (data / "a" / "up").symlink_to(data)
    (data / "a" / "z.png").symlink_to(tmp_path / "elsewhere" / "1.png")
    assert [key for _, key in found(data)] == ["a/visit 1/1.png", "a/visit 2/1.png", "a/z.png", "b/1.png"]


def test_parts_are_matched_by_name(tmp_path):
    dataset = scan(make(tmp_path, "major/a/1.png", "minor/a/1.jpg", "nail/a/1.png", "major/b/1.png"))
    assert dataset.parts == ("major", "minor", "nail")
    assert [list(sample.files) for sample in dataset.samples] == [["major", "minor", "nail"], ["major"]]


@pytest.mark.parametrize(
    "names",
    [
        ["train/a_1.png", "train/b_1.png", "test/a_2.png"],
        ["set/a/1.png", "set/b/1.png"],
        ["train/a/1.png", "train/b/1.png", "test/a/1.png"],
        [*(f"orl/s{n}/1.png" for n in range(12)), "yale/a/1.png"],
        [*(f"flat/{n}_{k}.png" for n in range(3) for k in range(2))],
        [f"{top}/{n}/1.png" for top in ("faces", "others") for n in range(4)],
        [f"{top}/{n}_{k}.png" for top in ("gallery", "probe") for n in range(50) for k in range(2)],
        ["fingers/major/a/1.png", "fingers/minor/a/1.png", "drawn/1.png"],
    ],
)
def test_a_folder_one_level_too_high_is_named(names, tmp_path):
    with pytest.raises(RevocaError, match=f"one level too high.*{names[0].split('/')[0]}$"):
        scan(make(tmp_path, *names))


@pytest.mark.parametrize(
    "inside",
    [
        [f"2024-01-{day}/1.png" for day in range(10, 25)],
        [f"Session_{n}/1.png" for n in range(15)],
        [f"{view}/1.png" for view in ("left", "right", "front")],
        [f"202401{day}_12000{k}.jpg" for day in range(10, 25) for k in range(2)],
    ],
)
def test_a_subjects_visits_are_not_taken_for_subjects(inside, tmp_path):
    assert scan(make(tmp_path, *(f"{s}/{name}" for s in "ab" for name in inside))).subjects == ["a", "b"]


def test_a_flat_set_beside_stray_folders_is_ambiguous(tmp_path):
    make(tmp_path, "a_1.png", "a_2.png", "b_1.png", "thumbs/1.png", "rejected/1.png")
    with pytest.raises(RevocaError, match=r"a_1\.png, and folders of images, such as rejected"):
        scan(tmp_path)


names = st.text("ab 01é\u0301名,'\"<=+", min_size=1, max_size=5).filter(str.strip)


@given(st.dictionaries(names, st.integers(1, 3), min_size=2, max_size=5), st.booleans())
def test_any_subjects_come_back_whole_in_either_layout(counts, flat):
    with tempfile.TemporaryDirectory() as folder:
        files = [
            (name, f"{number}-{k}.png") for number, (name, n) in enumerate(counts.items()) for k in range(n)
        ]
        make(Path(folder), *(f"{name}{'_' if flat else '/'}{file}" for name, file in files))
        subjects = [subject for subject, _ in found(folder)]
    assert sorted(subjects) == sorted(unicodedata.normalize("NFC", name) for name, _ in files)
    assert subjects == sorted(subjects, key=subjects.index)  # each subject's samples stand together


@pytest.mark.parametrize(
    ("scheme", "samples", "shots"),
    [("dse", 64, 10), ("dse", 9, 5), ("dse", 1, 1), ("fdfnet", 12, 6), ("fdfnet", 5, 3)],
)
def test_the_default_shots_are_the_papers(scheme, samples, shots):
    assert scheme_named(scheme).shots(samples) == shots


def test_a_split_follows_its_order_and_its_seed(tmp_path):
    dataset = scan(make(tmp_path, *(f"{s}/{n}.png" for s in "ab" for n in range(12))))
    assert split(dataset, lambda n: 2, "first", 0).enrols == ([True] * 2 + [False] * 10) * 2
    one, again, other = (split(dataset, lambda n: 4, "random", seed) for seed in (0, 0, 1))
    assert one.enrols == again.enrols != other.enrols
    assert sum(one.enrols[:12]) == sum(one.enrols[12:]) == 4
    assert Split.from_json(json.loads(json.dumps(one.as_json()))) == one


def test_oddities_are_counted(tmp_path):
    make(tmp_path, "a/1.png", "a/2.png", "b/1.png", "b/2.png", "c/1.png")
    (tmp_path / "a/2.png").write_text("a/1.png")
    (tmp_path / "c/1.png").write_text("b/1.png")
    assert split(scan(tmp_path), lambda n: 1, "first", 0).counts() == {
        "subjects": 3,
        "enrolment samples": 3,
        "probes": 2,
        "subjects with one sample": 1,
        "files under two subjects": 1,
        "files that are both enrolment sample and probe": 1,
    }
