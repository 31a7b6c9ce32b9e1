"""Exports a run's models as SavedModels for TF Serving."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.schemes import DETECTOR, SCHEMES
from revoca.runs.keras_models import build_keras_model
from revoca.runs.open_run import OpenRun
from revoca.tf_serving import graph_images
from revoca.tf_serving.client import DETECTOR_MODEL
from revoca.tf_serving.warm_up import write_warm_up
from revoca_core.paths import require_outside
from revoca_core.storage.whole_files import write_whole
from roi_detector.detector import working_shapes

Outputs = dict[str, tf.Tensor]


@dataclass(frozen=True)
class _Servable:
    """The graph of one model. Both functions take further inputs like those of `examples`."""

    name: str
    model: keras.Model
    from_pixels: Callable[..., Outputs]
    from_encoded: Callable[..., Outputs]
    examples: Mapping[str, np.ndarray]
    images: int  # in a warm-up request


def export(run: OpenRun, out: Path) -> list[Path]:
    """Writes OUT/MODEL/VERSION for each model, numbered after those that are there."""
    require_outside(out, run.vault.folder, "clear weights")
    with run.reading() as contents:
        fingerprint, pipeline = contents.fingerprint, None if run.kind == DETECTOR else run.pipeline(contents)
        encoder = pipeline and run.keras_arrays(contents, "encoder")
        detector = run.stored_detector(contents) and run.keras_arrays(contents, "detector")
    servables = [_encoder(run.kind, pipeline, build_keras_model(encoder))] if pipeline and encoder else []
    servables += [_detector(build_keras_model(detector))] if detector else []
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    versions = [_write(servable, fingerprint, out / servable.name) for servable in servables]
    served = (name for name in (*SCHEMES, DETECTOR_MODEL) if (out / name).is_dir())
    entries = (
        f'  config {{ name: "{n}" base_path: "/models/{n}" model_platform: "tensorflow" }}\n' for n in served
    )
    write_whole(out / "models.config", f"model_config_list {{\n{''.join(entries)}}}\n".encode())
    return versions


def _encoder(name: str, pipeline: Pipeline, model: keras.Model) -> _Servable:
    examples, protect = pipeline.protector.serving_graph()
    height, width, *colour = pipeline.finder.shape
    sized = partial(graph_images.colour_at if colour else graph_images.grey_at, size=(height, width))

    def from_pixels(pixels: tf.Tensor, **inputs: tf.Tensor) -> Outputs:
        return dict(protect(model(sized(pixels), training=False), **inputs))

    def from_encoded(images: tf.Tensor, **inputs: tf.Tensor) -> Outputs:
        def read(data: tf.Tensor) -> tf.Tensor:
            return sized(graph_images.decode(data)[None])[0]

        pixels = tf.map_fn(
            read, images, fn_output_signature=tf.TensorSpec((height, width, 3 if colour else 1))
        )
        return dict(protect(model(pixels, training=False), **inputs))

    return _Servable(name, model, from_pixels, from_encoded, examples, pipeline.finder.layout.summed)


def _detector(model: keras.Model) -> _Servable:
    def locate(image: tf.Tensor) -> Outputs:
        working = graph_images.at_nearest_shape(image, working_shapes(model.recipe.size))
        boxes, scores, classes = model.locate(working[None])
        scale = tf.cast(tf.gather(tf.shape(image) / tf.shape(working), [1, 0, 1, 0]), tf.float32)
        labels = tf.gather(model.classes, classes)
        return {"boxes": boxes * scale, "scores": scores, "classes": classes, "labels": labels}

    def each(function: Callable[[tf.Tensor], Outputs], images: tf.Tensor) -> Outputs:
        types = {"boxes": tf.float32, "scores": tf.float32, "classes": tf.int32, "labels": tf.string}
        return dict(tf.map_fn(function, images, fn_output_signature=types))

    return _Servable(
        DETECTOR_MODEL,
        model,
        lambda pixels: each(locate, graph_images.colour(pixels)),
        lambda images: each(lambda encoded: locate(graph_images.decode(encoded)), images),
        {},
        1,
    )


def _write(servable: _Servable, fingerprint: str, base: Path) -> Path:
    further = [
        tf.TensorSpec((None, None, *a.shape[2:]), a.dtype, name) for name, a in servable.examples.items()
    ]

    def signature(
        serve: Callable[..., Outputs], first: tf.TensorSpec
    ) -> tf.types.experimental.PolymorphicFunction:
        def function(images: tf.Tensor, *rest: tf.Tensor) -> Outputs:
            outputs = serve(images, **dict(zip(servable.examples, rest, strict=True)))
            # TF Serving's row format needs every output to have the batch axis.
            return {
                **outputs,
                "fingerprint": tf.fill(tf.shape(next(iter(outputs.values())))[:1], fingerprint),
            }

        return tf.function(function, input_signature=[first, *further], autograph=False)

    signatures = {
        "serving_default": signature(
            servable.from_pixels,
            tf.TensorSpec((None, None, None, None), tf.uint8, "pixels"),
        ),
        "encoded": signature(servable.from_encoded, tf.TensorSpec((None,), tf.string, "image_bytes")),
    }
    blank = np.zeros((servable.images, 64, 64, 3), np.uint8)
    encoded = np.array([tf.io.encode_png(image).numpy() for image in blank], object)
    module = tf.Module()
    module.weights = [variable.value for variable in servable.model.variables]

    base.mkdir(mode=0o700, exist_ok=True)
    # A server loads a version as soon as it appears, so it is written under another name first.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=base) as unfinished:
        saved = Path(unfinished, "model")
        tf.saved_model.save(module, str(saved), signatures)
        requests = {"serving_default": {"pixels": blank}, "encoded": {"image_bytes": encoded}}
        write_warm_up(
            saved, servable.name, {name: {**inputs, **servable.examples} for name, inputs in requests.items()}
        )
        for path in (saved, *saved.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)
        number = 1 + max((int(path.name) for path in base.iterdir() if path.name.isdecimal()), default=0)
        return saved.rename(base / str(number))
