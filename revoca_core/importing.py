"""Imports what a user names as MODULE:NAME."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from revoca_core.errors import InputError
from revoca_core.names import may_be_picture, quoted


def import_users_module(name: str) -> ModuleType:
    """It may lie in the current folder, which Python leaves off the path of an installed command."""
    if (package := name.partition(".")[0]) in sys.modules or find_spec(package):
        return import_module(name)
    sys.path.append(folder := str(Path.cwd()))
    try:
        return import_module(name)
    finally:
        sys.path.remove(folder)


def import_named(path: str, what: str) -> Any:
    """The object MODULE:NAME. `what` says what it is, for the error."""
    module, _, name = path.partition(":")
    remedy = "put it in a module in the current folder or on Python's path, and name it as MODULE:NAME"
    if not name:
        raise InputError(f"cannot import {what} {quoted(path)}; {remedy}")
    try:
        return getattr(import_users_module(module), name)
    except Exception as error:  # a user's module may raise anything
        cause = "" if may_be_picture(path) else f" ({type(error).__name__}: {error})"
        raise InputError(f"cannot import {what} {quoted(path)}{cause}; {remedy}") from error
