"""Every failure becomes one plain message: JSON under /api/, and a page elsewhere."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from stepwell.backend.pages.rendering import page
from stepwell.errors import FieldError, InputError, NotFoundError, RefusedError, StorageError
from stepwell.frontend.links import url


def explain_failures(app: FastAPI) -> None:
    known = (InputError, RequestValidationError, HTTPException, OperationalError, StorageError)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, _reply)


def _reply(request: Request, error: Exception) -> Response:
    status, message, fields = _explained(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message, "fields": fields}, status)
    if status == 401 and request.url.path != "/metrics":
        back = request.url.path + f"?{request.url.query}" * bool(request.url.query)
        return RedirectResponse(str(url("/login", next=back)), 303)
    return page(request, "error", {"status": status, "message": message}, status)


def _explained(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    if isinstance(error, RequestValidationError):
        paths = ((".".join(map(str, e["loc"][1:])) or "body", e["msg"]) for e in error.errors())
        error = FieldError({path: f"{message}." for path, message in paths})
    match error:
        case NotFoundError():
            return 404, str(error), {}
        case RefusedError():
            return error.status, str(error), {}
        case StorageError():
            return 503, "The file storage cannot be reached. Try again in a moment.", {}
        case FieldError():
            return 422, str(error), error.fields
        case InputError():
            return 422, str(error), {}
        case HTTPException(status_code=status, detail=detail):
            return status, "There is nothing at this address." if status == 404 else detail, {}
        case OperationalError():
            return 503, "The database cannot be reached. Try again in a moment.", {}
    return 500, "Something unexpected went wrong. The server's log has the details.", {}
