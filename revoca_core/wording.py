"""How messages name arguments and calls. They use Python's names, unless an interface has set its own.

>>> f"add {option('replace', True)}, or run {call('calibrate', far=0.01)}"
'add `replace=True`, or run `run.calibrate(far=0.01)`'
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar


class Wording:
    """Python's wording. Another interface overrides the methods."""

    def option(self, name: str, value: object) -> str:
        return f"`{name}`" if value is None else f"`{name}={value}`"

    def field(self, name: str) -> str:
        return f"`{name}`"

    def call(self, method: str, options: Mapping[str, object]) -> str:
        return f"`run.{method}({', '.join(f'{name}={value}' for name, value in options.items())})`"


_PYTHON = Wording()
_in_use = ContextVar("wording", default=_PYTHON)


@contextlib.contextmanager
def worded_by(wording: Wording) -> Iterator[None]:
    """Messages that this thread makes inside the block use this wording."""
    previous = _in_use.set(wording)
    try:
        yield
    finally:
        _in_use.reset(previous)


def option(name: str, value: object = None) -> str:
    """An argument of the call in hand, by its name in Python."""
    return _in_use.get().option(name, value)


def field(name: str) -> str:
    """A field of the recipe."""
    return _in_use.get().field(name)


def call(method: str, **options: object) -> str:
    """A call of one of `revoca.Run`'s methods."""
    return _in_use.get().call(method, options)


def percent(rate: float) -> str:
    """Two decimals, or more where a rate is small but not zero."""
    return f"{rate * 100:.2f}%" if rate >= 0.001 else f"{rate * 100:.4f}".rstrip("0").rstrip(".") + "%"


def duration(seconds: float) -> str:
    """In the unit that suits it, to two digits.

    >>> duration(0.0004), duration(95), duration(7200), duration(float("inf"))
    ('0.4 ms', '95 s', '2 h', 'never')
    """
    for unit, size, below in (("ms", 0.001, 1), ("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172_800)):
        if seconds < below:
            return f"{float(f'{seconds / size:.2g}'):g} {unit}"
    return f"{seconds / 86_400:,.0f} days" if seconds < float("inf") else "never"
