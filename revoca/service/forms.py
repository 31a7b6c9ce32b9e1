"""The calls' multipart forms, and how they are read. An upload stays in memory."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Annotated, Any, TypeVar, get_origin

from fastapi import Request
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    ValidationError,
    WithJsonSchema,
)
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from revoca.enrolment.methods import MOST_PICTURES
from revoca.service.refusals import Refusal
from revoca_core.crypto.token_files import read_token
from revoca_core.images.sources import Received
from revoca_core.names import quoted, subject_name

MOST_BYTES = 100_000_000  # of a request's body
_SECONDS_TO_UPLOAD = 120
_MOST_PARTS_OF_A_SAMPLE = 3
_MOST_BYTES_OF_TEXT = 8192

_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}


def _token_in(given: object) -> bytes | None:
    """It may come as text or as its file. An empty field stands for none."""
    content = given.content if isinstance(given, Received) else str(given).encode()
    return read_token(content) if isinstance(content, bytes) and content else None


Upload = Annotated[InstanceOf[Received], WithJsonSchema(_FILE)]
Subject = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(subject_name)]
Probe = Annotated[
    list[Upload],
    Field(
        min_length=1,
        max_length=_MOST_PARTS_OF_A_SAMPLE,
        description="One picture, or a .npy file with one vector. In a run of cropped parts, a file for each "
        "part, with the part in its name.",
    ),
]
Token = Annotated[
    bytes | None,
    BeforeValidator(_token_in),
    WithJsonSchema({"type": "string", "description": "The token that the subject holds, if they hold one."}),
]


class Form(BaseModel):
    """A field that it does not know is refused, for it may be a misspelt one that matters."""

    model_config = ConfigDict(extra="forbid")


class SubjectForm(Form):
    subject: Subject


class CheckForm(Form):
    images: list[Upload] = Field(min_length=1, max_length=MOST_PICTURES)


class EnrollForm(SubjectForm, CheckForm):
    replace: bool = Field(False, description="Re-issue the template of a subject who is enrolled.")
    allow_duplicate: bool = Field(False, description="Enrol the pictures even if they match another subject.")
    hold_token: bool = Field(False, description="Give the subject a token of their own, in the reply.")
    bits: Annotated[int | None, WithJsonSchema({"type": "integer"})] = Field(
        None, description="The length of this subject's code, in a run of commitments."
    )


class IdentifyForm(Form):
    image: Probe


class VerifyForm(SubjectForm, IdentifyForm):
    token: Token = None


_Form = TypeVar("_Form", bound=Form)


class _InMemory(MultiPartParser):
    spool_max_size = MOST_BYTES + 1


async def read_form(request: Request, form: type[_Form], hold: Callable[[int], None]) -> _Form:
    """`hold` is told the size of each piece of the body as it arrives, and may refuse it."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Refusal(415, "bad_request", "send the fields as multipart/form-data")
    _require_size(int(request.headers.get("content-length", 0)))

    async def pieces() -> AsyncGenerator[bytes]:
        size = 0
        async for piece in request.stream():
            _require_size(size := size + len(piece))
            hold(len(piece))
            yield piece

    parser = _InMemory(
        request.headers, pieces(), max_files=MOST_PICTURES, max_fields=20, max_part_size=_MOST_BYTES_OF_TEXT
    )
    try:
        async with asyncio.timeout(_SECONDS_TO_UPLOAD):
            parts = await parser.parse()
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "too_slow", f"the body did not arrive within {_SECONDS_TO_UPLOAD} s") from None
    except MultiPartException as error:
        raise Refusal(400, "bad_request", f"{error.message} Pictures are sent as files.") from None
    try:
        return form.model_validate({name: _field(form, name, parts.getlist(name)) for name in parts})
    except ValidationError as error:
        raise Refusal(422, "bad_request", described(error.errors())) from None
    finally:
        await parts.close()


def described(errors: Any) -> str:
    """Pydantic's errors, without the input that each one holds."""
    name = str([part for part in errors[0]["loc"] if isinstance(part, str)][-1])
    is_no_file = errors[0]["type"] == "is_instance_of"
    return f"{quoted(name)}: " + (
        "upload a file; no path or address is read" if is_no_file else errors[0]["msg"]
    )


def _field(form: type[Form], name: str, parts: list[UploadFile | str]) -> Any:
    values = [part if isinstance(part, str) else Received(_name_of(part), part.file.read()) for part in parts]
    takes_several = name in form.model_fields and get_origin(form.model_fields[name].annotation) is list
    return values if takes_several or len(values) > 1 else values[0]


def _name_of(upload: UploadFile) -> str:
    return (upload.filename or "<upload>")[-200:]


def _require_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Refusal(
            413, "too_large", f"a request may have {MOST_BYTES // 10**6} MB; scale the pictures down"
        )
