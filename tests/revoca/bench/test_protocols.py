"""Comparing protectors, pairs, repeats, and the files that a researcher takes away."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics.pairwise import paired_cosine_distances

import revoca
from revoca.report.score_files import written_names
from revoca_core.protectors.commitment.protector import Commitment
from revoca_core.protectors.hashing.iom import IndexOfMax
from revoca_core.vectors.parts import VectorEncoder
from tests.synthetic_vectors import people

NOISY = people(range(12), length=40)
NOISY["vectors"] += np.random.default_rng(0).normal(size=(48, 40)).astype(np.float32)
NOISY["names"] = [f"{subject}_{1 + row % 4:04}.jpg" for row, subject in enumerate(NOISY["subjects"])]
FOLDS = [
    [f"p{n}\t1\t2", f"p{n + 1}\t4\t3", f"p{n}\t1\tp{n + 1}\t2", f"p{n + 2}\t3\tp{n}\t4"] for n in (0, 3, 6)
]
PAIRS = "\n".join(["3\t2", *(line for fold in FOLDS for line in fold), ""])


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("set.npz", **NOISY)
    return revoca.train("vectors", "set.npz", "run", bits=128, repeatable=True)


def lines_of(file):
    with open(file, newline="") as opened:
        return list(csv.DictReader(opened))


def test_protectors_are_compared_on_features_that_are_encoded_once(command, monkeypatch):
    alone, seen, encode = revoca.evaluate("run").metrics, [], VectorEncoder.encode
    monkeypatch.setattr(VectorEncoder, "encode", lambda self, rows: seen.extend(rows) or encode(self, rows))
    assert command("evaluate", "run", "--protector", "biohash, commitment,mlp-hash", "--scores")[0] == 0
    runs = json.loads(Path("run/report/metrics.json").read_text())["runs"]
    assert (
        len(seen) == 48 and list(runs) == ["biohash", "commitment", "mlp-hash"] and runs["biohash"] == alone
    )
    assert len({one["conditions"]["unprotected"]["di"] for one in runs.values()}) == 1
    assert len({one["conditions"]["stolen_token"]["di"] for one in runs.values()}) == 3
    assert len(lines_of("run/report/scores/3-run-mlp-hash/stolen_token.csv")) == 24 * 12


def test_objects_of_one_class_are_told_apart_by_their_settings():
    measured = revoca.evaluate("run", protector=[IndexOfMax(matrices=4), IndexOfMax, Commitment(bits=12)])
    assert list(measured.results) == [
        "iom matrices=4 choices=16",
        "iom matrices=300 choices=16",
        "commitment",
    ]
    short, long, _ = (
        result.metrics["conditions"]["stolen_token"]["di"] for result in measured.results.values()
    )
    assert short < long


def test_repeats_vary_the_tokens_alone_and_give_mean_and_deviation():
    one, two = (revoca.evaluate("run", repeats=count).metrics for count in (1, 2))
    assert two["conditions"] == one["conditions"] and two["repeats"]["count"] == 2
    first, (spread, plain) = (
        one["conditions"]["stolen_token"]["di"],
        (two["repeats"]["conditions"][name]["di"] for name in ("stolen_token", "unprotected")),
    )
    assert (
        plain["std"]
        == 0
        < spread["std"]
        == pytest.approx(np.std([first, 2 * spread["mean"] - first], ddof=1))
    )
    row = lines_of("run/report/summary.csv")[0]
    assert (row["n"], float(row["di"]), float(row["di_std"])) == ("2", spread["mean"], spread["std"])
    assert f"{spread['mean']:.2f} $\\pm$ {spread['std']:.2f}" in Path("run/report/summary.tex").read_text()


def test_runs_of_one_recipe_are_summed_up_and_names_stay_text():
    for name, fields in {"=a_&%\\": {"seed": 1, "bits": 128}, "longer": {"bits": 256}}.items():
        revoca.train("vectors", "set.npz", name, repeatable=True, **fields)
    measured = revoca.evaluate("run", "=a_&%\\", "longer")
    (recipe,) = measured.metrics["recipes"]
    values = [measured.metrics["runs"][name]["conditions"]["stolen_token"]["di"] for name in recipe["runs"]]
    assert recipe["runs"] == ["run", "=a_&%\\"] and "mean of run and 1 more, over 2" in str(measured)
    assert recipe["conditions"]["stolen_token"]["di"] == pytest.approx(
        {"mean": np.mean(values), "std": np.std(values, ddof=1)}
    )
    assert "'=a_&%\\" in {row["run"] for row in lines_of("comparison/summary.csv")}
    assert r"=a\_\&\%\textbackslash{} & stolen\_token" in Path("comparison/summary.tex").read_text()


def test_strangers_stand_in_the_score_files_and_give_the_fpir():
    measured = revoca.evaluate("run", strangers=people(range(50, 55), length=40), scores=True)
    lines = [
        line for line in lines_of("run/report/scores/stolen_token.csv") if line["probe_subject_id"] == "p52"
    ]
    matrix = np.asarray(measured.results["run"].strangers["stolen_token"].matrix)
    assert [float(line["score"]) for line in lines] == pytest.approx(matrix[8:12].ravel())
    assert (lines[12]["probe_key"], lines[12]["bio_ref_subject_id"]) == ("row 9", "p0")
    assert measured.metrics["conditions"]["stolen_token"]["open_set"]["non_mated"] == "strangers"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["001", "2", "30"], ["001", "2", "30"]),
        (["007", "7"], ["'007", "'7"]),
        (["1", "ada", "1a"], ["'1", "ada", "1a"]),
        (
            ["NA", "null", "None", "nan", "True", "1e3", "inf", "Nan Li"],
            ["'NA", "'null", "'None", "'nan", "'True", "'1e3", "'inf", "Nan Li"],
        ),
    ],
)
def test_names_survive_a_loader_that_guesses_types(names, expected):
    assert list(written_names(names).values()) == expected


@pytest.mark.parametrize(
    "text",
    [PAIRS, "\ufeff" + PAIRS.replace("\n", "\r\n"), PAIRS.replace("\t", "  ") + "\n\n"],
    ids=["tabs", "windows", "spaces"],
)
def test_pairs_are_scored_fold_by_fold(text, command):
    Path("pairs.txt").write_bytes(text.encode())
    assert command("evaluate", "run", "--data", "set.npz", "--pairs", "pairs.txt", "--scores")[0] == 0
    rows = np.array([[0, 1], [7, 6], [0, 5], [10, 3]]) + 12 * np.arange(3)[:, None, None]
    cosines = 1 - paired_cosine_distances(*NOISY["vectors"][rows.reshape(-1, 2).T])
    lines = lines_of("run/report/scores/unprotected.csv")
    assert [float(line["score"]) for line in lines] == pytest.approx(cosines, abs=1e-5)
    assert list(lines[3].values())[:3] == ["p2", "p0", "p0_0004.jpg"]
    conditions = json.loads(Path("run/report/metrics.json").read_text())["conditions"]
    assert cosines.reshape(3, 4)[:, :2].min() > cosines.reshape(3, 4)[:, 2:].max()
    assert conditions["unprotected"]["eer"] == 0 and conditions["stolen_token"]["pairs"].keys() == {
        "accuracy",
        "std",
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("3\t2\n", "", "must begin with the numbers of folds"),
        ("3\t2\n", "3\t3\n", "promises 18 pairs, and it has 12"),
        ("p3\t1\t2", "p3\t1\t9", "line 6: .* no samples of 'p3' whose names end in the number 9"),
        ("p3\t1\t2", "p3,1,2", "line 6: expected NAME 1 2"),
        ("p3\t1\t2", "p3\t1\tp4\t2", "fold 2 must have 2 pairs of one person"),
    ],
)
def test_a_bad_pairs_file_is_refused_with_its_line(old, new, cause):
    Path("pairs.txt").write_text(PAIRS.replace(old, new, 1))
    with pytest.raises(revoca.InputError, match=cause):
        revoca.evaluate("run", data="set.npz", pairs="pairs.txt")


def test_what_cannot_be_compared_is_refused(dse, detector, refused):
    assert "has learnt its codes" in refused("evaluate", dse.path, "--repeats", 2)
    assert "do not apply to a detector" in refused("evaluate", detector.path, "--protector", "iom")
    assert "no such setting" in refused("evaluate", "run", "--protector", "iom", "--bits", 64)
    assert "from 1 to 1,000" in refused("evaluate", "run", "--repeats", 0)
    assert "needs their samples as --data" in refused("evaluate", "run", "--pairs", "pairs.txt")
