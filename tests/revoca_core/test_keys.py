import hashlib
import hmac
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revoca_core.crypto.keys import Secret, ensure_key, key_for_new_run, read_key, require_key
from revoca_core.crypto.streams import stream, uniform
from revoca_core.errors import MasterKeyError, RevocaError, TamperedError

SECRET = Secret(bytes(range(32)))


@given(st.binary(max_size=40), st.integers(0, 10**6))
def test_any_changed_bit_or_other_context_is_noticed(data, place):
    sealed = bytearray(SECRET.seal(data, b"here"))
    assert SECRET.open(bytes(sealed), b"here", "it") == data
    with pytest.raises(TamperedError):
        SECRET.open(bytes(sealed), b"there", "it")
    sealed[place // 8 % len(sealed)] ^= 1 << place % 8
    with pytest.raises(TamperedError):
        SECRET.open(bytes(sealed), b"here", "it")


def test_derivation_and_streams_are_pinned():
    message = b"\0\0\0\0\0\0\0\x02ab\0\0\0\0\0\0\0\x01c"
    assert (
        SECRET.derive("ab", b"c")
        == hmac.digest(bytes(range(32)), message, "sha256")
        != SECRET.derive("a", b"bc")
    )
    expected = hashlib.shake_256(b"token\0label").digest(4)
    assert stream(b"token", "label", 4) == expected
    words = [int.from_bytes(expected[i : i + 2], "little", signed=True) for i in (0, 2)]
    assert uniform(b"token", "label", (1, 2)).tolist() == [[(word + 0.5) / 32768 for word in words]]


def test_processes_that_race_to_make_the_key_share_one_for_the_owner_alone(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")  # as on FAT, or a mounted cloud drive
    path = tmp_path / "config" / "master.key"
    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(lambda _: ensure_key(path, tmp_path / "run").value, range(8)))
    assert keys == {read_key(path).value}
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_a_key_survives_a_windows_editor(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + SECRET.value.hex().upper().encode() + b"\r\n")
    assert read_key(tmp_path / "key").value == SECRET.value


@pytest.mark.parametrize("content", [b"", b"abcd", b"\xff\xfe"])
def test_a_file_that_is_no_key_is_refused_and_kept(content, tmp_path):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(RevocaError, match="not a key file"):
        ensure_key(tmp_path / "key", tmp_path / "run")
    assert (tmp_path / "key").read_bytes() == content


def test_a_key_inside_the_run_is_refused(tmp_path):
    with pytest.raises(RevocaError, match="inside the run"):
        ensure_key(tmp_path / "run" / "key", tmp_path / "run")


def test_the_key_may_come_from_a_command_which_no_message_repeats(tmp_path, monkeypatch):
    monkeypatch.setenv("REVOCA_KEY_FILE", str(tmp_path / "unused"))
    monkeypatch.setenv("REVOCA_KEY_COMMAND", f"echo {SECRET.value.hex()} | cat")
    assert key_for_new_run(None, None).value == require_key(SECRET.name, None, "run").value == SECRET.value
    assert (
        not (tmp_path / "unused").exists() and key_for_new_run(tmp_path / "own", None).value != SECRET.value
    )
    monkeypatch.setattr("revoca_core.crypto.keys._SECONDS_FOR_THE_COMMAND", 0.5)
    for command, cause in (
        ("echo s3cret", "printed no key"),
        (f"echo {SECRET.value.hex()}; exit 3 # s3cret", "ended with status 3"),
        (f"echo {'ab' * 32} # s3cret", "needs the master key"),
        ("exec sleep 5 # s3cret", "gave no key in"),
    ):
        monkeypatch.setenv("REVOCA_KEY_COMMAND", command)
        with pytest.raises(MasterKeyError, match=cause) as caught:
            require_key(SECRET.name, None, "run")
        assert "s3cret" not in str(caught.value) and "abab" not in str(caught.value)
