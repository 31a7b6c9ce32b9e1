"""The keys that the service's callers hold. Only a digest of each is stored."""

from __future__ import annotations

import os
import re
import time
from typing import NamedTuple

from revoca.ledger import attempts, events, people
from revoca.ledger.sealed_ledger import SealedLedger
from revoca_core.crypto.keys import Secret
from revoca_core.errors import InputError
from revoca_core.names import quoted
from revoca_core.wording import option

ADMIN, DOOR = ROLES = ("admin", "door")
KIND = "api keys"

_NAME = re.compile(r"[^\W_][\w .@-]{0,63}")


class ApiKey(NamedTuple):
    digest: str
    name: str
    role: str
    made: float


def issue(ledger: SealedLedger, name: str, role: str, replace: bool) -> str:
    """Returns the key itself, which is nowhere else."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{quoted(name)} cannot name an API key; use up to 64 letters, digits, spaces and ._@-"
        )
    if role not in ROLES:
        raise InputError(f"{option('role')} is {' or '.join(ROLES)}; got {quoted(role)}")
    if any(key.name == name for key in every_key(ledger)):
        if not replace:
            raise InputError(f"an API key is named {name!r} already; add {option('replace', True)} to end it")
        revoke(ledger, name)
    secret = f"revoca_{os.urandom(32).hex()}"
    digest = digest_of(ledger.secret, secret)
    ledger.put(KIND, {digest: {"name": name, "role": role, "made": time.time()}})
    attempts.begin_searches(ledger, digest)
    events.record(ledger, "api-key", detail=f"{name} ({role})")
    return secret


def revoke(ledger: SealedLedger, name: str) -> None:
    digests = [key.digest for key in every_key(ledger) if key.name == name]
    if not digests:
        known = ", ".join(repr(key.name) for key in every_key(ledger)) or "none"
        raise InputError(f"no API key is named {quoted(name)}; the run has {known}")
    ledger.plain.remove(KIND, digests)
    people.withdraw(ledger.plain, people.REVOKED, digests)
    events.record(ledger, "revoke-api-key", detail=name, withdrawn=digests)


def digest_of(run_secret: Secret, secret: str) -> str:
    return run_secret.derive("api key", secret)[:16].hex()


def find(ledger: SealedLedger, secret: str) -> ApiKey | None:
    entry = ledger.get(KIND, digest := digest_of(ledger.secret, secret))
    return ApiKey(digest, **entry) if entry else None


def is_valid(ledger: SealedLedger, key: ApiKey) -> bool:
    return ledger.get(KIND, key.digest) is not None


def every_key(ledger: SealedLedger) -> list[ApiKey]:
    """Oldest first."""
    return sorted(
        (ApiKey(digest, **entry) for digest, entry in ledger.all(KIND).items()), key=lambda k: k.made
    )
