"""What every vault must do. A new one gets a line in VAULTS."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from revoca_core.errors import NotEnrolledError
from revoca_core.storage.folder_vault import FolderVault
from revoca_core.storage.postgres.vault import PostgresVault
from revoca_core.storage.vault import NoTablesError
from tests.stand_ins import MemoryVault

VAULTS = {
    "folder": lambda folder, request: FolderVault(folder),
    "memory": lambda folder, request: MemoryVault(),
    "postgres": lambda folder, request: PostgresVault(request.getfixturevalue("postgres").new_database()),
}
NAMES = ["ada", "Ada", "ada ", "007", "7", "名前", "x'); DROP TABLE templates;--"]


@pytest.fixture(
    params=[pytest.param(name, marks=[pytest.mark.slow] * (name == "postgres")) for name in VAULTS]
)
def begin(request, tmp_path):
    """Makes a vault that has one file and no tables, as a run has when it is begun."""
    numbers = itertools.count()

    def make():
        vault = VAULTS[request.param](tmp_path / str(next(numbers)), request)
        vault.files.write("run.json", b"{}")
        return vault

    return make


@pytest.fixture
def vault(begin):
    with (made := begin()).transaction(write=True, create=True) as tables:
        tables.put([row("ada"), row("bo")])
    return made


def row(subject, fill=1):
    return subject, bytes([fill] * 16), bytes([fill] * 33), bytes([fill] * 28)


def revoke(vault, subjects):
    def record(ledger, rows):
        ledger.put("erased", {name: seal for name, _, _, seal in rows})

    return vault.revoke(subjects, record)


def rows_of(vault):
    with vault.transaction() as tables:
        return list(tables.rows())


def test_tables_are_there_only_from_their_creation_until_they_are_discarded(begin):
    vault = begin()
    for _ in range(2):
        with pytest.raises(NoTablesError):
            rows_of(vault)
        with vault.transaction(write=True, create=True) as tables:
            assert (tables.subjects(), tables.value("state")) == ([], None)
            tables.put([row("ada")])
        with vault.transaction(write=True, create=True) as tables:
            assert tables.subjects() == ["ada"]
        vault.discard()


changes = st.one_of(
    st.tuples(st.just("put"), st.sampled_from(NAMES), st.integers(1, 255)),
    st.tuples(st.sampled_from(["revoke", "revoke", "clear"]), st.sampled_from(NAMES), st.none()),
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(changes, max_size=15))
def test_rows_behave_as_a_dictionary_and_a_reader_can_follow_their_changes(begin, history):
    vault, expected, version, followed = begin(), {}, None, {}
    for change, name, fill in [("clear", "", None), *history]:
        if change == "revoke" and name in expected:
            assert revoke(vault, [name]) == [expected.pop(name)[0]]
        with vault.transaction(write=True, create=True) as tables:
            if change == "put":
                tables.put([row(name, fill)])
                expected[name] = row(name, fill)
            elif change == "clear":
                tables.clear()
                expected.clear()
        with vault.transaction() as tables:
            assert (tables.subjects(), list(tables.rows())) == (list(expected), list(expected.values()))
            assert [next(tables.rows(one), None) for one in NAMES] == [expected.get(one) for one in NAMES]
            changed = tables.changes(version) if version else None
            assert changed is not None or change == "clear"
            followed = tables.rows_after(None, 99) if changed is None else followed | changed
            assert [followed[place] for place in sorted(followed) if followed[place]] == [*expected.values()]
            version = tables.version()
            assert tables.changes(version) == {}


def test_rows_are_read_a_few_at_a_time(vault):
    with vault.transaction(write=True) as tables:
        tables.put([row("cy"), row("di"), row("ed")])
    revoke(vault, ["bo"])
    with vault.transaction() as tables:
        first = tables.rows_after(None, 2)
        rest = tables.rows_after(max(first), 3)
    assert ([*first.values()], [*rest.values()]) == ([row("ada"), row("cy")], [row("di"), row("ed")])


def test_a_transaction_takes_effect_whole_or_not_at_all(vault):
    with vault.transaction(write=True) as tables:
        tables.set_value("state", b"old")
    with pytest.raises(KeyboardInterrupt), vault.transaction(write=True) as tables:
        tables.set_value("state", b"new")
        tables.clear()
        tables.put([row("cy")])
        assert (tables.value("state"), tables.subjects()) == (b"new", ["cy"])
        raise KeyboardInterrupt
    with vault.transaction() as tables:
        assert (tables.value("state"), tables.subjects()) == (b"old", ["ada", "bo"])


def test_writers_take_turns(vault):
    def count(_):
        with vault.transaction(write=True) as tables:
            tables.set_value("count", (tables.value("count") or b"") + b"1")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(20)))
    with vault.transaction() as tables:
        assert tables.value("count") == b"1" * 20


def test_a_reader_sees_no_change_until_it_has_finished(vault):
    revoking = threading.Thread(target=revoke, args=(vault, ["ada"]))
    with vault.transaction() as tables:
        before = tables.subjects()
        revoking.start()
        revoking.join(0.2)
        assert tables.subjects() == before
    revoking.join()
    assert rows_of(vault) == [row("bo")]


def test_a_revocation_with_one_unknown_name_changes_nothing(vault):
    with pytest.raises(NotEnrolledError, match="'boo' is not enrolled; did you mean 'bo'"):
        revoke(vault, ["ada", "boo"])
    assert revoke(vault, None) == ["ada", "bo"] and rows_of(vault) == []
    with vault.ledger() as ledger:
        assert ledger.entries("erased") == {name: row(name)[3] for name in ("ada", "bo")}


def test_the_ledger_keeps_entries_by_kind_and_events_by_number(vault):
    with vault.ledger(write=True) as ledger:
        ledger.put("a", {"x": b"1", "y": b"2", "z": b"3"})
        ledger.put("b", {"x": b""})
        ledger.put("a", {"y": b"\0new"})
        ledger.remove("a", ["z", "absent"])
        ledger.add_events({number: b"%d" % number for number in (1, 2, 3, 5, 2**40)})
        ledger.remove_events_before(2)
    vault.compact()
    with vault.ledger() as ledger:
        assert (ledger.entries("a"), sorted(ledger.kinds())) == ({"x": b"1", "y": b"\0new"}, ["a", "b"])
        assert (ledger.entry("b", "x"), ledger.entry("b", "y")) == (b"", None)
        assert ledger.events_after(0, 3) == {2: b"2", 3: b"3", 5: b"5"}
        assert (list(ledger.events_before(None, 2)), list(ledger.events_before(5, 9))) == ([2**40, 5], [3, 2])
    vault.reset("ledger")
    with vault.ledger() as ledger:
        assert (ledger.kinds(), ledger.events_after(0, 1), len(rows_of(vault))) == ([], {}, 2)


def test_the_ledger_commits_with_the_tables_or_not_at_all(vault):
    with pytest.raises(KeyboardInterrupt), vault.transaction(write=True) as tables:
        tables.remove(["ada"])
        tables.ledger.add_events({1: b"lost"})
        raise KeyboardInterrupt
    with vault.transaction(write=True) as tables:
        tables.remove(["bo"])
        tables.ledger.add_events({1: b"kept"})
    with vault.transaction() as tables:
        assert (tables.subjects(), tables.ledger.events_after(0, 9)) == (["ada"], {1: b"kept"})
        assert (tables.indexed_row("ada"), tables.indexed_row("bo")) == (row("ada"), None)


def test_a_reader_of_both_halves_and_a_large_writer_do_not_wait_for_each_other(vault):
    written = threading.Event()

    def write():
        with vault.transaction(write=True) as tables:
            tables.remove(["ada"])
            tables.ledger.add_events({number: bytes(4000) for number in range(1, 3000)})
            written.set()

    with vault.transaction() as tables:
        tables.subjects()
        (writer := threading.Thread(target=write)).start()
        written.wait(1)
        assert tables.ledger.events_after(0, 1) == {}
    writer.join()
    assert rows_of(vault) == [row("bo")]


def test_the_ledgers_writers_take_turns_with_or_without_the_tables(vault):
    def count(ledger):
        ledger.put("count", {"": (ledger.entry("count", "") or b"") + b"1"})

    def take_a_turn(number):
        with vault.transaction(write=True) if number % 2 else vault.ledger(write=True) as opened:
            count(opened.ledger if number % 2 else opened)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_a_turn, range(40)))
    with vault.ledger() as ledger:
        assert ledger.entry("count", "") == b"1" * 40


def test_files_are_written_found_replaced_and_removed(vault):
    files = vault.files
    for name in ("model-1.sealed", "checkpoints/model.sealed"):
        assert files.read(name) is None
        files.write(name, b"\0old", replace=False)
        with pytest.raises(FileExistsError):
            files.write(name, b"other", replace=False)
        assert files.read(name) == b"\0old"
        files.write(name, b"")
        assert files.read(name) == b""
    assert (files.names("*.sealed"), files.names("checkpoints/*")) == (
        ["model-1.sealed"],
        ["checkpoints/model.sealed"],
    )
    for _ in range(2):
        files.remove("checkpoints/model.sealed")
    assert files.names("checkpoints/*") == [] and files.read("model-1.sealed") == b""


def test_one_trains_at_a_time_while_transactions_go_on(vault):
    order = []

    def second():
        with vault.training_lock():
            order.append("second")

    with vault.training_lock():
        (waiting := threading.Thread(target=second)).start()
        waiting.join(0.2)
        order += revoke(vault, ["ada"])
    waiting.join()
    assert order == ["ada", "second"]
