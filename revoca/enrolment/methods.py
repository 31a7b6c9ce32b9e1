"""Chooses how a scheme enrols."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from revoca_core.errors import InputError

if TYPE_CHECKING:
    from revoca.admission.request import EnrolmentRequest
    from revoca.runs.open_run import OpenRun
    from revoca.training.enrolment_method import EnrolmentMethod
    from revoca_core.scheme import Scheme

MOST_PICTURES = 500  # of one enrolment, in which each is compared with all the others

_METHODS = {"direct": "revoca.enrolment.direct", "retraining": "revoca.enrolment.retraining"}


def enrol(run: OpenRun, request: EnrolmentRequest) -> None:
    if not request.pictures:
        raise InputError(f"no image of {request.subject!r} was given; give one or more")
    if (count := len(request.pictures)) > MOST_PICTURES:
        raise InputError(f"{count:,} images of one subject; give at most {MOST_PICTURES:,}")
    method_of(run.scheme).enrol(run, request)


def method_of(scheme: Scheme) -> EnrolmentMethod:
    """Only its own module is imported, so that a direct enrolment starts without the code that trains."""
    method: EnrolmentMethod = import_module(_METHODS[scheme.enrolment]).METHOD
    return method
