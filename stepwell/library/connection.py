"""HTTP to a running server. Its refusals become the errors that they were there."""

import tarfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np

from stepwell.errors import FieldError, InputError, NotFoundError, RefusedError


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        # The server checks and stores a large upload before it answers.
        options |= {"headers": self._headers, "timeout": httpx.Timeout(3600, connect=10)}
        try:
            reply = httpx.request(method, f"{self.url}/api{path}", **options)
        except httpx.TransportError as error:
            raise ConnectionError(f"No Stepwell answers at {self.url}: {error}") from error
        if reply.is_success:
            return reply
        body = reply.json() if reply.headers.get("content-type") == "application/json" else {}
        if reply.status_code >= 500 or "error" not in body:
            why = body.get("error", "Is that a Stepwell's own address?")
            raise ConnectionError(f"{self.url} answered {reply.status_code}. {why}")
        if body.get("fields"):
            raise FieldError(body["fields"])
        if reply.status_code in (401, 403, 429):
            raise RefusedError(body["error"], reply.status_code)
        raise (NotFoundError if reply.status_code == 404 else InputError)(body["error"])

    def get(self, path: str, **query: Any) -> Any:
        params = {name: value for name, value in query.items() if value is not None}
        return self.send("GET", path, params=params).json()

    def post(self, path: str, body: Mapping[str, Any]) -> Any:
        return self.send("POST", path, json=body).json()

    def upload(self, path: Path) -> str:
        """A folder travels as a tar."""
        if not path.is_dir():
            with path.open("rb") as file:
                reply = self.send("POST", "/uploads", params={"filename": path.name}, content=file)
            return str(reply.json()["upload"])
        with TemporaryDirectory() as folder:
            packed = Path(folder, f"{path.resolve().name}.tar")
            with tarfile.open(packed, "w", dereference=True) as archive:
                archive.add(path, path.resolve().name)
            return self.upload(packed)

    def upload_arrays(self, name: str, arrays: Mapping[str, Any]) -> str:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"{name.replace('/', '-')}.npz")
            np.savez(path, **{key: array for key, array in arrays.items() if array is not None})
            return self.upload(path)
