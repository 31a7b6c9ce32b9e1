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
from revoca.service.batches import Batches
from revoca.service.calls.claims import Claim, Claims
from revoca.service.forms import Form, VerifyForm, read_form
from revoca.service.lanes import Lane
from revoca.service.refusals import FieldWording, Refusal, unauthorized
from revoca.service.replies import Verified
from revoca_core.errors import InputError
from revoca_core.wording import worded_by

_SECONDS_FOR_A_KEY, _SECONDS_FOR_A_DOOR = 10, 30

_Reply = TypeVar("_Reply")


class Reception:
    """So many `cores` work on the doors' calls. A further thread lets one wait for the vault meanwhile."""

    def __init__(self, run: OpenRun, cores: int) -> None:
        self._run, self._keys, self._claims = run, Lane(2, _SECONDS_FOR_A_KEY), Claims(run)
        self._lanes = {DOOR: Lane(cores + 1, _SECONDS_FOR_A_DOOR), ADMIN: Lane(2, None)}
        self._batches: Batches[tuple[ApiKey, VerifyForm], Claim, Verified] = Batches(
            lambda item: self._claims.encode(*item),
            self._claims.decide_together,
            self._lanes[DOOR].threads,
            cores,
        )
        self._seen: dict[str, ApiKey] = {}  # by their digests

    async def admit(self, request: Request, role: str) -> ApiKey:
        """The caller's key, as the vault has it now."""
        secret = _secret_in(request)
        with self._keys.place():
            key = await self._keys.run(self._find, secret, role, request.scope["path"]) if secret else None
        if not key:
            self._seen.pop(api_keys.digest_of(self._run.secret, secret), None)
            raise unauthorized()
        self._seen[key.digest] = key
        return key

    async def verify(self, request: Request) -> Verified:
        """A key that was seen before is looked up only in the claim's own transaction."""
        seen = self._seen.get(api_keys.digest_of(self._run.secret, _secret_in(request)))
        key, lane = seen or await self.admit(request, DOOR), self._lanes[DOOR]
        try:
            with lane.place() as hold:
                form = await read_form(request, VerifyForm, hold)
                if self._claims.is_quick(form):
                    return await lane.result_of(self._batches.submit((key, form)))
                return await lane.run(self._as_caller, self._claims.verify, key, form)
        except (Refusal, InputError):
            if seen:
                await self.admit(request, DOOR)
            raise

    async def call(self, role: str, key: ApiKey, work: Callable[..., _Reply], *arguments: Any) -> _Reply:
        with self._lanes[role].place():
            return await self._lanes[role].run(self._as_caller, work, key, *arguments)

    async def call_with_form(
        self, request: Request, role: str, work: Callable[..., _Reply], form: type[Form]
    ) -> _Reply:
        key = await self.admit(request, role)
        with self._lanes[role].place() as hold:
            return await self._lanes[role].run(
                self._as_caller, work, key, await read_form(request, form, hold)
            )

    async def check_health(self) -> None:
        def read() -> None:
            with self._run.reading():
                pass
            with self._run.ledger() as ledger:
                api_keys.find(ledger, "")

        with self._keys.place():
            await self._keys.run(read)

    def _as_caller(self, work: Callable[..., _Reply], key: ApiKey, *arguments: Any) -> _Reply:
        """The key may have been revoked during the upload, or in the queue."""
        with self._run.ledger() as ledger:
            if not api_keys.is_valid(ledger, key):
                raise unauthorized()
        with holding_api_key(key.name), worded_by(FieldWording()):
            return work(key, *arguments)

    def _find(self, secret: str, role: str, path: str) -> ApiKey | None:
        with self._run.ledger() as ledger:
            key = api_keys.find(ledger, secret)
        if key and key.role not in (role, ADMIN):
            with holding_api_key(key.name), self._run.ledger(write=True) as ledger:
                events.record(ledger, path.rpartition("/")[2], result="forbidden")
            raise Refusal(403, "forbidden", "this call needs an admin's key")
        return key


def _secret_in(request: Request) -> str:
    scheme, secret = get_authorization_scheme_param(request.headers.get("authorization"))
    return secret if scheme.lower() == "bearer" else ""
