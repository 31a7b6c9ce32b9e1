import contextlib
import random
import sqlite3

import pytest

from revoca_core.errors import TamperedError
from revoca_core.storage.sqlite_tables import transaction


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [33, 257, 3084])
def test_no_history_of_changes_leaves_a_copy_of_an_old_row(size, seed, tmp_path):
    rng, path, live, gone = random.Random(seed), tmp_path / "vault.sqlite", {}, []
    with transaction(path, write=True, create=True) as tables:
        for step in range(400):
            subject = rng.choice(["", "é", "名" * 25]) + str(rng.randrange(50))
            gone += live.pop(subject, ())
            if step > 150 and rng.random() < 0.7:
                tables.remove([subject])
            else:
                live[subject] = rng.randbytes(16), rng.randbytes(size), rng.randbytes(28)
                tables.put([(subject, *live[subject])])
        assert {subject: tuple(values) for subject, *values in tables.rows()} == live
        assert sorted(tables.subjects()) == sorted(live)
    data = path.read_bytes()
    assert gone and not any(value[:16] in data or value[-16:] in data for value in gone)


@pytest.fixture
def large(tmp_path):
    rng = random.Random(0)
    rows = [(f"person {n}", rng.randbytes(16), rng.randbytes(257), rng.randbytes(28)) for n in range(3000)]
    with transaction(tmp_path / "vault.sqlite", write=True, create=True) as tables:
        tables.put(rows)
    return tmp_path / "vault.sqlite", rows


def test_revoking_one_subject_changes_a_few_pages(large):
    path, _ = large
    before = path.read_bytes()
    with transaction(path, write=True) as tables:
        tables.remove(["person 7"])
    after = path.read_bytes()
    changed = sum(before[n : n + 4096] != after[n : n + 4096] for n in range(0, len(after), 4096))
    assert changed < 10 and len(before) > 200 * 4096


@pytest.mark.parametrize(
    "remove", [lambda tables: tables.remove(tables.subjects()), lambda tables: tables.clear()]
)
def test_a_large_vault_keeps_nothing_of_the_revoked(large, remove):
    path, rows = large
    with transaction(path, write=True) as tables:
        remove(tables)
        assert tables.subjects() == []
    data = path.read_bytes()
    assert not any(value[:16] in data for row in rows for value in row[1:])


def test_an_added_constraint_cannot_make_a_revocation_be_skipped(tmp_path):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "vault.sqlite")) as database:
        database.executescript(
            "CREATE TABLE templates (subject, nonce UNIQUE ON CONFLICT IGNORE, template, seal);"
            "INSERT INTO templates VALUES ('ada', x'01', x'01', x'01'), (x'00', x'00', x'00', x'00')"
        )
    with pytest.raises(TamperedError), transaction(path, write=True, create=True) as tables:
        tables.remove(["ada"])


def test_a_commit_syncs_the_removal_of_its_journal(large):
    extra = 3  # the only level of SQLite's that syncs the folder afterwards
    with transaction(large[0], write=True) as tables:
        assert tables._connection.execute("PRAGMA synchronous").fetchall() == [(extra,)]


def test_finding_one_subject_reads_no_other_rows(large):
    path, rows = large
    steps = []
    with transaction(path) as tables:
        tables._connection.set_progress_handler(lambda: steps.append(1), 1)
        assert list(tables.rows("person 1500")) == [rows[1500]] and tables.value("state") is None
    assert 0 < len(steps) < 200
