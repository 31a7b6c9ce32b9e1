"""The commands that run the service and look after a run that is in use."""

from __future__ import annotations

import json
from typing import Any

import revoca
from revoca.runs.keyless_run import vault_at
from revoca_core.errors import InputError, RevocaError


class DamagedEventsError(RevocaError):
    """Ends `events` with status 2, after it has printed them all."""


def serve_command(run: str, **flags: Any) -> None:
    from revoca.service.server import serve

    serve(run, announce=lambda address: print(f"Serving at {address}", flush=True), **flags)


def api_key_command(run: str, name: str | None, role: str | None, replace: bool, revoke: bool) -> None:
    if (name is None) != (role is None and not revoke) or (replace and not role) or (role and revoke):
        raise InputError("api-key takes a NAME with --role or --revoke, or nothing but RUN to list the keys")
    opened = revoca.load(run)
    if name is None:
        for known, its_role in opened.api_keys().items():
            print(f"{its_role:<5}  {known}")
    elif role:
        print(opened.api_key(name, role, replace=replace))
    else:
        opened.revoke_api_key(name)
        print(f"Revoked the API key {name}")


def unlock_command(run: str, subject: str) -> None:
    revoca.load(run).unlock(subject)
    print(f"Unlocked {subject}")


def forget_command(run: str, subject: str) -> None:
    revoca.load(run).forget(subject)
    print(f"Forgot {subject}")


def events_command(run: str, as_json: bool, keep_days: float | None) -> None:
    opened, first_fault = revoca.load(run), None
    if keep_days is not None:
        opened.keep_events(None if keep_days == float("inf") else keep_days)
        print("Events are kept for", "ever" if keep_days == float("inf") else f"{keep_days:g} days")
        return
    for event in opened.events():
        print(json.dumps(vars(event)) if as_json else _line(event))
        if event.status in ("damaged", "missing"):
            first_fault = first_fault or event.number
    if first_fault:
        raise DamagedEventsError(f"{opened.location}: events were changed or removed, first at {first_fault}")


def _line(event: revoca.Event) -> str:
    whom = repr(event.subject) if event.subject else event.subject_id
    status = f"[{event.status}]" * (event.status != "authentic")
    parts = event.time, event.actor, event.action, whom, event.result, status, event.detail
    return "  ".join([f"{event.number:>6}", *filter(None, parts)])


def copy_command(run: str, to: str, replace: bool) -> None:
    revoca.copy(run, to, replace=replace)
    print(f"Copied to {vault_at(to).location}")
