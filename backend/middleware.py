"""Keeps other sites from driving the dashboard through the user's browser."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stepwell.backend.schemas import ErrorReply

# Plotly writes inline styles, and saves charts through blob and data URLs.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'; object-src 'none'"
)
LARGEST_BODY = 4 << 20
"""Of any request but an upload. A body is read before anyone is asked who they are."""


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, local: bool, public_url: str = "") -> None:
        self._app, self._local, self._public = app, local, urlsplit(public_url).netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = POLICY
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "same-origin"
            await send(message)

        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > LARGEST_BODY and scope["path"] != "/api/uploads":
                raise HTTPException(413, "That request is too large.")
            return message

        reason = self._refusal(scope) if scope["type"] == "http" else None
        app = JSONResponse(ErrorReply(error=reason), 403) if reason else self._app
        await app(scope, receive_within_limit, send_with_policy)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        # Another site can point its own name at 127.0.0.1.
        if self._local and not is_loopback(name):
            return "This server answers only as localhost or 127.0.0.1."
        changes, hosts = scope["method"] not in ("GET", "HEAD"), (host, self._public or host)
        if origin is not None and changes and urlsplit(origin).netloc not in hosts:
            return "Requests from other sites are refused."
        return None
