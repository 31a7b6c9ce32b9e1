"""The parts that Revoca knows, by the names that runs store, and a pipeline in its stored form.

A stored name never changes, whichever module its class moves to.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from revoca.pipeline.pipeline import Pipeline
from revoca_core.errors import InputError, UnsupportedError
from revoca_core.importing import import_named
from revoca_core.names import quoted
from revoca_core.protectors.protector import Protector
from revoca_core.storage.parts import StoredPart, require_version

# Each class has a `version`, and `restore`, which is the inverse of its `stored`.
PARTS = {
    "crops": "revoca_core.finders.crops:CropFinder",
    "hands": "roi_detector.finder:HandFinder",
    "faces": "revoca_core.faces.finder:FaceFinder",
    "onnx": "revoca_core.encoders.onnx_encoder:OnnxEncoder",
    "litert": "revoca_core.encoders.litert:LiteRtEncoder",
    "texture": "revoca_core.quality.texture:TextureGate",
}
PROTECTORS = {
    "biohash": "revoca_core.protectors.biohash.protector:BioHash",
    "dse_hash": "dse_tf.hashing.protector:CodeHash",
}


def protector_named(name: str) -> type[Protector]:
    """One of `PROTECTORS`, or a user's own as MODULE:NAME."""
    if name not in PROTECTORS and ":" not in name:
        raise InputError(f"no protector is called {quoted(name)}; choose biohash, or your own as MODULE:NAME")
    found = import_named(PROTECTORS.get(name, name), "the protector")
    if not (isinstance(found, type) and issubclass(found, Protector)):
        raise InputError(
            f"{quoted(name)} is no protector; name a subclass of {Protector.__module__}.Protector"
        )
    return found


def store_pipeline(pipeline: Pipeline) -> dict[str, StoredPart]:
    protector, kind = pipeline.protector, type(pipeline.protector)
    path = f"{kind.__module__}:{kind.__qualname__}"
    name = next((name for name, known in PROTECTORS.items() if known == path), path)
    settings = {setting: getattr(protector, setting) for setting in kind.setting_names()}
    return {
        "finder": pipeline.finder.stored(),
        "encoder": pipeline.encoder.stored(),
        "protector": StoredPart(name, kind.version, settings),
        **({"texture": pipeline.texture.stored()} if pipeline.texture else {}),
    }


def restore_pipeline(parts: Mapping[str, StoredPart], run_token: bytes) -> Pipeline:
    finder, encoder, stored = _restored(parts["finder"]), _restored(parts["encoder"]), parts["protector"]
    if stored.name not in PROTECTORS and ":" not in stored.name:
        raise _too_new(stored)
    require_version(stored, (kind := protector_named(stored.name)).version)
    protector = kind(layout=finder.layout, length=encoder.length, run_token=run_token, **stored.settings)
    return Pipeline(finder, encoder, protector, _restored(parts["texture"]) if "texture" in parts else None)


def _restored(part: StoredPart) -> Any:
    if part.name not in PARTS:
        raise _too_new(part)
    require_version(part, (kind := import_named(PARTS[part.name], "the part")).version)
    return kind.restore(part)


def _too_new(part: StoredPart) -> UnsupportedError:
    return UnsupportedError(f"the run holds the part {part.name!r}, which is newer than this Revoca; upgrade")
