"""What every call passes before its work begins: its API key, a place in a queue, and only then its body."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import Request
from fastapi.security.utils import get_authorization_scheme_param

from revoca.ledger import api_keys, events
from revoca.ledger.actor import holding_api_key
from revoca.ledger.api_keys import ADMIN, DOOR, ApiKey
from revoca.runs.open_run import OpenRun
from revoca.service.forms import Form, read_form
from revoca.service.lanes import Lane
from revoca.service.refusals import FieldWording, Refusal
from revoca_core.wording import worded_by

_Reply = TypeVar("_Reply")


class Reception:
    """`threads` work on the doors' calls."""

    def __init__(self, run: OpenRun, threads: int) -> None:
        self._run, self._keys = run, Lane(2)
        self._lanes = {DOOR: Lane(threads), ADMIN: Lane(2)}

    async def admit(self, request: Request, role: str) -> ApiKey:
        """The caller's key. It is looked up every time, so that its revocation holds at once."""
        scheme, secret = get_authorization_scheme_param(request.headers.get("authorization"))
        secret = secret if scheme.lower() == "bearer" else ""
        with self._keys.place():
            key = await self._keys.run(self._find, secret, role, request.scope["path"]) if secret else None
        if not key:
            message = "send a valid API key as `Authorization: Bearer KEY`"
            raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        return key

    async def call(self, role: str, key: ApiKey, work: Callable[..., _Reply], *arguments: Any) -> _Reply:
        with self._lanes[role].place():
            return await self._lanes[role].run(_as_caller, work, key, *arguments)

    async def call_with_form(
        self, request: Request, role: str, work: Callable[..., _Reply], form: type[Form]
    ) -> _Reply:
        key = await self.admit(request, role)
        with self._lanes[role].place() as hold:
            return await self._lanes[role].run(_as_caller, work, key, await read_form(request, form, hold))

    async def check_health(self) -> None:
        def read() -> None:
            with self._run.reading() as contents:
                api_keys.find(contents.ledger, "")

        with self._keys.place():
            await self._keys.run(read)

    def _find(self, secret: str, role: str, path: str) -> ApiKey | None:
        with self._run.ledger() as ledger:
            key = api_keys.find(ledger, secret)
        if key and key.role not in (role, ADMIN):
            with holding_api_key(key.name), self._run.ledger(write=True) as ledger:
                events.record(ledger, path.rpartition("/")[2], result="forbidden")
            raise Refusal(403, "forbidden", "this call needs an admin's key")
        return key


def _as_caller(work: Callable[..., _Reply], key: ApiKey, *arguments: Any) -> _Reply:
    with holding_api_key(key.name), worded_by(FieldWording()):
        return work(key, *arguments)
