"""Scripts and styles. Nothing loads from another host."""

import gzip
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response
from fastapi.staticfiles import StaticFiles

from stepwell.backend.permissions import ANYONE, allows
from stepwell.frontend.reports import plotly_script, report_script

router = APIRouter()


class RevalidatedStaticFiles(StaticFiles):
    """Checked on each use, so that no browser mixes the scripts of two releases."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


@router.get("/plotly-{version}.min.js")
@allows(ANYONE)
def plotly(accept_encoding: Annotated[str, Header()] = "") -> Response:
    """From the installed package. Its version is in the address, so it is cached for good."""
    headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" not in accept_encoding:
        return Response(gzip.decompress(_plotly()), 200, headers, "text/javascript")
    return Response(_plotly(), 200, headers | {"Content-Encoding": "gzip"}, "text/javascript")


@router.get("/report.js")
@allows(ANYONE)
def report() -> Response:
    return Response(report_script(), 200, {"Cache-Control": "no-cache"}, "text/javascript")


@cache
def _plotly() -> bytes:
    return gzip.compress(plotly_script().encode(), compresslevel=4)
