"""How each kind of error is answered over HTTP."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping

from fastapi.responses import JSONResponse

from revoca_core import errors
from revoca_core.wording import Wording

log = logging.getLogger("revoca")

_SECONDS_TO_ASK_AGAIN_WHEN_LOCKED = 3600
# The caller's own faults, the most particular first. Everything else is the server's.
_FAULTS = {
    errors.AlreadyEnrolledError: (409, "enrolled"),
    errors.NotEnrolledError: (404, "not_enrolled"),
    errors.ImageError: (422, "bad_image"),
    errors.InputError: (422, "bad_request"),
    errors.UnsupportedError: (422, "unsupported"),
}


class Refusal(Exception):
    """A reply other than the call's own. `fields` are further keys of its JSON."""

    def __init__(
        self,
        status: int,
        reason: str,
        message: str,
        headers: Mapping[str, str] | None = None,
        **fields: object,
    ) -> None:
        self.status, self.reason, self.headers = status, reason, headers
        self._content = {**fields, "reason": reason, "message": message}

    def response(self) -> JSONResponse:
        return JSONResponse(self._content, self.status, self.headers)


def locked(seconds: float, what: str, **fields: object) -> Refusal:
    lasting = math.isinf(seconds)
    wait = _SECONDS_TO_ASK_AGAIN_WHEN_LOCKED if lasting else math.ceil(seconds)
    message = f"too many failed {what}; " + ("ask an admin" if lasting else f"try again in {wait} s")
    return Refusal(429, "locked", message, {"Retry-After": str(wait)}, **fields)


def unauthorized() -> Refusal:
    message = "send a valid API key as `Authorization: Bearer KEY`"
    return Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})


def busy() -> Refusal:
    return Refusal(503, "busy", "too many requests are waiting; try again", {"Retry-After": "1"})


def refusal_for(error: errors.RevocaError | OSError, location: str) -> Refusal:
    """What is wrong with the server goes to its log, for it may name places and subjects."""
    message = str(error).removeprefix(f"{location}: ")
    if isinstance(error, errors.RefusedError):
        return Refusal(409 if error.reason == "duplicate" else 422, error.reason, message)
    for kind, (status, reason) in _FAULTS.items():
        if isinstance(error, kind):
            return Refusal(status, reason, message)
    log.error("%s", error)
    return Refusal(
        503, "unavailable", "the run cannot be used now; the server's log says why", {"Retry-After": "5"}
    )


class FieldWording(Wording):
    """Words the API's messages in terms of the forms' fields."""

    def option(self, name: str, value: object) -> str:
        field = "hold_token" if name == "token_out" else name
        return f"`{field}`" if value is None else f"`{field}={str(value).lower()}`"

    def call(self, method: str, options: Mapping[str, object]) -> str:
        paths = {"subjects": "GET /v1/subjects", "verify": "POST /v1/verify"}
        return paths.get(method, f"the command `{method}`")
