"""What every vault must do. A new one gets a line in VAULTS."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from revoca_core.errors import NotEnrolledError
from revoca_core.storage.folder_vault import FolderVault
from revoca_core.storage.vault import NoTablesError
from tests.stand_ins import MemoryVault

VAULTS = {"folder": FolderVault, "memory": lambda folder: MemoryVault()}
NAMES = ["ada", "Ada", "ada ", "007", "7", "名前", "x'); DROP TABLE templates;--"]


@pytest.fixture(params=VAULTS)
def begin(request, tmp_path):
    """Makes a vault that has one file and no tables, as a run has when it is begun."""
    numbers = itertools.count()

    def make():
        vault = VAULTS[request.param](tmp_path / str(next(numbers)))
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
            assert vault.revoke([name]) == [expected.pop(name)[0]]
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
    vault.revoke(["bo"])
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
    revoking = threading.Thread(target=vault.revoke, args=(["ada"],))
    with vault.transaction() as tables:
        before = tables.subjects()
        revoking.start()
        revoking.join(0.2)
        assert tables.subjects() == before
    revoking.join()
    assert rows_of(vault) == [row("bo")]


def test_a_revocation_with_one_unknown_name_changes_nothing(vault):
    with pytest.raises(NotEnrolledError, match="'boo' is not enrolled; did you mean 'bo'"):
        vault.revoke(["ada", "boo"])
    assert vault.revoke(None) == ["ada", "bo"] and rows_of(vault) == []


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
        order += vault.revoke(["ada"])
    waiting.join()
    assert order == ["ada", "second"]
