"""Every failure becomes one plain message: JSON under /api/, and a page elsewhere."""

import re
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from stepwell.backend.db.errors import DISK_FULL, is_disk_full, outage_message
from stepwell.backend.responses import page
from stepwell.backend.schemas import ErrorReply
from stepwell.errors import FieldError, InputError, NotFoundError, RefusedError, StorageError
from stepwell.frontend.links import url
from stepwell.study.settings import field_label

MAX_DEPTH = 32
MAX_DIGITS = 100
TOO_DEEP = f"The request's JSON is nested more than {MAX_DEPTH} levels deep."
TOO_LONG = f"The request's JSON holds a number of more than {MAX_DIGITS} digits."
NOT_TEXT = "The request holds a broken character, such as half of an emoji. Type that text again."
LONG_WORD = re.compile(r"(\S{100})\S{100,}(\S{100})")
"""Such as a huge number that a message quotes."""
SURROGATE = re.compile("[\\ud800-\\udfff]")


async def check_json(request: Request) -> None:
    """Refuses what JSON can say, but no database, page or file can hold."""
    if getattr(request.scope["route"], "body_field", None) is None:
        return
    try:
        level: list[Any] = [await request.json()]
    except (ValueError, RecursionError):
        # It was not sent as JSON, which the route's own checks will say.
        return
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str) and SURROGATE.search(value):
                raise InputError(NOT_TEXT)
            if isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:
                raise InputError(TOO_LONG)
            if isinstance(value, dict | list):
                below += [*value, *value.values()] if isinstance(value, dict) else value
        level = below
    if level:
        raise InputError(TOO_DEEP)


def add_exception_handlers(app: FastAPI) -> None:
    known = (InputError, RequestValidationError, HTTPException, OperationalError, StorageError)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, _handle_error)
    app.add_exception_handler(OSError, _handle_disk_full)


def _handle_disk_full(request: Request, error: Exception) -> Response:
    """Any other OSError goes on to the log, with its traceback."""
    if not is_disk_full(error):
        raise error
    return _handle_error(request, error)


def _handle_error(request: Request, error: Exception) -> Response:
    status, reason = _status_and_reason(error)
    fields = reason.fields if isinstance(reason, FieldError) else {}
    message = reason.worded(field_label) if isinstance(reason, FieldError) else str(reason)
    text, message = (LONG_WORD.sub(r"\1…\2", each) for each in (str(reason), message))
    if request.url.path.startswith("/api/"):
        return JSONResponse(ErrorReply(error=text, fields=fields, message=message), status)
    if status == 401 and request.url.path != "/metrics":
        back = request.url.path + f"?{request.url.query}" * bool(request.url.query)
        return RedirectResponse(str(url("/login", next=back)), 303)
    return page(request, "error", {"status": status, "message": message}, status)


def _status_and_reason(error: Exception) -> tuple[int, InputError | str]:
    match error:
        case _ if is_disk_full(error):
            return 507, DISK_FULL
        case RequestValidationError():
            paths = ((".".join(map(str, e["loc"][1:])) or "body", e["msg"]) for e in error.errors())
            return 422, FieldError({path: f"{message}." for path, message in paths})
        case NotFoundError():
            return 404, error
        case RefusedError():
            return error.status, error
        case InputError():
            return 422, error
        case StorageError():
            return 503, "The file storage cannot be reached. Try again in a moment."
        # FastAPI's parser gives up on these before `check_json` sees them.
        case HTTPException(__cause__=RecursionError()):
            return 422, TOO_DEEP
        case HTTPException(__cause__=UnicodeError()):
            return 422, "The request's JSON is not UTF-8."
        case HTTPException(__cause__=ValueError()):
            return 422, TOO_LONG
        case HTTPException(status_code=status, detail=detail):
            return status, "There is nothing at this address." if status == 404 else detail
        case OperationalError():
            return 503, outage_message(error)
    return 500, "Something unexpected went wrong. The server's log has the details."
