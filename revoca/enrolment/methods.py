"""Chooses how a scheme enrols."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from revoca.training.enrolment_method import EnrolmentMethod
    from revoca_core.scheme import Scheme

_METHODS = {"direct": "revoca.enrolment.direct", "retraining": "revoca.enrolment.retraining"}


def method_of(scheme: Scheme) -> EnrolmentMethod:
    """Only its own module is imported, so that a direct enrolment starts without the code that trains."""
    method: EnrolmentMethod = import_module(_METHODS[scheme.enrolment]).METHOD
    return method
