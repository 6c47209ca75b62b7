"""Who is let into the labelling app, and what its page may do."""

import os
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from starlette.datastructures import MutableHeaders, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotcast.app.guards import LOOPBACK, Guard

UPLOADS, MOST_UPLOADED, _MOST_BYTES = "/api/add", 64 << 20, 1 << 20
_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
_HEADERS = {
    "content-security-policy": _POLICY + "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}


def token_of(folder: str | os.PathLike[str]) -> str:
    """The same after a restart, so that a page that was left open can send what it holds."""
    with open(os.open(Path(folder, ".token"), os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as file:
        if not (token := file.read().strip()):
            file.write(token := secrets.token_urlsafe(24))
    return token


@dataclass(frozen=True)
class Door:
    """`Guard`, with the token taken from the address too. A cookie would go to every other port of this host."""

    app: ASGIApp
    token: str
    host: str
    public: tuple[str, ...]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("cache-control", "no-store")
            await send(message)

        if token := QueryParams(scope.get("query_string", b"")).get("token"):
            scope["headers"] = [(b"authorization", f"Bearer {token}".encode()), *scope["headers"]]
        # A team may know the machine by any name. A page that points its own name here still lacks the token.
        guard = Guard(self.app, _MOST_BYTES, self.token, LOOPBACK if self.host in LOOPBACK else None, self.public)
        if scope.get("path") == UPLOADS:
            guard = replace(guard, most_bytes=MOST_UPLOADED)
        await guard(scope, receive, with_headers)
