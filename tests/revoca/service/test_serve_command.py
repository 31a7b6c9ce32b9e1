"""Starting and stopping `revoca serve`, and its keys."""

import contextlib
import datetime
import http.client
import ipaddress
import json
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.servers import Client
from tests.synthetic_vectors import npy


@pytest.fixture
def key(vectors):
    return vectors.api_key("admin", "admin")


def test_api_keys_are_printed_once_listed_replaced_and_revoked(vectors, command, refused):
    run = vectors.path
    status, key, errors = command("api-key", run, "front door", "--role", "door")
    assert (status, errors) == (0, "") and re.fullmatch(r"revoca_[0-9a-f]{64}\n", key)
    assert "add --replace" in refused("api-key", run, "front door", "--role", "admin")
    assert command("api-key", run, "front door", "--role", "admin", "--replace")[1] != key
    assert command("api-key", run)[1] == "admin  front door\n"
    assert "the run has 'front door'" in refused("api-key", run, "front", "--revoke")
    assert "cannot name an API key" in refused("api-key", run, "a\nb", "--role", "door")
    for flags in (["x"], ["--revoke"], ["x", "--revoke", "--role", "door"], ["x", "--revoke", "--replace"]):
        assert "takes a NAME with" in refused("api-key", run, *flags)
    assert command("api-key", run, "front door", "--revoke")[0] == 0 and command("api-key", run)[1] == ""


def test_it_does_not_start_unless_it_is_safe_and_able(vectors, detector, refused, tmp_path):
    assert "run `revoca api-key RUN NAME --role admin`" in refused("serve", vectors.path)
    assert "holds no templates" in refused("serve", detector.path)
    vectors.api_key("admin", "admin")
    assert "in the clear; give --tls-cert, or --behind-proxy" in refused(
        "serve", vectors.path, "--host", "0.0.0.0"
    )
    assert "cannot be loaded" in refused("serve", vectors.path, "--tls-cert", tmp_path / "absent.pem")
    assert "1 or more" in refused("serve", vectors.path, "--workers", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refused("serve", vectors.path, "--port", taken.getsockname()[1])


@pytest.mark.slow
def test_it_serves_https_with_a_certificate(vectors, key, serve, tmp_path):
    private, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, private.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(private, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "cert").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key").write_bytes(private.private_bytes(pem, form, serialization.NoEncryption()))
    server = serve(vectors.path, "--tls-cert", tmp_path / "cert", "--tls-key", tmp_path / "key")
    client = Client(server.url, key, partial(requests.request, verify=str(tmp_path / "cert")))
    assert server.url.startswith("https://127.0.0.1:")
    assert client.post("verify", subject="p1", image=npy(1)).json()["accepted"]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_what_is_in_flight(workers, vectors, key, serve):
    server = serve(vectors.path, "--workers", workers)
    form = requests.Request("POST", server.url, files={"subject": (None, "p1"), "image": npy(1)}).prepare()
    headers = {**form.headers, "Authorization": f"Bearer {key}", "Expect": "100-continue"}
    with contextlib.closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        connection.request("POST", "/v1/verify", headers=headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")  # the request is now in flight
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1.5)
        connection.send(form.body)
        assert json.load(connection.getresponse())["accepted"]
    assert server.process.wait(30) == 0 and "Traceback" not in server.log()


@pytest.mark.slow
def test_workers_share_their_metrics_and_do_not_outlive_their_supervisor(vectors, key, serve):
    server = serve(vectors.path, "--workers", 2)
    for _ in range(20):
        server.client(key).post("verify", subject="p1", image=npy(1))
    assert 'result="accepted"} 20.0' in requests.get(f"{server.url}metrics").text
    server.process.kill()
    assert server.process.stdout.read() == ""  # which ends when the last worker has


@pytest.mark.slow
def test_schemathesis_finds_nothing(vectors, key, serve, tmp_path):
    """Random bytes fit the schema and are no picture, so 422 is a right answer to a valid request."""
    (tmp_path / "schemathesis.toml").write_text(
        '[checks.positive_data_acceptance]\nexpected-statuses = ["2xx", "404", "409", "422"]\n'
    )
    server = serve(vectors.path)
    flags = ["--checks=all", "--max-examples=15", "--seed=1", f"--header=Authorization: Bearer {key}"]
    done = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}openapi.json", *flags],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Tested: 11" in done.stdout, done.stdout
    assert "Traceback" not in server.log()
