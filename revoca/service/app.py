"""The service's calls, and its schema."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from fastapi import FastAPI, Query, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from revoca.ledger.api_keys import ADMIN, DOOR, ApiKey
from revoca.runs.open_run import OpenRun
from revoca.service import forms, replies
from revoca.service.calls.claims import Claims
from revoca.service.calls.desk import Desk
from revoca.service.calls.searches import Searches
from revoca.service.every_reply import EveryReply, Metrics
from revoca.service.reception import Reception
from revoca.service.refusals import Refusal, refusal_for
from revoca.version import __version__
from revoca_core.errors import RevocaError

_CONSOLE = Path(__file__).with_name("console")
_MEANINGS = {
    400: "The body is no multipart form, or has too many parts.",
    401: "The API key is missing, wrong or revoked.",
    403: "The call needs an admin's key.",
    404: "Nobody is enrolled under the name.",
    408: "The body did not arrive in time.",
    409: "The name is taken, or the pictures match another subject.",
    413: "The body is too large.",
    415: "The body is not multipart/form-data.",
    422: "A field or a picture cannot be used.",
    429: "There have been too many failures. Retry-After gives the seconds to wait.",
    503: "The vault cannot be used, or the queue is full. Nobody is accepted.",
}
_OF_EVERY_FORM = (400, 401, 408, 413, 415, 422, 503)
_LARGEST_NUMBER = 2**53 - 1

_Limit = Annotated[int, Query(ge=1, le=1000, description="How many to a page.")]


def create_app(run: OpenRun, cores: int) -> ASGIApp:
    """So many `cores` work on the doors' calls."""
    app = FastAPI(
        title="Revoca",
        version=__version__,
        docs=None,  # its pages would load their scripts from other hosts
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    reception, desk, metrics = Reception(run, cores), Desk(run), Metrics()
    bearer = Security(HTTPBearer(auto_error=False))

    def post(
        name: str,
        role: str,
        form: type[forms.Form],
        work: Callable[..., Any],
        summary: str,
        statuses: tuple[int, ...],
        answer: Callable[[Request], Awaitable[Any]] | None = None,
    ) -> None:
        """`statuses` are that of success, and the call's own refusals. `answer` is another way to `work`."""
        path, model = f"/v1/{name}", get_type_hints(work)["return"]
        receive = answer or partial(reception.call_with_form, role=role, work=work, form=form)

        async def endpoint(request: Request) -> Response:
            reply = await receive(request)
            if isinstance(reply, replies.Advice):
                metrics.decisions.labels(path, reply.reason or "accepted").inc()
            return Response(reply.model_dump_json(), statuses[0], media_type="application/json")

        body = {"required": True, "content": {"multipart/form-data": {"schema": form.model_json_schema()}}}
        app.post(
            path,
            status_code=statuses[0],
            operation_id=name,
            summary=summary,
            response_model=model,
            responses=_problems(*_OF_EVERY_FORM, *statuses[1:], *[403] * (role == ADMIN)),
            openapi_extra={"requestBody": body, "security": [{"HTTPBearer": []}]},
        )(endpoint)

    post("verify", DOOR, forms.VerifyForm, Claims.verify, "Decide a claim", (200, 429), reception.verify)
    post("identify", DOOR, forms.IdentifyForm, Searches(run).identify, "Whom a picture shows", (200, 429))
    post("enroll", ADMIN, forms.EnrollForm, desk.enroll, "Make a subject's template", (201, 409))
    post("check", ADMIN, forms.CheckForm, desk.check, "Whether each picture could enrol", (200,))
    post("revoke", ADMIN, forms.SubjectForm, desk.revoke, "Erase a subject's template", (200, 404))
    post("forget", ADMIN, forms.SubjectForm, desk.forget, "Revoke, and erase the name", (200, 404))
    post("unlock", ADMIN, forms.SubjectForm, desk.unlock, "Clear a subject's failed attempts", (200, 404))

    async def admin(request: Request, _: Any = bearer) -> ApiKey:
        return await reception.admit(request, ADMIN)

    @app.get("/v1/subjects", operation_id="subjects", responses=_problems(401, 403, 422, 503))
    async def subjects(
        key: Annotated[ApiKey, Security(admin)],
        search: Annotated[str, Query(max_length=1024, description="Part of a name.")] = "",
        after: Annotated[int, Query(ge=0, le=_LARGEST_NUMBER)] = 0,
        limit: _Limit = 100,
    ) -> replies.Subjects:
        """Who is enrolled, in order of enrolment."""
        return await reception.call(ADMIN, key, desk.subjects, search, after or None, limit)

    @app.get("/v1/events", operation_id="events", responses=_problems(401, 403, 422, 503))
    async def events(
        key: Annotated[ApiKey, Security(admin)],
        before: Annotated[int, Query(ge=0, le=_LARGEST_NUMBER)] = 0,
        limit: _Limit = 100,
    ) -> replies.Events:
        """What has happened, newest first."""
        return await reception.call(ADMIN, key, desk.events, before or None, limit)

    @app.get("/v1/run", operation_id="run", responses=_problems(401, 503), dependencies=[bearer])
    async def about(request: Request) -> replies.About:
        """What the run takes and does, and the caller's role."""
        return await reception.call(DOOR, await reception.admit(request, DOOR), desk.about)

    @app.get("/healthz", operation_id="health", responses=_problems(503))
    async def health() -> replies.Health:
        """Whether the vault can be read."""
        await reception.check_health()
        return replies.Health(status="ok")

    @app.get("/metrics", include_in_schema=False)
    def prometheus() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", include_in_schema=False)
    def console() -> Response:
        return FileResponse(_CONSOLE / "index.html")

    app.mount("/console", StaticFiles(directory=_CONSOLE))

    async def refuse(request: Request, error: Any) -> Response:
        if isinstance(error, RequestValidationError):
            error = Refusal(422, "bad_request", forms.described(error.errors()))
        elif isinstance(error, HTTPException):
            error = Refusal(error.status_code, "bad_request", error.detail, error.headers)
        elif not isinstance(error, Refusal):
            error = refusal_for(error, run.vault.location)
        return error.response()

    for kind in (Refusal, RevocaError, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, refuse)
    return EveryReply(app, metrics)


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": replies.Problem, "description": _MEANINGS[status]} for status in sorted(statuses)
    }
