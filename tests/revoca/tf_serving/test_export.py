"""The export, and the client against a stand-in for TF Serving's REST API on loopback."""

import base64
import contextlib
import hashlib
import io
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from PIL import Image
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

import revoca
from revoca import RevocaError
from revoca.api.run import opened
from revoca.tf_serving import graph_images
from revoca_core.images.reading import read_image, resize


@pytest.fixture(scope="module")
def exports(ready, tmp_path_factory):
    runs = {"dse": "dse", "fdfnet": "fast", "hand": "hand"}
    return {name: revoca.load(ready(run)).export(tmp_path_factory.mktemp(name)) for name, run in runs.items()}


@contextlib.contextmanager
def serving(versions):
    models = {version.parent.name: tf.saved_model.load(str(version)) for version in versions}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = json.loads(body, object_hook=lambda o: base64.b64decode(o["b64"]) if "b64" in o else o)
            model = models.get(self.path.removeprefix("/v1/models/").removesuffix(":predict"))
            reply = {"error": "Servable not found"}
            if model:
                signature = model.signatures[request["signature_name"]]
                specs = signature.structured_input_signature[1]
                outputs = signature(
                    **{k: tf.constant(v, specs[k].dtype) for k, v in request["inputs"].items()}
                )
                reply = {"outputs": {name: value.numpy().tolist() for name, value in outputs.items()}}
            self.send_response(200 if model else 404)
            self.end_headers()
            self.wfile.write(json.dumps(reply, default=bytes.decode).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def encoded(pixels, kind, orientation=1, **options):
    buffer, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(buffer, kind, exif=exif, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "subject"),
    [("dse", "faces", "face-1"), ("fdfnet", "knuckles", "knuckle-1"), ("hand", "hands", "hand-1")],
)
def test_a_served_run_decides_as_a_local_one(name, data, subject, exports, request):
    local, images = (
        request.getfixturevalue(name),
        sorted(request.getfixturevalue(data).glob("*-[12]/[34].*")),
    )
    images.append(encoded(np.rot90(np.asarray(Image.open(images[0]))), "JPEG", 6, quality=95))
    with serving(exports[name]) as url:
        remote = revoca.load(local.path, server=url)
        answers = [run.verify_each(subject, images) + run.identify_each(images) for run in (local, remote)]
    assert {decision.accepted for decision in answers[0]} == {True, False}
    for here, there in zip(*answers, strict=True):
        assert (there.accepted, there.subject, there.score) == (
            here.accepted,
            here.subject,
            pytest.approx(here.score, abs=0.004),
        )


def test_enrolment_and_revocation_need_no_new_export(fdfnet, other_knuckles, exports):
    image = other_knuckles / "knuckle-100" / "1.png"
    with serving(exports["fdfnet"]) as url:
        remote = revoca.load(fdfnet.path, server=url)
        remote.enroll("new", image, allow_duplicate=True)
        assert remote.identify(image).subject == "new"
        fdfnet.revoke("new")
        assert remote.identify(image).subject != "new"


def test_a_stale_missing_slow_or_absent_server_is_an_error(dse, faces, exports):
    def verify(url):
        revoca.load(dse.path, server=url, timeout=1).verify("face-0", faces / "face-0" / "1.png")

    with opened(dse).writing() as contents:  # as a refit leaves it
        rows = contents.rows()
        contents.update({"model": contents.file("model")})
        contents.put(rows)
    with serving(exports["dse"]) as url, pytest.raises(RevocaError, match="stale export"):
        revoca.load(dse.path, server=url).verify("face-0", faces / "face-0" / "1.png")
    with serving([]) as url, pytest.raises(RevocaError, match=r"404.*Servable not found"):
        verify(url)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(RevocaError, match="no answer in 1 s"),
    ):
        verify(url := f"http://127.0.0.1:{silent.getsockname()[1]}")
    with pytest.raises(RevocaError, match=f"^{url}/v1.*cannot be reached"):
        verify(url.replace("//", "//name:password@"))


def test_the_digests_equal_hashlibs_and_no_code_leaves(dse, faces, exports):
    image = read_image(faces / "face-0" / "1.png")
    logits = dse.keras_model()(resize(image, (32, 32))[None, ..., None]).numpy()[0, :, :-1]
    model = tf.saved_model.load(str(exports["dse"][0]))
    outputs = model.signatures["serving_default"](pixels=tf.constant(np.asarray(image)[None, ..., None]))
    assert set(outputs) == {"digests", "confidence", "fingerprint"}
    expected = [hashlib.sha256(np.packbits(row > 0)).hexdigest().encode() for row in logits]
    assert outputs["digests"].numpy()[0].tolist() == expected


@pytest.mark.parametrize("shape", [(32, 32), (192, 168), (500, 37)])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_the_graph_reads_an_image_as_the_command_does(kind, shape):
    data = encoded(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), kind)
    graph = graph_images.grey_at(graph_images.decode(tf.constant(data))[None], (48, 96))[0, ..., 0]
    gaps = np.abs(graph - resize(read_image(data), (48, 96)))
    assert gaps.max() <= 1  # Pillow rounds in fixed point


@pytest.mark.parametrize(
    "data",
    [
        *(
            encoded(np.zeros((8, 8), np.uint8), kind, turn)
            for kind in ("JPEG", "PNG")
            for turn in range(2, 9)
        ),
        encoded(np.zeros((8, 8), np.uint8), "JPEG", xmp=b'<x tiff:Orientation="6"/>'),
        encoded(np.zeros((8, 8), np.uint8), "WEBP"),
        b"",
    ],
    ids=lambda data: hashlib.sha256(data).hexdigest()[:6],
)
def test_raw_bytes_that_would_be_misread_are_refused(data):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"EXIF orientation|only JPEG and PNG"):
        tf.function(graph_images.decode)(tf.constant(data))


def test_the_exported_detector_finds_the_local_boxes_in_a_batch_of_another_shape(exports, hand, hands):
    photos = [read_image(hands / f"hand-{n}" / "1.jpg", "RGB").resize((900, 700)) for n in range(2)]
    served = tf.saved_model.load(str(exports["hand"][1])).signatures["serving_default"]
    found = {name: value.numpy() for name, value in served(pixels=np.stack(photos)).items()}
    for row, photo in enumerate(photos):
        local = hand.detect(np.asarray(photo))
        gaps = np.abs(local.boxes[:, None] - found["boxes"][row]).max(axis=-1)
        # One region may come back under two classes, so each box is sought among those of its own.
        own_class = np.array(local.labels)[:, None] == found["labels"][row].astype(str)
        assert len(local) >= 12 and np.where(own_class, gaps, np.inf).min(axis=1).max() < 3


def test_an_export_keeps_tf_servings_rules_and_is_for_its_owner(exports):
    config = text_format.Parse(
        (exports["hand"][0].parents[1] / "models.config").read_text(),
        model_server_config_pb2.ModelServerConfig(),
    )
    assert [model.name for model in config.model_config_list.config] == ["fdfnet", "detector"]
    for version in (version for versions in exports.values() for version in versions):
        assert version.name == "1" and all(
            path.stat().st_mode & 0o077 == 0 for path in (version, *version.rglob("*"))
        )
        (graph,) = saved_model_pb2.SavedModel.FromString(
            (version / "saved_model.pb").read_bytes()
        ).meta_graphs
        assert list(graph.meta_info_def.tags) == ["serve"]
        assert not [
            op.name
            for op in graph.meta_info_def.stripped_op_list.op
            if "PyFunc" in op.name or op.name.startswith(("_", "Xla"))
        ]
        records = tf.data.TFRecordDataset(str(version / "assets.extra" / "tf_serving_warmup_requests"))
        requests = [
            prediction_log_pb2.PredictionLog.FromString(r.numpy()).predict_log.request for r in records
        ]
        assert [request.model_spec.signature_name for request in requests] == ["serving_default", "encoded"]
        for request in requests:
            signature = graph.signature_def[request.model_spec.signature_name]
            assert signature.method_name == "tensorflow/serving/predict"
            assert {k: v.dtype for k, v in request.inputs.items()} == {
                k: v.dtype for k, v in signature.inputs.items()
            }
            assert not any(
                name.endswith("_bytes") for name in signature.outputs
            )  # or they would come as base64


@pytest.mark.slow
def test_exports_answer_their_warm_up_requests_without_our_packages(exports, python):
    code = """import sys
sys.modules.update(dict.fromkeys(["revoca", "revoca_core", "dse_tf", "fdfnet_tf", "roi_detector"]))
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
for version in sys.argv[1:]:
    model = tf.saved_model.load(version)
    for record in tf.data.TFRecordDataset(version + "/assets.extra/tf_serving_warmup_requests"):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(value)) for name, value in request.inputs.items()}
        print(*sorted(model.signatures[request.model_spec.signature_name](**inputs)))
"""
    outputs = [
        "confidence digests fingerprint",
        "bits fingerprint",
        "boxes classes fingerprint labels scores",
    ]
    assert python(code, *exports["dse"], *exports["hand"]).splitlines() == [
        line for line in outputs for _ in range(2)
    ]


def test_the_command_numbers_versions_and_warns(fdfnet, tmp_path, command, refused):
    (tmp_path / "models" / "fdfnet" / "9").mkdir(parents=True)
    status, output, errors = command("export", fdfnet.path, "--out", tmp_path / "models")
    assert (status, output) == (0, f"{tmp_path}/models/fdfnet/10\n") and "as secret as the key" in errors
    assert "outside the run" in refused("export", fdfnet.path, "--out", fdfnet.path / "models")
