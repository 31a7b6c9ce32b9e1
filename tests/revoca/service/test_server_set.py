"""The server set: its pins, and a real installation that holds nothing else."""

import io
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
import requests

from tests.portraits import view

ROOT = Path(__file__).parents[3]
PACKAGES = ("revoca", "revoca_core", "dse_tf", "fdfnet_tf", "roi_detector")
MOST_BYTES = 600_000_000
BYTECODE_AND_PIP = 75_000_000  # which the test has no time for; they come to about 65 MB


def pins(file):
    lines = (ROOT / file).read_text().splitlines()
    return {line.partition(" ;")[0] for line in lines if not line.startswith("#")}


def names(requirements):
    return {re.match(r"[\w-]+", requirement)[0].lower() for requirement in requirements}


def test_the_server_set_is_a_part_of_the_full_set_at_the_same_versions():
    settings, server = tomllib.loads((ROOT / "pyproject.toml").read_text()), pins("requirements-server.txt")
    assert server < pins("requirements.txt")
    assert names(settings["dependency-groups"]["server"]) <= names(server)
    assert names(settings["dependency-groups"]["server"]) < names(settings["project"]["dependencies"])
    assert not names(server) & {"keras", "tensorflow"}


@pytest.fixture
def server_set(tmp_path):
    """A new environment. The project is built from a copy, for building leaves files behind."""
    source, environment = tmp_path / "source", tmp_path / "environment"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    if find_spec("uv"):
        install = ["uv", "pip", "install", "--python", environment]
    else:
        install = ["pip", "--python", environment, "install", "--no-compile"]
    both = ["--quiet", "--no-deps", "-r", ROOT / "requirements-server.txt", source]
    subprocess.run([sys.executable, "-m", *install, *both], check=True, cwd=tmp_path)
    yield environment
    shutil.rmtree(environment)


def jpeg(picture):
    picture.save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


@pytest.mark.slow
def test_the_server_set_alone_serves_faces_and_knuckles(
    server_set, fdfnet, knuckles, face_models, serve, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # so that the checkout is not imported
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python = server_set / "bin" / "python"
    files = [Path(folder, name) for folder, _, found in os.walk(server_set) for name in found]
    assert sum(file.lstat().st_size for file in files) + BYTECODE_AND_PIP < MOST_BYTES

    def run(*arguments, status=0):
        done = subprocess.run([python, *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).strip()

    where = "import importlib.util as u; print(*map(u.find_spec, ('keras', 'tensorflow', 'revoca')))"
    assert re.match(f"None None .*{re.escape(str(server_set))}", run("-c", where))
    needs = run("-m", "revoca", "export", fdfnet.path, "--out", "models", status=2)
    assert re.fullmatch("revoca: export needs keras, which is not installed.*", needs)
    run("-m", "revoca", "init", "door", "--models", face_models)

    fdfnet.revoke("knuckle-20")  # who comes back as Ada
    faces = [jpeg(view(*each)) for each in [*(("grace", n) for n in range(1, 5)), ("eileen", 1)]]
    fingers = [*sorted(knuckles.glob("knuckle-20/*"))[:5], min(knuckles.glob("knuckle-21/*"))]
    for folder, pictures in (("door", faces), (fdfnet.path, [path.read_bytes() for path in fingers])):
        key = run("-m", "revoca", "api-key", folder, "desk", "--role", "admin")
        server, (*enrolment, own, other) = serve(folder, python=python), pictures
        client = server.client(key)
        assert client.post("enroll", subject="ada", images=enrolment).status_code == 201, server.log()
        replies = [client.post("verify", subject="ada", image=image).json() for image in (own, other)]
        assert [reply["reason"] for reply in replies] == [None, "no_match"]
        assert client.post("forget", subject="ada").status_code == 200

    console = tmp_path / "source/revoca/service/console"
    assert requests.get(server.url).content == (console / "index.html").read_bytes()
    for file in console.iterdir():
        assert requests.get(f"{server.url}console/{file.name}").content == file.read_bytes()
