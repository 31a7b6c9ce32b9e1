"""Where the models come from, and an encoder of one's own."""

import contextlib
import hashlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import ImageFilter

import revoca
from revoca_core.encoders.onnx_encoder import InputScaling, OnnxEncoder
from revoca_core.faces.model_files import SFACE, YUNET
from tests.portraits import portrait, view, write_people


@contextlib.contextmanager
def mock_hub(folder):
    """Serves the files as the hub does, and gives its address and the downloads that it has served."""
    downloads = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            known = {f"/{m.repository}/resolve/main/{m.name}": m.name for m in (YUNET, SFACE)}
            content = (folder / known[self.path]).read_bytes() if self.path in known else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            if content := self.do_HEAD():
                downloads.append(self.path.rpartition("/")[2])
                self.wfile.write(content)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", downloads
        server.shutdown()


def init_from(address, folder, run):
    own = {"HF_ENDPOINT": address, "HF_HOME": str(folder / "hub"), "HF_HUB_DISABLE_XET": "1", "no_proxy": "*"}
    others = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "REVOCA_MODELS"))}
    command = [sys.executable, "-m", "revoca", "init", folder / run]
    return subprocess.run(command, env=others | own, capture_output=True, text=True, timeout=50)


def test_the_models_are_downloaded_once(face_models, tmp_path):
    with mock_hub(face_models) as (address, downloads):
        first = init_from(address, tmp_path, "first")
    assert first.returncode == 0 and downloads == [YUNET.name, SFACE.name], first.stderr
    assert init_from(address, tmp_path, "second").returncode == 0  # with the hub gone


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "never answers"])
def test_a_hub_that_cannot_be_reached_is_told_with_the_remedy(listens, tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        done = init_from(f"http://127.0.0.1:{silent.getsockname()[1]}", tmp_path, "door")
    assert done.returncode == 2 and not (tmp_path / "door").exists()
    assert all(
        word in done.stderr.splitlines()[-1] for word in (YUNET.name, SFACE.name, "--models", "REVOCA_MODELS")
    )


def test_a_missing_or_changed_model_is_refused(face_models, tmp_path, refused):
    shutil.copy(face_models / YUNET.name, tmp_path)
    assert f"{SFACE.name}: no such file" in refused("init", tmp_path / "door", "--models", tmp_path)
    (tmp_path / SFACE.name).write_bytes((face_models / SFACE.name).read_bytes()[:-1])
    assert SFACE.sha256 in refused("init", tmp_path / "door", "--models", tmp_path)
    assert not (tmp_path / "door").exists()


def linear_network(path, shape):
    """Saves a network that multiplies its flattened input by a random matrix, and returns the matrix."""
    matrix = np.random.default_rng(0).normal(size=(np.prod(shape), 32)).astype(np.float32)
    nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["y"])]
    x, y = (
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["n", *s])
        for n, s in (("x", shape), ("y", [32]))
    )
    graph = helper.make_graph(nodes, "linear", [x], [y], [numpy_helper.from_array(matrix, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return matrix


@pytest.mark.parametrize(("shape", "axes"), [((3, 20, 16), (0, 3, 1, 2)), ((20, 16, 3), (0, 1, 2, 3))])
def test_an_own_encoder_gets_its_input_scaled_as_it_asks(shape, axes, tmp_path):
    matrix = linear_network(tmp_path / "own.onnx", shape)
    encoder = OnnxEncoder.from_file(tmp_path / "own.onnx", InputScaling((100, 110, 120), (50,), "BGR"))
    regions = np.random.default_rng(1).integers(0, 256, (2, 20, 16, 3), np.uint8)
    expected = ((regions[..., ::-1] - np.array([100, 110, 120])) / 50).transpose(axes).reshape(2, -1) @ matrix
    np.testing.assert_allclose(OnnxEncoder.restore(encoder.stored()).encode(regions), expected, atol=1e-2)


def test_a_file_that_is_no_encoder_is_refused(face_models, tmp_path, refused):
    linear_network(tmp_path / "grey.onnx", (1, 20, 16))
    (tmp_path / "text.onnx").write_text("no network")
    (tmp_path / "empty.onnx").touch()
    for name in ("grey", "text", "empty"):
        line = refused(
            "init", tmp_path / "door", "--models", face_models, "--encoder", tmp_path / f"{name}.onnx"
        )
        assert "not an ONNX network" in line


def test_an_own_encoder_has_no_thresholds_until_strangers_set_them(face_models, tmp_path):
    linear_network(own := tmp_path / "own.onnx", (3, 48, 40))
    run = revoca.init(tmp_path / "door", models=face_models, encoder=own, input_mean=127.5, input_std=127.5)
    own.unlink()
    with pytest.raises(revoca.NotCalibratedError, match="strangers=DIR"):
        run.enroll("grace", portrait("grace"))
    for number in range(10):  # two people stand in for ten, so no rate can be trusted here
        (tmp_path / f"others/{number}").mkdir(parents=True)
        view(("grace", "eileen")[number % 2], number).save(tmp_path / f"others/{number}/1.jpg")
    run.calibrate(far=0.1, strangers=tmp_path / "others")
    with pytest.raises(revoca.RefusedError, match="blurred"):
        run.enroll("grace", portrait("grace").filter(ImageFilter.GaussianBlur(10)))
    run.enroll("grace", portrait("grace"))
    assert [bool(run.verify("grace", portrait(name))) for name in ("grace", "eileen")] == [True, False]


def test_dse_takes_uncropped_photos(face_models, small, tmp_path, no_training):
    people = write_people(tmp_path / "people")
    run = revoca.train(
        "dse", people, tmp_path / "run", find_faces=True, models=face_models, repeatable=True, **small["dse"]
    )
    assert no_training.seen[0].samples.pixels.shape == (6, 1, 32, 32)
    assert revoca.evaluate(run).metrics["conditions"]["weighted"]["rank1"] == 1
    assert run.detect(portrait("grace")).labels == ("face",)
