"""TF Serving's warm-up file: a TFRecord of the requests that it runs before a model goes live."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2


def write_warm_up(version: Path, name: str, requests: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """`requests` holds the inputs for each signature of the model `name`."""
    (version / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(version / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        for signature, inputs in requests.items():
            record = prediction_log_pb2.PredictionLog()
            request = record.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = name, signature
            for key, array in inputs.items():
                request.inputs[key].CopyFrom(tf.make_tensor_proto(array))
            writer.write(record.SerializeToString())
