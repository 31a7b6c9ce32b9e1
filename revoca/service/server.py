"""Starts the service: what it insists on first, its socket, and its processes."""

from __future__ import annotations

import functools
import gc
import ipaddress
import multiprocessing
import os
import signal
import socket
import ssl
import tempfile
import threading
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from revoca.ledger import api_keys
from revoca.runs import verification
from revoca.runs.keyless_run import vault_at
from revoca.runs.open_run import OpenRun
from revoca.service.every_reply import SHARED_METRICS
from revoca_core.errors import InputError
from revoca_core.paths import Place
from revoca_core.process import threads
from revoca_core.wording import call, option

_MOST_WORKERS_BY_DEFAULT = 4
# A worker takes two cores if it can, for callers are never spread evenly. More than these would only wait
# for the interpreter's lock.
_MOST_CORES = 4


def serve(
    run: Place,
    *,
    announce: Callable[[str], None],
    host: str,
    port: int,
    workers: int | None,
    tls_cert: str | None,
    tls_key: str | None,
    behind_proxy: bool,
) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests in flight are answered."""
    cores = threads.cores_under_the_quota()
    workers = min(cores, _MOST_WORKERS_BY_DEFAULT) if workers is None else workers
    if workers < 1 or not 0 <= port < 2**16:
        raise InputError(f"{option('workers')} is 1 or more, and {option('port')} from 0 to 65535")
    _require_certificate(tls_cert, tls_key)
    _require_ready(OpenRun(vault_at(run)))
    config = uvicorn.Config(
        functools.partial(_worker_app, run, min(max(cores // workers, 2), cores, _MOST_CORES)),
        factory=True,
        workers=workers,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        log_level="warning",
        access_log=False,  # a search's address holds a name
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,  # longer than proxies keep theirs
        timeout_worker_healthcheck=60,
    )
    with _listening(host, port, protected=bool(tls_cert) or behind_proxy) as listener:
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again when it has finished
            signal.signal(stop, lambda *_: None)
        shown = f"[{host}]" if ":" in host else host
        announce(f"{'https' if tls_cert else 'http'}://{shown}:{listener.getsockname()[1]}/")
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="revoca-metrics-") as os.environ[SHARED_METRICS]:
            Multiprocess(config, sockets=[listener]).run()


def _require_ready(run: OpenRun) -> None:
    run.require_templates()
    run.require_own_secrets("serve")
    with run.reading() as contents:
        verification.claim_threshold(contents)
        run.pipeline(contents)
        if not api_keys.every_key(contents.ledger):
            raise InputError(
                f"{run.vault.location}: has no API key, and is never served without; run "
                + call("api_key", name="NAME", role=api_keys.ADMIN)
            )


def _require_certificate(certificate: str | None, key: str | None) -> None:
    if key and not certificate:
        raise InputError(f"{option('tls_key')} goes with {option('tls_cert')}; give both")
    try:
        if certificate:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{certificate}: cannot be loaded ({error.strerror}); give a certificate and its private key, "
            "as PEM without a password"
        ) from None


def _listening(host: str, port: int, *, protected: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (protected or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"{host}: pictures and API keys would cross the network in the clear; give "
                f"{option('tls_cert')}, or {option('behind_proxy', True)} if a proxy adds TLS"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(
            f"{host}:{port}: {cause}; choose another {option('host')} or {option('port')}"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _worker_app(run: Place, cores: int) -> ASGIApp:
    """In each process, requests run side by side, with a core each."""
    import cv2
    from threadpoolctl import threadpool_limits

    from revoca.service.app import create_app

    threads.give_each_job_one_core()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    app = create_app(OpenRun(vault_at(run)), cores)
    gc.freeze()  # or every full collection would search all modules, in the middle of a request
    return app


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker whose supervisor was killed must not go on holding the port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
