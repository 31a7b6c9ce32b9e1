"""Vaults that somebody without the key has edited, that were copied badly, or whose disk is full."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import revoca
from revoca import RevocaError
from revoca.api.run import opened

ADA, BO, CY = NAMES = ("knuckle-0", "knuckle-1", "knuckle-2")
LIVE = "typeof(subject) = 'text'"
INDEX = f"CREATE UNIQUE INDEX subjects ON templates (subject) WHERE {LIVE}"
PAGE = 4096


@pytest.fixture
def run(pinned):
    return revoca.load(pinned / "fast")


def picture(run, name):
    return run.path.parent / "knuckles" / name / "1.png"


def reissue(run, name):
    run.enroll(name, [picture(run, name).with_stem(str(n)) for n in range(1, 9)], replace=True)


def vault_of(run):
    return run.path / "vault.sqlite"


def other_program(run):
    """Most builds of SQLite leave what they delete in the file."""
    database = sqlite3.connect(vault_of(run), isolation_level=None)
    database.executescript("PRAGMA secure_delete = OFF; PRAGMA synchronous = OFF")
    return contextlib.closing(database)


def edit(run, script):
    with other_program(run) as database:
        database.executescript(script)


def query(run, statement, *values):
    with other_program(run) as database:
        return database.execute(statement, values).fetchall()


def secrets_of(run, name):
    rows = query(run, "SELECT nonce, template, seal FROM templates NOT INDEXED WHERE subject = ?", name)
    return [value for row in rows for value in row]


def on_disk(run, values):
    """Read by another process, because closing a file drops this one's locks on it."""
    data = subprocess.check_output(["cat", *run.path.glob("vault.sqlite*")])
    return [value for value in values if value in data]


def accepted(run, claim, owner):
    with contextlib.suppress(RevocaError):
        return run.verify(claim, picture(run, owner)).accepted
    return False


def named(run, owner):
    with contextlib.suppress(RevocaError):
        return run.identify(picture(run, owner)).subject
    return None


def assert_shut_out(run, name):
    for each in (run, revoca.load(run.path)):
        assert not accepted(each, name, name) and named(each, name) != name


def redefine(name, old, new):
    old, new = (text.replace("'", "''") for text in (old, new))
    return (
        f"PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, '{old}', '{new}')"
        f" WHERE name = '{name}'; PRAGMA writable_schema = RESET;"
    )


def forge_index(column, condition):
    """An index that is built in one way and declared in the right one."""
    forged = f"CREATE UNIQUE INDEX subjects ON templates ({column}) WHERE {condition}"
    return f"DROP INDEX IF EXISTS subjects; {forged}; {redefine('subjects', forged, INDEX)}"


def index_without(name):
    return forge_index("subject", f"{LIVE} AND subject != '{name}'")


def behind_the_index(statement):
    """Changes rows and leaves the index as it was."""
    return f"{redefine('subjects', LIVE, '0 > 1')} {statement}; {redefine('subjects', '0 > 1', LIVE)}"


def copy_row(name, to):
    return (
        f"INSERT INTO templates SELECT '{to}', nonce, template, seal FROM templates WHERE +subject = '{name}'"
    )


def replace_table(name, columns):
    return (
        f"ALTER TABLE {name} RENAME TO old; CREATE TABLE {name} {columns};"
        f"INSERT INTO {name} SELECT * FROM old; DROP TABLE old;"
    )


BACKWARD_INDEX = forge_index("subject DESC", f"subject IN {NAMES}")
NO_CASE = redefine("templates", "subject TEXT", "subject TEXT COLLATE NOCASE") + "REINDEX;"
NO_PRIMARY_KEY = replace_table("run", "(name TEXT, value BLOB NOT NULL)")
OLD_REVISION = "UPDATE run SET value = x'00' WHERE name = 'revision'"
NO_REVISION = "DELETE FROM run WHERE name = 'revision'"
HIDDEN_TRIGGER = (
    "CREATE TRIGGER keep BEFORE UPDATE ON templates BEGIN SELECT RAISE(IGNORE); END;"
    "PRAGMA writable_schema = ON; UPDATE sqlite_master SET type = 'TRIGGER' WHERE name = 'keep';"
)
DAMAGED_INDEXES = {
    "backward": BACKWARD_INDEX,
    "lacks a name": index_without(BO),
    "lacks one of two rows": behind_the_index(copy_row(BO, BO)),
    "leads to other rows": behind_the_index("UPDATE templates SET rowid = 1000 - rowid"),
    "not unique": f"DROP INDEX subjects; {copy_row(CY, CY)}; CREATE INDEX subjects ON templates (subject)",
    "holds templates": "CREATE INDEX copies ON templates (nonce, template, seal); ANALYZE",
    "dropped": "DROP INDEX subjects",
}


def test_a_forged_index_gives_nobody_the_row_of_another(run):
    edit(run, BACKWARD_INDEX)
    assert [(claim, owner) for claim in NAMES for owner in NAMES if accepted(run, claim, owner)] == [
        (name, name) for name in NAMES
    ]


def test_a_seal_is_checked_against_the_name_that_was_claimed(run, monkeypatch):
    with opened(run).reading() as contents:
        other = list(contents.tables.rows(CY))
        monkeypatch.setattr(contents.tables, "rows", lambda subject: iter(other))
        with pytest.raises(RevocaError, match=f"template of '{BO}' is damaged"):
            contents.row(BO)


@pytest.mark.parametrize(
    ("script", "name"), [(NO_CASE, "templates"), (NO_PRIMARY_KEY, "run"), (HIDDEN_TRIGGER, "keep")]
)
def test_a_changed_definition_is_refused_by_name(script, name, run, refused):
    edit(run, script)
    before, image = vault_of(run).read_bytes(), picture(run, BO)
    for command, *rest in (("verify", BO.upper(), image), ("identify", image), ("revoke", BO), ("list",)):
        assert f"the definition of '{name}' is damaged" in refused(command, run.path, *rest)
    assert vault_of(run).read_bytes() == before


@pytest.mark.parametrize("script", [OLD_REVISION, NO_REVISION])
def test_an_open_run_sees_a_revocation_whatever_the_revision_says(script, run):
    edit(run, script)
    assert named(run, BO) == BO
    revoca.load(run.path).revoke(BO)
    edit(run, script)
    assert_shut_out(run, BO)


@pytest.mark.parametrize("damage", DAMAGED_INDEXES)
@pytest.mark.parametrize("change", ["revoke", "revoke all", "reissue"])
def test_a_damaged_index_is_read_around_and_mended_by_the_next_change(change, damage, run):
    everybody, old = set(run.subjects()), secrets_of(run, BO)
    edit(run, DAMAGED_INDEXES[damage])
    before = vault_of(run).read_bytes()
    assert sorted(run.subjects()) == sorted(everybody) and accepted(run, BO, BO) and named(run, BO) == BO
    assert vault_of(run).read_bytes() == before

    if change == "reissue":
        reissue(run, BO)
        assert accepted(run, BO, BO)
    else:
        revoked = run.revoke(BO, everybody=change == "revoke all")
        assert sorted(revoked) == (sorted(everybody) if change == "revoke all" else [BO])
        everybody -= set(revoked)
        assert_shut_out(run, BO)
    assert not on_disk(run, old) and accepted(run, CY, CY) == (CY in everybody)
    assert sorted(query(run, f"SELECT subject FROM templates WHERE {LIVE}")) == sorted(zip(everybody))
    assert query(run, "PRAGMA integrity_check") == [("ok",)]
    assert query(run, "SELECT sql FROM sqlite_master WHERE sql LIKE '%INDEX%'") == [(INDEX,)]


def test_a_name_that_the_index_lacks_is_still_taken(run):
    edit(run, index_without(BO))
    with pytest.raises(RevocaError, match="enrolled already"), opened(run).reading() as contents:
        contents.require_free(BO, replace=False)


def test_of_two_rows_under_one_name_the_older_is_never_matched(run):
    stranger = secrets_of(run, CY)
    with opened(run).writing() as contents:  # a template of another finger, validly sealed under this name
        own = contents.row(BO)
        contents.put([contents.row(CY)._replace(subject=BO)])
    with other_program(run) as database:
        database.execute("DELETE FROM templates WHERE seal = ?", stranger[2:])
        database.execute("DROP INDEX subjects")
        seal = opened(run).secret.seal(b"", contents._row_context(*own[:3]))
        database.execute("INSERT INTO templates VALUES (?, ?, ?, ?)", (*own[:3], seal))
    assert run.subjects().count(BO) == 1
    assert accepted(run, BO, BO) and not accepted(run, BO, CY) and named(run, CY) is None
    run.revoke(ADA)
    assert accepted(run, BO, BO) and len(secrets_of(run, BO)) == 3


def overwrite_root_page(run, name):
    ((page,),) = query(run, "SELECT rootpage FROM sqlite_master WHERE name = ?", name)
    with vault_of(run).open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" * PAGE)


@pytest.mark.parametrize("index", ["subjects", "sqlite_autoindex_run_1"])
def test_an_unreadable_index_stops_no_revocation(index, run, command):
    overwrite_root_page(run, index)
    status, output, errors = command("revoke", run.path, BO)
    assert (status, output) == (0, f"Revoked {BO}\n") and "have been rebuilt" in errors
    assert_shut_out(run, BO)
    assert accepted(run, CY, CY) and query(run, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("place", [-1, 99], ids=["before the row", "after it"])
def test_a_table_too_damaged_to_revoke_from_accepts_nobody(place, run, refused):
    edit(run, "INSERT INTO templates VALUES ('a', '', '', '')")
    query(
        run,
        "UPDATE templates SET rowid = ?, nonce = 'lostpage', seal = zeroblob(4000) WHERE subject = 'a'",
        place,
    )
    data = vault_of(run).read_bytes()
    start = data.index(b"lostpage") // PAGE * PAGE
    vault_of(run).write_bytes(data[:start] + bytes(PAGE) + data[start + PAGE :])
    assert accepted(run, BO, BO)
    assert "nobody is accepted on it" in refused("revoke", run.path, BO)
    assert_shut_out(run, BO)


def test_a_garbled_name_stops_no_revocation(run):
    edit(run, f"UPDATE templates SET subject = CAST(x'ff' AS TEXT) WHERE subject = '{CY}'")
    assert run.revoke(BO) == [BO] and "\ufffd" in run.revoke(everybody=True) and run.subjects() == []


@pytest.mark.parametrize("everybody", [False, True])
@pytest.mark.parametrize(
    "script",
    [
        "PRAGMA auto_vacuum = FULL; VACUUM",
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA page_size = 1024; VACUUM",
        "CREATE TABLE backup AS SELECT * FROM templates; DROP TABLE backup",
        "PRAGMA journal_mode = PERSIST; UPDATE templates SET rowid = rowid + 100",
        "PRAGMA journal_mode = WAL",
    ],
)
def test_nothing_that_another_program_left_keeps_a_revoked_template(script, everybody, run):
    edit(run, "INSERT INTO templates SELECT 'z' || subject, x'01', randomblob(65), x'01' FROM templates")
    edit(run, script)
    old = secrets_of(run, BO)
    run.revoke(BO, everybody=everybody)
    assert len(old) == 3 and not on_disk(run, old)
    assert query(run, "PRAGMA journal_mode") == [("delete",)] and accepted(run, CY, CY) != everybody


@pytest.mark.parametrize("change", [lambda run: run.revoke(BO), lambda run: reissue(run, BO)])
def test_a_log_that_another_program_holds_open_keeps_no_old_template(change, run):
    old = secrets_of(run, BO)
    with other_program(run) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; UPDATE templates SET rowid = rowid + 100"
        )
        change(run)
        assert not on_disk(run, old) and accepted(run, CY, CY)


def test_revoke_says_so_if_a_reader_of_the_log_keeps_the_template(run, refused, monkeypatch):
    old = secrets_of(run, BO)
    with other_program(run) as database:
        database.executescript("PRAGMA journal_mode = WAL; BEGIN; SELECT * FROM templates")
        monkeypatch.setattr("revoca_core.storage.sqlite_connection._SECONDS_TO_WAIT_FOR_THE_LOG", 0)
        assert "in force, but old templates stay" in refused("revoke", run.path, BO)
        assert_shut_out(run, BO)
    assert not on_disk(run, old)


def forbid_a_journal(run):
    """SQLite follows no link, so it can make no journal, as on a disk that has no room for another file."""
    vault_of(run).with_name("vault.sqlite-journal").symlink_to("nowhere")


@pytest.mark.parametrize("everybody", [False, True])
def test_only_a_revocation_goes_on_without_a_journal(everybody, run):
    old = secrets_of(run, BO)
    forbid_a_journal(run)
    with pytest.raises(RevocaError, match="nothing was changed"):
        reissue(run, BO)
    assert BO in run.revoke(BO, everybody=everybody)
    assert_shut_out(run, BO)
    assert not [value for value in old if value in vault_of(run).read_bytes()]


def test_a_revocation_that_would_enlarge_the_index_goes_on_without_it(run, python):
    rng = random.Random(1)
    long_names = [rng.randbytes(rng.choice([4, 450])).hex() for _ in range(300)]
    with opened(run).transaction(write=True) as tables:
        tables.put((name, rng.randbytes(16), b"", b"") for name in long_names)

    def enlarges(name):
        with other_program(run) as database:
            database.execute("BEGIN")
            database.execute(f"DELETE FROM templates WHERE {LIVE} AND subject = ?", (name,))
            return database.execute("PRAGMA page_count").fetchone()[0] * PAGE > vault_of(run).stat().st_size

    name = next(filter(enlarges, long_names))
    forbid_a_journal(run)
    code = """import resource, sys, revoca.cli
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
revoca.cli.main(sys.argv[2:])"""
    assert python(code, vault_of(run).stat().st_size, "revoke", run.path, name) == f"Revoked {name}\n"
    assert name not in run.subjects() and len(run.subjects()) == 329 and accepted(run, BO, BO)


def test_a_row_that_cannot_be_reached_by_its_number_is_not_reported_as_revoked(run, refused):
    data = bytearray(vault_of(run).read_bytes())
    number = data.index(BO.encode() + secrets_of(run, BO)[0]) - 7  # it precedes the record's header
    assert data[number] == 2
    data[number] = 99
    vault_of(run).write_bytes(data)
    forbid_a_journal(run)  # with one, the table would be rebuilt first
    assert "damaged" in refused("revoke", run.path, BO)


FILL_AND_REVOKE = """
mount -t tmpfs -o size=2m none disk && cp -r "$1" disk/run || exit 77
cat /dev/zero > disk/filler
"$0" -m revoca revoke disk/run "$2" && cp disk/run/vault.sqlite* "$1"
"""


@pytest.mark.parametrize(
    ("script", "whom"), [("", BO), ("", "--all"), (index_without(BO), BO), ("PRAGMA journal_mode = WAL", BO)]
)
def test_a_full_disk_stops_no_revocation(script, whom, run, tmp_path):
    in_own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*in_own_mounts, "true"]).returncode:
        pytest.skip("this system gives users no mounts of their own")
    old = secrets_of(run, BO)
    edit(run, script)
    (tmp_path / "disk").mkdir()
    done = subprocess.run(
        [*in_own_mounts, "sh", "-c", FILL_AND_REVOKE, sys.executable, run.path, whom],
        cwd=tmp_path,
        env={**os.environ, "LC_ALL": "C"},
        capture_output=True,
        text=True,
    )
    if done.returncode == 77:
        pytest.skip("this system lets users mount no tmpfs")
    assert "No space left" in done.stderr and f"Revoked {BO}\n" in done.stdout, done.stderr
    assert_shut_out(run, BO)
    assert not on_disk(run, old) and accepted(run, CY, CY) == (whom == BO)


names = st.sampled_from(NAMES)
row_edits = st.one_of(
    st.builds(copy_row, names, names),
    st.builds("DELETE FROM templates WHERE +subject = '{}'".format, names),
    st.builds("UPDATE templates SET subject = '{}' WHERE +subject = '{}'".format, names, names),
    st.builds(
        "UPDATE templates SET {} WHERE +subject = '{}'".format,
        st.sampled_from(["subject = upper(subject)", "subject = subject || ' '", "rowid = rowid + 100"]),
        names,
    ),
    st.builds(
        "UPDATE templates SET ({0}) = (SELECT {0} FROM templates WHERE +subject = '{1}')"
        " WHERE +subject = '{2}'".format,
        st.sampled_from(["nonce", "template", "seal", "nonce, template", "nonce, template, seal"]),
        names,
        names,
    ),
    st.sampled_from(["UPDATE templates SET rowid = 1000 - rowid", OLD_REVISION, NO_REVISION]),
)
index_edits = st.one_of(
    st.builds(
        forge_index,
        st.sampled_from(["subject DESC", "subject COLLATE NOCASE", "nonce", "subject, seal"]),
        st.sampled_from([LIVE, f"subject IN {NAMES}", "rowid % 2"]),
    ),
    st.builds(index_without, names),
    st.sampled_from([*DAMAGED_INDEXES.values(), "REINDEX", "VACUUM", "PRAGMA journal_mode = WAL"]),
)
schema_edits = st.sampled_from(
    [
        NO_CASE,
        NO_PRIMARY_KEY,
        HIDDEN_TRIGGER,
        redefine("templates", "subject TEXT", "subject TEXT COLLATE RTRIM"),
        replace_table("templates", "(subject, nonce, template, seal UNIQUE ON CONFLICT IGNORE)"),
        "ALTER TABLE templates RENAME TO old; CREATE VIEW templates AS SELECT * FROM old",
        "ALTER TABLE templates ADD COLUMN rowid DEFAULT 1",
    ]
)
# After an edit of the schema little else can happen, so those are drawn seldom.
kinds = [index_edits, index_edits, row_edits.map(behind_the_index)] * 3 + [row_edits] * 2 + [schema_edits]
edits = st.lists(st.sampled_from(kinds).flatmap(lambda kind: kind), min_size=1, max_size=3)
changes = st.sampled_from(["revoke", "revoke", "put back", "revoke all"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rounds=st.lists(st.tuples(edits, changes, names), min_size=1, max_size=3))
@example(rounds=[([BACKWARD_INDEX], "revoke", ADA)])
@example(rounds=[([NO_PRIMARY_KEY], "revoke", BO)])
@example(rounds=[([NO_REVISION], "revoke", BO), ([NO_REVISION], "revoke", CY)])
def test_no_sequence_of_edits_lets_in_the_wrong_person_or_a_revoked_one(rounds, run, format_1):
    shutil.copy(format_1 / "fast" / "vault.sqlite", run.path)
    with opened(run).reading() as contents:
        rows = {name: contents.row(name) for name in NAMES}
    revoked = set()

    def assert_only_the_enrolled_get_in(each):
        for owner in NAMES:
            allowed = {owner} - revoked
            assert {claim for claim in (*NAMES, owner.upper()) if accepted(each, claim, owner)} <= allowed
            assert named(each, owner) in {*allowed, None}

    for scripts, change, name in rounds:
        for script in scripts:
            with contextlib.suppress(sqlite3.Error):
                edit(run, script)
        assert_only_the_enrolled_get_in(run)
        with contextlib.suppress(RevocaError):
            if change == "put back":
                with opened(run).writing() as contents:
                    contents.put([rows[name]])
                revoked.discard(name)
                continue
            revoca.load(run.path).revoke(name, everybody=change == "revoke all")
            assert_shut_out(run, name)
            # A copy that was filed under another name is a backup: renaming it restores the subject.
            left = {value for row in query(run, "SELECT * FROM templates") for value in row}
            gone = NAMES if change == "revoke all" else [name]
            revoked.update(name for name in gone if rows[name].template not in left)
    assert_only_the_enrolled_get_in(revoca.load(run.path))
