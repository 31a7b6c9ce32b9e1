"""The parts that Revoca knows, by the names that runs store, and a pipeline in its stored form.

A stored name never changes, whichever module its class moves to.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.protectors import PROTECTORS, protector_name, protector_named
from revoca_core.errors import UnsupportedError
from revoca_core.importing import import_named
from revoca_core.protectors.population import Population
from revoca_core.storage.parts import StoredPart, require_version

# Each class has a `version`, and `restore`, which is the inverse of its `stored`.
PARTS = {
    "crops": "revoca_core.finders.crops:CropFinder",
    "hands": "roi_detector.finder:HandFinder",
    "faces": "revoca_core.faces.finder:FaceFinder",
    "onnx": "revoca_core.encoders.onnx_encoder:OnnxEncoder",
    "litert": "revoca_core.encoders.litert:LiteRtEncoder",
    "vectors": "revoca_core.vectors.parts:VectorFinder",
    "as_given": "revoca_core.vectors.parts:VectorEncoder",
    "texture": "revoca_core.quality.texture:TextureGate",
}


def store_pipeline(pipeline: Pipeline) -> dict[str, StoredPart]:
    protector = pipeline.protector
    population = protector.population._asdict() if protector.population else {}
    return {
        "finder": pipeline.finder.stored(),
        "encoder": pipeline.encoder.stored(),
        "protector": StoredPart(protector_name(protector), protector.version, protector.settings, population),
        **({"texture": pipeline.texture.stored()} if pipeline.texture else {}),
    }


def restore_pipeline(parts: Mapping[str, StoredPart], run_token: bytes) -> Pipeline:
    finder, encoder, stored = _restored(parts["finder"]), _restored(parts["encoder"]), parts["protector"]
    if stored.name not in PROTECTORS and ":" not in stored.name:
        raise _too_new(stored)
    require_version(stored, (kind := protector_named(stored.name)).version)
    population = Population(**stored.arrays) if stored.arrays else None
    protector = kind(
        layout=finder.layout,
        length=encoder.length,
        run_token=run_token,
        population=population,
        **stored.settings,
    )
    return Pipeline(finder, encoder, protector, _restored(parts["texture"]) if "texture" in parts else None)


def _restored(part: StoredPart) -> Any:
    if part.name not in PARTS:
        raise _too_new(part)
    require_version(part, (kind := import_named(PARTS[part.name], "the part")).version)
    return kind.restore(part)


def _too_new(part: StoredPart) -> UnsupportedError:
    return UnsupportedError(f"the run holds the part {part.name!r}, which is newer than this Revoca; upgrade")
