"""The file in which a subject holds their own token: 64 hexadecimal digits."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from revoca_core.crypto.keys import KEY_BYTES, secret_bytes_in
from revoca_core.errors import InputError, UnavailableError
from revoca_core.paths import Place, path_of, require_outside
from revoca_core.storage.whole_files import write_new

_MOST_BYTES = 1024


@contextlib.contextmanager
def new_token(file: Place, run: Path | None) -> Iterator[bytes]:
    """A random token. Its file is written before the block, and removed if the block is refused."""
    require_outside(path := path_of(file).expanduser(), run, "a token")
    if path == Path("-"):
        raise InputError("-: a token is never written to standard output; name a file")
    token = os.urandom(KEY_BYTES)
    try:
        write_new(path, token.hex().encode() + b"\n")
    except FileExistsError:
        raise InputError(f"{path}: exists already, and may be somebody's token; name a new file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; name a place where the token can be written") from None
    try:
        yield token
    except Exception as error:
        if not isinstance(error, UnavailableError):  # after which the enrolment may stand
            path.unlink()
        raise


def read_token(given: Place | bytes) -> bytes:
    """From the file, or from its content. No message repeats `given`, which may be the token itself."""
    try:
        if not isinstance(given, bytes):
            with path_of(given).expanduser().open("rb") as file:
                given = file.read(_MOST_BYTES)
    except OSError as error:
        raise InputError(
            f"the token's file: {error.strerror}; name the file, or in Python pass its content as bytes"
        ) from None
    if token := secret_bytes_in(given):
        return token
    raise InputError("not a token, which is 64 hexadecimal digits; give the file that enrolment wrote")
