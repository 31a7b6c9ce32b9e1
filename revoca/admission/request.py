"""What a caller asks of an enrolment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from revoca_core.images.pictures import Picture


class EnrolmentRequest(NamedTuple):
    """The arguments of `Run.enroll`. `token` is the one that the subject is to hold."""

    subject: str
    pictures: Sequence[Picture]
    replace: bool
    allow_duplicate: bool
    token: bytes | None
    bits: int | None
