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


def ensure_key(path: Path, run: Path) -> Secret:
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
