"""Replies that a browser saves as a file."""

from collections.abc import Iterable
from typing import Literal
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from stepwell.backend.datasets.sample_tables import Table, as_csv, as_parquet

TableFormat = Literal["csv", "parquet"]


def table_download(tables: Iterable[Table], name: str, kind: TableFormat) -> Response:
    headers = _attachment(name, kind)
    if kind == "csv":
        return StreamingResponse(as_csv(tables), media_type="text/csv", headers=headers)
    media_type = "application/vnd.apache.parquet"
    return Response(as_parquet(tables), media_type=media_type, headers=headers)


def text_download(text: str, name: str, kind: str) -> Response:
    media_type = {"html": "text/html", "csv": "text/csv", "json": "application/json"}.get(
        kind, "text/plain"
    )
    return Response(text, media_type=media_type, headers=_attachment(name, kind))


def _attachment(name: str, kind: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}.{kind}"}
