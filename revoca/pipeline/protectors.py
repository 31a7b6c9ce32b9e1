"""The protectors that Revoca knows, and how a recipe or a caller chooses one."""

from __future__ import annotations

import dataclasses
import inspect
import json
import logging
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from revoca_core.data.samples import Layout
from revoca_core.errors import InputError
from revoca_core.importing import import_named
from revoca_core.names import quoted
from revoca_core.protectors.population import Population
from revoca_core.protectors.protector import Protector
from revoca_core.wording import field

# A stored name never changes, whichever module its class moves to.
PROTECTORS = {
    "biohash": "revoca_core.protectors.biohash.protector:BioHash",
    "commitment": "revoca_core.protectors.commitment.protector:Commitment",
    "iom": "revoca_core.protectors.hashing.iom:IndexOfMax",
    "mlp-hash": "revoca_core.protectors.hashing.mlp_hash:MlpHash",
    "dse_hash": "dse_tf.hashing.protector:CodeHash",
}

ProtectorChoice: TypeAlias = str | type[Protector] | Protector


def protector_named(name: str) -> type[Protector]:
    """One of `PROTECTORS`, or a user's own as MODULE:NAME."""
    if name not in PROTECTORS and ":" not in name:
        known = ", ".join(known for known in PROTECTORS if known != "dse_hash")
        raise InputError(f"no protector is called {quoted(name)}; choose {known}, or your own as MODULE:NAME")
    return _class_of(import_named(PROTECTORS.get(name, name), "the protector"))


def protector_name(protector: Protector) -> str:
    """The inverse of `protector_named`."""
    path = f"{type(protector).__module__}:{type(protector).__qualname__}"
    return next((name for name, known in PROTECTORS.items() if known == path), path)


def chosen_protector(
    choice: ProtectorChoice, recipe: Mapping[str, Any], given: Mapping[str, Any]
) -> Protector:
    """A protector for no run yet, with the `given` settings, which may be text.

    Its other settings are an object's own, or its defaults. A `recipe` holds BioHash's, and any that has no
    default.
    """
    kind = protector_named(choice) if isinstance(choice, str) else _class_of(choice)
    parameters, takes_all = inspect.signature(kind).parameters, kind is protector_named("biohash")
    settings = {
        name: recipe[name]
        for name in kind.setting_names()
        if name in recipe and (takes_all or parameters[name].default is inspect.Parameter.empty)
    }
    settings |= (choice.settings if isinstance(choice, Protector) else {}) | _converted(kind, given)
    try:
        return dataclasses.replace(kind(**settings))
    except TypeError as error:
        raise InputError(
            f"the protector {kind.__name__} cannot be made: {error}. It must be a frozen dataclass with all "
            "the abstract methods, and each of its settings needs a value"
        ) from error


def protector_of(recipe: Any) -> Protector:
    """The protector that a recipe names, for no run yet."""
    values = {name: getattr(recipe, name) for name in dir(recipe) if not name.startswith("_")}
    return chosen_protector(recipe.protector, values, dict(values.get("protector_settings", ())))


def with_protector_settings(recipe: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's `fields` for a recipe, with those that are meant for its protector gathered in one."""
    choice = fields.get("protector", recipe.get("protector"))
    if "protector" not in recipe or choice == "biohash":
        return dict(fields)
    kind = protector_named(choice) if isinstance(choice, str) else _class_of(choice)
    rest = {name: value for name, value in fields.items() if name not in kind.setting_names()}
    if unused := rest.keys() & protector_named("biohash").setting_names():
        raise InputError(
            f"{field(min(unused))}: not a setting of {kind.__name__}, which has "
            + (", ".join(kind.setting_names()) or "none")
        )
    given = {name: value for name, value in fields.items() if name not in rest}
    kept = {} if "protector" in fields else dict(recipe["protector_settings"])
    protector = chosen_protector(choice, recipe, kept | given)
    if protector_named(name := protector_name(protector)) is not kind:
        raise InputError(f"{name} is another class by now; pass the one that this name stands for")
    if kind.__module__ == "__main__":
        logging.getLogger("revoca").warning(
            "Only programs that define %s will open this run. For the commands, put it in a module.",
            kind.__name__,
        )
    try:
        settings = json.loads(json.dumps(protector.settings))
    except TypeError as error:
        raise InputError(f"the settings of {name} are stored as JSON, but: {error}") from None
    return {**rest, "protector": name, "protector_settings": tuple(settings.items())}


def for_run(
    protector: Protector, layout: Layout, length: int, run_token: bytes, population: Callable[[], Population]
) -> Protector:
    """`population` is called only for a protector that uses one."""
    fitted = population() if protector.uses_population else None
    return dataclasses.replace(
        protector, layout=layout, length=length, run_token=run_token, population=fitted
    )


def _class_of(found: object) -> type[Protector]:
    kind = found if isinstance(found, type) else type(found)
    if not issubclass(kind, Protector):
        raise InputError(
            f"{kind.__name__} is no protector; give a subclass of {Protector.__module__}.Protector"
        )
    return kind


def _converted(kind: type[Protector], given: Mapping[str, Any]) -> dict[str, Any]:
    import pydantic

    converted = {}
    for name, value in given.items():
        if name not in kind.setting_names():
            raise InputError(f"{kind.__name__} has no setting {quoted(name)}")
        try:
            converted[name] = pydantic.TypeAdapter(typing.get_type_hints(kind)[name]).validate_python(value)
        except pydantic.ValidationError as error:
            raise InputError(f"{name}={quoted(str(value))}: {error.errors()[0]['msg'].lower()}") from None
    return converted
