"""Recipes: frozen settings that can be given as text and stored with a run. pydantic checks them.

A field that is added to a recipe needs a default, and that must leave training as it was without the field.
Stored recipes lack the field, and get the default.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar, dataclass_transform

import pydantic
from pydantic import BeforeValidator, Field

from revoca_core.errors import InputError
from revoca_core.importing import import_named
from revoca_core.names import quoted

_Item = TypeVar("_Item")
_Class = TypeVar("_Class", bound=type)

Builder = Callable[..., Any]
Share = Annotated[float, Field(ge=0, le=1)]
ShareBelowOne = Annotated[float, Field(ge=0, lt=1)]
# Lets a tuple be given as text, such as "16,32" or "(16, 32)".
FROM_TEXT = BeforeValidator(
    lambda given: given.strip("()[], ").split(",") if isinstance(given, str) else given
)
Several = Annotated[tuple[_Item, ...], Field(min_length=1), FROM_TEXT]
Settings = tuple[tuple[str, Any], ...]  # of a protector, as pairs of a name and a value
Pair = Annotated[tuple[_Item, _Item], FROM_TEXT]


@dataclasses.dataclass(frozen=True)
class Function:
    """A function that is imported only when it is called, so that a recipe loads without Keras.

    `name` is what a run stores: a stable name for a function of Revoca's, and for a user's its `path`.
    """

    name: str
    path: str  # MODULE:NAME

    def __call__(self, *args: Any) -> Any:
        return import_named(self.path, "the recipe's function")(*args)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def recipe_class(cls: _Class) -> _Class:
    """Makes a subclass of `Recipe` a frozen dataclass whose fields are checked."""
    config = pydantic.ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, defer_build=True)
    return pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=config)  # type: ignore[return-value]


@recipe_class
class Recipe:
    """A field whose type is `Builder` takes a function, its MODULE:NAME, or its name among `functions`."""

    functions: ClassVar[Mapping[str, str]] = {}

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _function_of_text(cls, given: Any, about: pydantic.ValidationInfo) -> Any:
        if not isinstance(given, str) or cls.__dataclass_fields__[str(about.field_name)].type != "Builder":
            return given
        return cls.function(given)

    @classmethod
    def function(cls, text: str) -> Function:
        name = next((name for name, path in cls.functions.items() if path == text), text)
        return Function(name, cls.functions.get(name, name))

    def require(self, name: str, holds: bool, expected: str) -> None:
        """Refuses the field `name` unless `holds`."""
        if not holds:
            raise InputError(f"{name} must be {expected}; got {getattr(self, name)!r}")

    def updated(self, values: Mapping[str, Any]) -> Self:
        """A copy with these fields replaced. Text is converted to the field's type."""
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if unknown := [name for name in values if name not in own]:
            raise InputError(f"the recipe has no field {quoted(unknown[0])}; its fields are {', '.join(own)}")
        return self._checked({**own, **values})

    def as_json(self) -> dict[str, Any]:
        """Every field as JSON. Functions become their names."""
        return {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The recipe of a run. It owes nothing to today's named recipes, and skips fields that are gone."""
        names = {field.name for field in dataclasses.fields(cls)}
        return cls._checked({name: value for name, value in stored.items() if name in names})

    def as_of(self, stored: Mapping[str, Any]) -> Self:
        """A copy in which the fields that a `stored` recipe lacks have their defaults."""
        return self._checked(
            {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name in stored}
        )

    @classmethod
    def _checked(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            given = values.get(name := str(first["loc"][0]))
            shown = repr(given) if isinstance(given, int | float | tuple) else quoted(given)
            raise InputError(f"{name}={shown}: {first['msg'][0].lower()}{first['msg'][1:]}") from None


@recipe_class
class ProtectorRecipe(Recipe):
    """That of a scheme whose encoder comes ready. `bits` and `rows` are BioHash's."""

    protector: str = "biohash"  # or another, or your own as MODULE:NAME
    protector_settings: Settings = ()
    bits: Annotated[int, Field(ge=8, le=8192, multiple_of=8)] = 4096
    rows: Annotated[int, Field(ge=1, le=8)] = 2  # see `biohash.projections.Shuffled`


def _plain(value: Any) -> Any:
    if isinstance(value, Function):
        return value.name
    if callable(value):
        return f"{value.__module__}:{getattr(value, '__qualname__', type(value).__name__)}"
    return list(value) if isinstance(value, tuple) else value
