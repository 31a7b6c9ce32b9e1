"""Turns what format 1 stored into today's form. No other module knows how that was written.

Format 1 stored arrays and lists by position, kept the Keras models inside the model's file, took the parts'
settings from the recipe, and named functions by their Python modules. It had no quality gate.

A run becomes format 2 by gaining the gate, and its other files stay as they are: every template and export is
bound to the model's file. So each function here goes by the authenticated data, and not by the run's number.
"""

from __future__ import annotations

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from revoca.pipeline.schemes import DETECTOR
from revoca_core.storage.arrays import Arrays, dump_arrays, json_in, numbered
from revoca_core.storage.parts import StoredPart

_FUNCTIONS = {
    "revoca_core.front:local_contrast": "local_contrast",
    "dse_tf.networks:paper_network": "paper",
    "dse_tf.networks:slim_network": "slim",
    "fdfnet_tf.networks:paper_network": "paper",
    "fdfnet_tf.networks:wide_network": "wide",
}


def wrote(data: bytes) -> bool:
    """Whether these are .npy forms, one after another."""
    return data.startswith(np.lib.format.MAGIC_PREFIX)


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of run.json, with the stable names of Revoca's functions."""
    fields = stored.get("fields", {})
    renamed = {
        name: _FUNCTIONS.get(fields[name], fields[name]) for name in fields.keys() & {"prepare", "network"}
    }
    return {**stored, "fields": {**fields, **renamed}}


def parts(model: bytes, settings: Mapping[str, Any], state: Mapping[str, Any]) -> dict[str, StoredPart]:
    """What `load_parts` gives for today's file of a model."""
    if settings["kind"] == DETECTOR:
        return {"detector": _detector(model)}
    _, network, detector, length, centre, whitening, limit = _arrays(model)
    fields, layout = settings["fields"], state["layout"]
    summed = len(layout["parts"]) if fields.get("fusion") == "sum" else 1
    regions = {"layout": {**layout, "summed": summed}, "shape": fields["size"]}
    finder = StoredPart("crops", 1, regions)
    if detector.size:
        name, version, own, arrays = _detector(detector.tobytes())
        described = {"name": name, "version": version, "settings": own}
        finder = StoredPart("hands", 1, {**regions, "detector": described}, arrays)
    vectors = {"length": int(length), "classifies": fields.get("loss") == "softmax"}
    return {
        "finder": finder,
        "encoder": StoredPart("litert", 1, vectors, {"network": network}),
        "protector": _protector(settings["kind"], fields),
        "texture": StoredPart("texture", 1, {}, {"centre": centre, "whitening": whitening, "limit": limit}),
    }


def keras_arrays(model: bytes, kind: str, role: str) -> Arrays:
    """The Keras model of the "encoder" or of the "detector", out of the model's file."""
    if role == "encoder":
        dumped = _arrays(model)[0]
    else:
        dumped = _arrays(model if kind == DETECTOR else _arrays(model)[2].tobytes())[1]
    config, *weights = _arrays(dumped.tobytes())
    return {"config": config, **numbered("weights", weights)}


def checkpoint(data: bytes) -> bytes:
    if not wrote(data):
        return data
    losses, *variables = _arrays(data)
    return dump_arrays({"losses": losses, **numbered("variables", variables)})


def split(stored: Any) -> Mapping[str, Any]:
    """What `Split.from_json` takes."""
    if not isinstance(stored, list):
        return dict(stored)
    root, part_names, listed, skipped, enrols, digests = stored
    samples = [
        {"subject": subject, "key": key, "files": files, "enrols": enrolling, "digest": digest}
        for (subject, key, files), enrolling, digest in zip(listed, enrols, digests, strict=True)
    ]
    return {"root": root, "parts": part_names, "skipped": skipped, "samples": samples}


def source(stored: Any) -> Mapping[str, Any]:
    """One entry of a row's `sources`."""
    return {"files": stored[0], "digest": stored[1]} if isinstance(stored, list) else dict(stored)


def _protector(kind: str, fields: Mapping[str, Any]) -> StoredPart:
    if kind == "fdfnet":
        return StoredPart("biohash", 1, {"bits": fields["bits"], "projection": fields["projection"]})
    rows, columns = (side - fields["crop"] + 1 for side in fields["size"])
    own = {"bits": fields["bits"], "crops": 2 * rows * columns, "weighted": bool(fields["margin_weight"])}
    return StoredPart("dse_hash", 1, own)


def _detector(data: bytes) -> StoredPart:
    written, _, network = _arrays(data)
    config = json_in(written)
    own = {
        "id": hashlib.sha256(data).hexdigest(),  # as an unfinished run remembers it
        "classes": config["classes"],
        "size": config["settings"]["size"],
        "threshold": config["settings"]["threshold"],
    }
    return StoredPart("faster_rcnn", 1, own, {"network": network})


def _arrays(data: bytes) -> list[np.ndarray]:
    buffer, arrays = io.BytesIO(data), []
    while buffer.tell() < len(data):
        arrays.append(np.lib.format.read_array(buffer, allow_pickle=False))
    return arrays
