"""Recipes: frozen settings that can be overridden from the command line and stored with a run."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Self

from revoca_core.errors import RevocaError


@dataclasses.dataclass(frozen=True)
class Named:
    """A function given as "module:name" and imported when called, so that a recipe loads without Keras."""

    path: str

    def __call__(self, *args: Any) -> Any:
        module, _, name = self.path.partition(":")
        try:
            function = getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError):
            raise RevocaError(
                f"cannot import the recipe's function {self.path!r}; put it in a module on Python's path "
                "and name it as module:function"
            ) from None
        return function(*args)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """What the training loop needs. Each model adds its own fields."""

    epochs: float
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    warmup: float = 0.05  # the share of the steps over which the learning rate rises

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            self.require(name, 0 < getattr(self, name) < math.inf, "above 0")
        self.require("warmup", 0 <= self.warmup < 1, "from 0 to below 1")

    def require(self, name: str, holds: bool, expected: str) -> None:
        """Refuses the field `name` unless `holds`."""
        if not holds:
            raise RevocaError(f"{name} must be {expected}; got {getattr(self, name)!r}")

    def updated(self, values: Mapping[str, Any]) -> Self:
        """A copy with these fields replaced. Text is converted to the field's type."""
        fields = {field.name: field for field in dataclasses.fields(self)}
        changes = {}
        for name, value in values.items():
            if name not in fields:
                raise RevocaError(f"the recipe has no field {name!r}; its fields are {', '.join(fields)}")
            kind = fields[name].type
            current = getattr(self, name)
            try:
                changes[name] = _convert(value, float(current) if kind in (float, "float") else current)
            except (ValueError, TypeError, KeyError):
                raise RevocaError(f"{name}={value}: expected a value like {_plain(current)!r}") from None
        return dataclasses.replace(self, **changes)

    def as_of(self, stored: Mapping[str, Any]) -> Self:
        """A copy for a run whose recipe was `stored`. Fields that it lacks are newer, and are switched off.

        A field's default must therefore be the value that leaves training as it was without it.
        """
        newer = {field.name: field.default for field in dataclasses.fields(self) if field.name not in stored}
        return dataclasses.replace(self, **newer)  # type: ignore[arg-type]

    def as_json(self) -> dict[str, Any]:
        """Every field as JSON, which `updated` reads back. Functions become their names."""
        return {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}


def _plain(value: Any) -> Any:
    if isinstance(value, Named):
        return value.path
    if callable(value):
        return f"{value.__module__}:{getattr(value, '__qualname__', type(value).__name__)}"
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _convert(value: Any, like: Any) -> Any:
    if callable(like):
        return value if callable(value) else Named(str(value))
    if isinstance(like, tuple):
        items = value.strip("()[], ").split(",") if isinstance(value, str) else value
        return tuple(_convert(item, like[0]) for item in items)
    if isinstance(like, bool):
        return {"true": True, "false": False}[str(value).lower()]
    return type(like)(str(value).strip())
