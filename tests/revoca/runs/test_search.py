"""The roster, and what enrolments teach the thresholds."""

import os

import numpy as np
import pytest

import revoca
from revoca.api.run import opened
from revoca.runs import roster
from revoca.runs.contents import Row, RunContents
from revoca.runs.records import site_scores_in
from revoca.synthetic.knuckles import draw_knuckle
from revoca_core.data.samples import PARTS, Layout
from revoca_core.protectors import ranking
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.storage.sqlite_tables import SqliteTables


def add_random_subjects(run, count):
    with opened(run).writing() as contents:
        contents.put(Row(f"n{n}", os.urandom(16), b"\1" + os.urandom(64)) for n in range(count))


def named(run, *subjects):
    return [decision.subject for decision in run.identify_each([draw_knuckle(s, 1) for s in subjects])]


@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        (Layout(), {"bits": 4096, "rows": 2}),
        (Layout(), {"bits": 512, "projection": "own"}),
        (Layout(2, PARTS), {"bits": 4096}),
    ],
)
def test_the_shortlist_holds_the_best_exact_score(layout, settings, monkeypatch):
    monkeypatch.setattr(ranking, "_VALUES_A_BLOCK", 64 * 6 * 30)
    monkeypatch.setattr(ranking, "_SCORES_AT_ONCE", 5000)
    protector, rng = BioHash(layout=layout, length=64, run_token=b"run", **settings), np.random.default_rng(0)
    people, tokens = (
        rng.normal(size=(500, 1, layout.regions, 64)).astype(np.float32),
        [b"%d" % n for n in range(500)],
    )
    templates = [protector.enrol(*pair) for pair in zip(people, tokens, strict=True)]
    probes = people[::10, 0] + 1.5 * rng.normal(size=(50, layout.regions, 64)).astype(np.float32)
    probes[::2, 1:2] = np.nan
    exact = protector.gallery(templates, tokens).score(probes).argmax(axis=1)
    for each in (ranking.ranking_for(protector), ranking.ByScores(protector)):
        each.put(range(500), templates, tokens)
        shortlists = each.best(probes)
        assert shortlists.shape[1] <= 128 and (shortlists == exact[:, None]).any(axis=1).all()
        each.empty(exact[0])
        assert exact[0] not in each.best(probes[:1])


def test_a_search_follows_other_processes_without_reading_the_vault_again(fdfnet, monkeypatch):
    add_random_subjects(fdfnet, 1500)
    other, unsealed, checked = revoca.load(fdfnet.path), [], RunContents.checked
    assert (
        named(fdfnet, 0, 17, 100, 101)
        == named(other, 0, 17, 100, 101)
        == ["knuckle-0", "knuckle-17", None, None]
    )
    monkeypatch.delattr(SqliteTables, "rows_after")
    other.revoke("knuckle-17")
    other.enroll("new", draw_knuckle(100, 1))
    other.enroll("knuckle-0", draw_knuckle(101, 1), replace=True)
    monkeypatch.setattr(RunContents, "checked", lambda *row: unsealed.append(row[1]) or checked(*row))
    with opened(fdfnet).with_roster() as (_, everybody):
        assert (unsealed, len(everybody)) == (["new", "knuckle-0"], 1530)
    assert named(fdfnet, 0, 17, 100, 101) == [None, None, "new", "knuckle-0"]


def test_a_search_catches_up_after_more_changes_than_the_log_holds_or_a_restored_backup(fdfnet):
    vault, other = fdfnet.path / "vault.sqlite", revoca.load(fdfnet.path)
    backup = vault.read_bytes()
    assert named(fdfnet, 100) == [None]
    other.enroll("new", draw_knuckle(100, 1))
    add_random_subjects(other, 1200)
    assert named(fdfnet, 100) == ["new"]
    vault.write_bytes(backup)
    other.enroll("newer", draw_knuckle(101, 1))
    assert named(fdfnet, 100, 101) == [None, "newer"]


@pytest.mark.parametrize("step", ["put", "best"])
def test_a_revocation_in_the_middle_of_a_search_goes_through_and_holds(step, fdfnet, monkeypatch):
    monkeypatch.setattr(roster, "_ROWS_AT_ONCE", 10)
    monkeypatch.setattr("revoca_core.storage.sqlite_connection._SECONDS_TO_WAIT", 0)
    original, leaving = getattr(ranking.BySketches, step), ["knuckle-0"]

    def interrupted(*arguments):
        while leaving:
            revoca.load(fdfnet.path).revoke(leaving.pop())
        return original(*arguments)

    monkeypatch.setattr(ranking.BySketches, step, interrupted)
    assert named(fdfnet, 0, 17) == [None, "knuckle-17"] and not leaving


def test_only_new_people_teach_the_thresholds(fdfnet):
    def pairs():
        with opened(fdfnet).reading() as contents:
            return round(sum(site_scores_in(contents).weights.values()))

    for subject in (100, 101, 102):
        fdfnet.enroll(str(subject), draw_knuckle(subject, 1))
    assert pairs() == 3  # and none with the 30 whom the network learnt
    fdfnet.enroll("100", draw_knuckle(100, 1), replace=True)
    fdfnet.enroll("alias", draw_knuckle(101, 1), allow_duplicate=True)
    fdfnet.revoke("knuckle-3")
    fdfnet.enroll("knuckle-3", draw_knuckle(3, 1))
    with pytest.raises(revoca.RefusedError):
        fdfnet.enroll("again", draw_knuckle(102, 1))
    assert pairs() == 3 and "3 pairs of subjects" in fdfnet.calibrate().basis
