"""The master key, and the secrets that seal a run and derive its tokens."""

from __future__ import annotations

import contextlib
import hmac
import logging
import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from revoca_core.errors import MasterKeyError, TamperedError
from revoca_core.paths import Place, path_of, require_outside
from revoca_core.storage.whole_files import write_new

log = logging.getLogger("revoca")

KEY_BYTES = 32
_NONCE_BYTES = 12
_COMMAND = "REVOCA_KEY_COMMAND"
_SECONDS_FOR_THE_COMMAND = 30


def bind(*parts: str | bytes) -> bytes:
    """Joins parts with their lengths, so that no two lists of parts give the same bytes."""
    encoded = [part.encode() if isinstance(part, str) else part for part in parts]
    return b"".join([len(part).to_bytes(8, "big") + part for part in encoded])


class Secret:
    """32 secret bytes. Each use has a key of its own, derived with HMAC-SHA-256."""

    def __init__(self, value: bytes) -> None:
        self.value = value
        self._cipher = AESGCM(self.derive("seal"))

    def derive(self, *parts: str | bytes) -> bytes:
        return hmac.digest(self.value, bind(*parts), "sha256")

    @property
    def name(self) -> str:
        """Tells keys apart in messages, and gives nothing away."""
        return self.derive("name")[:6].hex()

    def seal(self, data: bytes, context: bytes) -> bytes:
        """Encrypts `data`, and authenticates it together with `context`, by AES-256-GCM."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, context)

    def open(self, sealed: bytes, context: bytes, what: str) -> bytes:
        """The inverse of `seal`. `what` names the content for the error."""
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], memoryview(sealed)[_NONCE_BYTES:], context)
        except (InvalidTag, ValueError, TypeError):
            raise TamperedError(what) from None


def key_path(given: Place | None = None) -> Path:
    """Where the master key lies: `given`, else REVOCA_KEY_FILE, else the user's configuration folder."""
    if chosen := given or os.environ.get("REVOCA_KEY_FILE"):
        return path_of(chosen).expanduser()
    from platformdirs import user_config_path

    return user_config_path("revoca") / "master.key"


def secret_bytes_in(text: bytes) -> bytes | None:
    """From the 64 hexadecimal digits of a key's or a token's file."""
    with contextlib.suppress(ValueError):
        if len(value := bytes.fromhex(text.decode("utf-8-sig"))) == KEY_BYTES:
            return value
    return None


def read_key(path: Path) -> Secret:
    if value := secret_bytes_in(path.read_bytes()):
        return Secret(value)
    raise MasterKeyError(
        f"{path}: not a key file, which holds 64 hexadecimal digits; restore it or name another"
    )


def require_key(name: str, given: Place | None, needed_by: str) -> Secret:
    """The master key of this name: from the file `given`, or else from the command, or else `key_path`."""
    if not given and (master := _key_from_command()):
        if master.name == name:
            return master
        raise MasterKeyError(f"{needed_by}: needs the master key {name}, but {_COMMAND} gives {master.name}")
    master = read_key(path) if (path := key_path(given)).exists() else None
    if master and master.name == name:
        return master
    raise MasterKeyError(
        f"{needed_by}: needs the master key {name}, but {path} "
        f"{f'holds the key {master.name}' if master else 'does not exist'}; "
        "set REVOCA_KEY_FILE to the file with the right one"
    )


def key_for_new_run(given: Place | None, run: Path | None) -> Secret:
    """From where `require_key` will look."""
    return (None if given else _key_from_command()) or ensure_key(key_path(given), run)


def _key_from_command() -> Secret | None:
    """No message repeats the command or its output, for either may hold a secret."""
    if not (command := os.environ.get(_COMMAND)):
        return None
    import subprocess

    try:
        done = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,  # which may hold a picture
            stdout=subprocess.PIPE,
            timeout=_SECONDS_FOR_THE_COMMAND,
        )
    except subprocess.TimeoutExpired:
        raise MasterKeyError(
            f"{_COMMAND} gave no key in {_SECONDS_FOR_THE_COMMAND} s; try it alone"
        ) from None
    if done.returncode:
        raise MasterKeyError(f"{_COMMAND} ended with status {done.returncode}; try it alone")
    if value := secret_bytes_in(done.stdout):
        return Secret(value)
    raise MasterKeyError(f"{_COMMAND} printed no key; have it print 64 hexadecimal digits and nothing else")


def ensure_key(path: Path, run: Path | None) -> Secret:
    """The master key in `path`, made now if there is none. It must lie outside the folder `run`."""
    require_outside(path, run, "a key")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):  # another process was first, and its key stands
            write_new(path, os.urandom(KEY_BYTES).hex().encode() + b"\n")
            log.warning(
                "Made a master key at %s. Back it up apart from your runs: none opens without it.", path
            )
    return read_key(path)
