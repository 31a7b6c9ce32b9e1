"""What happens around every request: the headers that a browser must obey, and the figures for Prometheus."""

from __future__ import annotations

import os
import time

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # the variable that names a folder for several workers' figures

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; "
    b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
]


class Metrics:
    """No label holds a name, and an unknown name counts as any wrong face does."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter("revoca_requests", "Requests", ["path", "status"], registry=registry)
        self.seconds = Histogram("revoca_request_seconds", "Time to reply", ["path"], registry=registry)
        self.decisions = Counter("revoca_decisions", "Decisions", ["path", "result"], registry=registry)
        if SHARED_METRICS in os.environ:
            MultiProcessCollector(shared := CollectorRegistry())
            self._registry = shared

    def text(self) -> bytes:
        return generate_latest(self._registry)


class EveryReply:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        begun = time.monotonic()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                path = getattr(scope.get("route"), "path", "other")
                self._metrics.requests.labels(path, message["status"]).inc()
                self._metrics.seconds.labels(path).observe(time.monotonic() - begun)
            await send(message)

        await self._app(scope, receive, send_with_headers)
