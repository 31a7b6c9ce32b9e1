"""Real servers on this machine's loopback, which the tests start and stop: PostgreSQL, and `revoca serve`."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import requests

from revoca.api.run import opened

PASSWORD = "test-only-password"


class Postgres:
    """It asks for a password, as a real one does. PostgreSQL refuses to run as root."""

    def __enter__(self):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        assert found, "the slow tests need PostgreSQL's initdb, on the PATH or where Debian puts it"
        self._programs, self._numbers = Path(found).resolve().parent, itertools.count()
        self.folder, self._user = Path(tempfile.mkdtemp()), "nobody" if os.geteuid() == 0 else None
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run(
            "initdb", "-D", "data", "-U", "revoca", "-A", "scram-sha-256", "--pwfile=password", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        """Stops it without a checkpoint, so that it must recover from its log."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def address(self, database):
        return f"postgresql://revoca:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        sql(self.address("postgres"), f"CREATE DATABASE {(name := f'run{next(self._numbers)}')}")
        return self.address(name)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


def sql(address, statement, *values):
    """What somebody does who can write to the database."""
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


class Server:
    """`revoca serve` on a free port. `url` is the address that it prints, and `log()` its standard error."""

    def __init__(self, run, flags=(), python=sys.executable, **options):
        command = [python, "-m", "revoca", "serve", str(run), "--port=0", "--workers=1", *map(str, flags)]
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self._log, text=True, start_new_session=True, **options
        )
        line = self.process.stdout.readline()
        assert line.startswith("Serving at "), self.log()
        self.url = line.split()[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdout.close()
        self._log.close()

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def client(self, key):
        return Client(self.url, key)


class Client:
    """`post("verify", subject="ada", image=b"...")`. Bytes, or a name with bytes, are sent as a file."""

    def __init__(self, url, key, send=requests.request):
        self._url, self.headers, self.send = url, {"Authorization": f"Bearer {key}"}, send

    def post(self, call, **fields):
        parts = [
            (name, _part(one))
            for name, value in fields.items()
            for one in (value if isinstance(value, list) else [value])
        ]
        return self.send("POST", f"{self._url}v1/{call}", files=parts, headers=self.headers)

    def get(self, call, **query):
        return self.send("GET", f"{self._url}v1/{call}", params=query, headers=self.headers)


def in_process(run, role="admin", name=None):
    """A client of the service's application, without a socket. It has a new key of this role."""
    from starlette.testclient import TestClient

    from revoca.service.app import create_app

    key, app = run.api_key(name or role, role), TestClient(create_app(opened(run), cores=1))
    return Client("/", key, app.request)


def _part(value):
    if isinstance(value, bytes):
        return "upload", value
    return value if isinstance(value, tuple) else (None, str(value))
