"""The schemes that Revoca knows. A new one is a package with a `SCHEME`, and a line here."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from revoca_core.errors import InputError

if TYPE_CHECKING:
    from revoca_core.scheme import Scheme

SCHEMES = {
    "dse": "dse_tf.scheme",
    "fdfnet": "fdfnet_tf.scheme",
    "face": "revoca_core.faces.scheme",
    "vectors": "revoca_core.vectors.scheme",
}
VECTORS = "vectors"  # the scheme that takes no pictures
DETECTOR = "roi"  # the kind of run that holds a detector and no templates


def scheme_named(name: str) -> Scheme:
    if name not in SCHEMES:
        raise InputError(f"no scheme is called {name!r}; choose from {', '.join([*SCHEMES, DETECTOR])}")
    scheme: Scheme = import_module(SCHEMES[name]).SCHEME
    return scheme
