"""The scheme "vectors", with every protector, on synthetic people."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import revoca
from revoca.api.run import opened
from revoca_core.protectors.hashing.iom import IndexOfMax
from revoca_core.protectors.hashing.protector import HashProtector
from tests.synthetic_vectors import QUICK, people, samples


def protector_of(run):
    with opened(run).reading() as contents:
        return opened(run).pipeline(contents).protector


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return revoca.train("vectors", people(range(30)), tmp_path_factory.mktemp("vectors") / "run")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("protector", ["biohash", "iom", "mlp-hash", "commitment"])
def test_the_commands_take_npz_and_npy_files(protector, command, refused, set_flags):
    np.savez("people.npz", **people(range(30)))
    np.save("ada.npy", samples(102, 3))
    np.save("door.npy", [samples(102, 1, first=3)[0], samples(101, 1)[0]])
    settings = set_flags(QUICK.get(protector, {}))
    assert (
        command(
            "train", "vectors", "--data", "people.npz", "--out", "run", "--protector", protector, *settings
        )[0]
        == 0
    )
    assert command("enroll", "run", "ada", "ada.npy")[0] == 0
    status, output, _ = command("verify", "run", "ada", "door.npy", "--json")
    decisions = [(line["image"], line["reason"]) for line in map(json.loads, output.splitlines())]
    assert (status, decisions) == (1, [("door.npy#0", None), ("door.npy#1", "no_match")])
    assert "not the same subject" in refused("enroll", "run", "two", "door.npy")
    if protector == "commitment":
        assert "cannot be searched" in refused("identify", "run", "door.npy")
        assert (
            command("enroll", "run", "alias", "ada.npy")[0] == 0
            and "identify" not in command("calibrate", "run")[1]
        )
    else:
        assert command("identify", "run", "door.npy")[1].startswith("door.npy#0: ada")
        assert "match 'ada'" in refused("enroll", "run", "alias", "ada.npy")
    assert command("revoke", "run", "ada")[0] == 0 and "not enrolled" in refused(
        "verify", "run", "ada", "door.npy"
    )
    in_force = revoca.evaluate("run").metrics["conditions"]["stolen_token"]["in_force"]
    assert in_force["frr"] < 0.1 and in_force["far"] < 0.005


def test_a_vector_is_the_same_in_every_form(run):
    vector = samples(3, 1, first=5)[0]
    np.save(buffer := io.BytesIO(), vector)
    Path("v.NPY").write_bytes(buffer.getvalue())
    forms = [vector, vector[None], vector.tolist(), [vector], vector.astype(">f8"), np.repeat(vector, 2)[::2]]
    forms += ["v.NPY", Path("v.NPY"), buffer, buffer.getvalue(), iter([vector])]
    decisions = [run.verify("p3", form) for form in forms]
    assert all(decisions) and len({decision.score for decision in decisions}) == 1
    assert [d.subject for d in run.identify_each([samples(3, 2), vector.tolist()])] == ["p3"] * 3


@pytest.mark.parametrize(
    ("vector", "cause"),
    [
        (np.ones(63), "has 63 values, and the run takes 64"),
        (np.zeros(64), "all 0"),
        (np.r_[np.nan, np.ones(63)], "not finite"),
        (np.full(64, 1e300), "not finite"),
        (np.ones((2, 2, 64)), "shape"),
        (np.ones(64, complex), "complex"),
        (np.ones((2, 64)), "takes one"),
        (b"\x89PNG", "takes vectors"),
        ("missing.npy", "No such file"),
        ([0.5, "a"], "give rows"),
        ([0.5, [1.0]], "differ in length"),
    ],
)
def test_a_bad_vector_is_refused_with_its_cause(run, vector, cause):
    with pytest.raises(revoca.InputError, match=cause):
        run.verify("p3", vector)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"subjects": None}, "lacks the array 'subjects'"),
        ({"subjects": np.array(["a"] * 8, object)}, "never unpickled"),
        ({"subjects": ["a"] * 7}, "one for each of the 8"),
        ({"subjects": [0.5] * 8}, "whole numbers"),
        ({"subjects": ["a"] * 8}, "holds one subject"),
        ({"names": ["x"] * 8}, "two samples named 'x'"),
        ({"vectors": np.ones((8, 9000))}, "2 to 8,192"),
        ({"vectors": np.ones((8, 4)) * (np.arange(8) != 5)[:, None]}, "row 5"),
    ],
)
def test_a_bad_set_is_refused_with_its_cause_and_leaves_no_run(change, cause, refused):
    np.savez(
        "set.npz", **{name: array for name, array in (people(range(2)) | change).items() if array is not None}
    )
    assert (
        cause in refused("train", "vectors", "--data", "set.npz", "--out", "run") and not Path("run").exists()
    )


def test_subjects_may_be_numbers_or_bytes_and_lie_in_any_order():
    arrays, order = people(range(3)), np.arange(12).reshape(3, 4).T.ravel()
    numbers = np.repeat([10, 2, 1], 4)[order]
    for name, subjects in {
        "a": numbers,
        "b": numbers.astype(float)[:, None],
        "c": numbers.astype("S"),
    }.items():
        given = {"vectors": arrays["vectors"][order], "subjects": subjects}
        run = revoca.train("vectors", given, name, repeatable=True)
        assert run.subjects() == ["1", "2", "10"]
    assert revoca.evaluate(run, data=given).metrics["conditions"]["stolen_token"]["rank1"] == 1


def test_a_run_keeps_no_vector_and_notices_that_its_file_has_changed(run):
    with pytest.raises(revoca.InputError, match="keeps no vectors"):
        revoca.evaluate(run)
    np.savez("set.npz", **(arrays := people(range(3))))
    revoca.train("vectors", "set.npz", "run")
    arrays["vectors"][7, 0] += 1
    np.savez("set.npz", **arrays)
    with pytest.raises(revoca.InputError, match=r"has changed since training \(row 7\)"):
        revoca.evaluate("run")


def test_strangers_set_the_thresholds_of_a_small_team():
    run = revoca.train("vectors", people(range(3)), "run")
    with pytest.raises(revoca.NotCalibratedError):
        run.verify("p0", samples(0, 1))
    assert run.calibrate(strangers=people(range(100, 130))).people == 30
    assert [bool(d) for d in run.verify_each("p0", [samples(0, 1, first=9), samples(1, 1)])] == [True, False]


def test_one_person_under_two_names_spoils_no_threshold(run):
    arrays = people(range(30))
    arrays["vectors"][4:8] = samples(0, 4, first=4)
    spoilt = revoca.train("vectors", arrays, "run")
    assert "p1" not in spoilt.subjects()
    assert spoilt.calibrate().for_claims() == pytest.approx(run.calibrate().for_claims(), abs=0.01)


def test_the_stated_rate_holds_for_vectors_that_are_all_positive():
    """A template from many samples lies nearer to the mean than those that set the threshold."""
    rng = np.random.default_rng(0)
    vectors = np.maximum(rng.normal(1, size=(500, 1, 64)) + 0.8 * rng.normal(size=(500, 20, 64)), 0)
    arrays = {"vectors": vectors[:20, :8].reshape(-1, 64), "subjects": np.arange(160) // 8}
    run, accepted = revoca.train("vectors", arrays, "run"), []
    for number in range(100, 115):
        run.enroll(f"new {number}", vectors[number], allow_duplicate=True)
        accepted += map(bool, run.verify_each(f"new {number}", vectors[200:, 0]))
    assert np.mean(accepted) < 0.004  # so few people give a rough threshold
    as_given = revoca.train("vectors", arrays, "as given", centre=False)
    assert [bool(one.identify(np.ones(64))) for one in (run, as_given)] == [False, True]


def test_each_subject_has_a_code_of_their_own_length(run, command, refused):
    own = revoca.train(
        "vectors", people(range(30)), "run", protector="commitment", bits=14, **QUICK["commitment"]
    )
    np.save("ada.npy", samples(102, 3))
    assert command("enroll", "run", "ada", "ada.npy", "--bits", 27)[0] == 0
    with opened(own).reading() as contents:
        assert [contents.row(name).template[0] for name in ("p0", "ada")] == [14, 27]
    assert own.verify("ada", samples(102, 1, first=3)) and not own.verify("ada", samples(0, 1))
    own.enroll("ada", samples(102, 3), replace=True)
    with opened(own).reading() as contents:
        assert contents.row("ada").template[0] == 27
    with pytest.raises(revoca.InputError, match="whole number"):
        own.enroll("bo", samples(103), bits=20.0, token_out="bo.token")
    assert not Path("bo.token").exists()
    assert "from 12 to 64" in refused("enroll", "run", "bo", "ada.npy", "--bits", 4)
    assert "one length for all" in refused("enroll", run.path, "bo", "ada.npy", "--bits", 24)


@dataclass(frozen=True, kw_only=True)
class Mine(IndexOfMax):
    note: str = ""


def test_a_protector_of_ones_own_may_be_an_object():
    revoca.train("vectors", people(range(30)), "run", protector=Mine(matrices=50, note="a"), choices="8")
    stored = protector_of(run := revoca.load("run"))
    assert (type(stored), stored.settings) == (Mine, {"matrices": 50, "choices": 8, "note": "a"})
    assert run.verify("p1", samples(1, 1, first=7))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"protector": "iom", "bits": 512}, "not a setting of IndexOfMax, which has matrices, choices"),
        ({"protector": "iom", "choices": "many"}, "choices='many'"),
        ({"protector": "iom", "choices": 1}, "from 2 to 256"),
        ({"protector": "iom", "choice": 4}, "no field 'choice'"),
        ({"protector": "bloom"}, "choose biohash, commitment, iom, mlp-hash"),
        ({"protector": HashProtector}, "abstract"),
        ({"protector": "json.tool:Missing"}, "AttributeError"),
        ({"protector": object()}, "no protector"),
        ({"protector": "commitment", "bits": 40}, "vary in 80 directions"),
    ],
)
def test_a_wrong_protector_or_setting_is_refused(fields, cause):
    with pytest.raises(revoca.InputError, match=cause):
        revoca.train("vectors", people(range(3)), "run", **fields)
    assert not Path("run").exists()


@pytest.mark.parametrize("protector", ["commitment", "iom"])
def test_fdfnet_takes_any_protector(protector, knuckles, small, no_training):
    fields = {name: value for name, value in small["fdfnet"].items() if name != "bits"} | QUICK[protector]
    run = revoca.train("fdfnet", knuckles, "run", protector=protector, **fields)
    photo = sorted(knuckles.glob("knuckle-3/*"))[0]
    assert [bool(run.verify(subject, photo)) for subject in ("knuckle-3", "knuckle-4")] == [True, False]
