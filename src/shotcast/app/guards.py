"""What a request has to pass before any route sees it."""

import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Guard:
    """As middleware: `app.add_middleware(Guard, ...)`. A token is sent as `Authorization: Bearer TOKEN`."""

    app: ASGIApp
    most_bytes: int
    token: str | None = None
    hosts: tuple[str, ...] | None = LOOPBACK
    """The names that it answers to, so that another site cannot point its own name here. None for any."""
    public: tuple[str, ...] = ()
    """The paths that hold nothing of the user's, and want no token."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        refusal = self._refusal(scope["path"], Headers(scope=scope))
        messages, size = list[Message](), 0
        # A body may come with no stated length, so it is counted as it comes.
        while refusal is None and (not messages or messages[-1].get("more_body")):
            messages.append(await receive())
            if messages[-1]["type"] == "http.disconnect":  # a route would raise on half a body
                return None
            size += len(messages[-1].get("body", b""))
            refusal = self._too_large() if size > self.most_bytes else None
        if refusal:
            return await JSONResponse({"detail": refusal[1]}, refusal[0])(scope, receive, send)

        waiting = iter(messages)

        async def again() -> Message:
            return next(waiting, None) or await receive()

        return await self.app(scope, again, send)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()
        if self.hosts is not None and name not in self.hosts:
            return 400, "The request names another host. Use the address that was printed."
        if origin is not None and _host_of(origin) != host.lower():
            return 403, "The request comes from another site's page."
        given = headers.get("authorization", "").encode(errors="replace")
        if (
            self.token
            and path not in self.public
            and not secrets.compare_digest(given, f"Bearer {self.token}".encode())
        ):
            return 401, "The token is missing or wrong. Use the printed address, or `Authorization: Bearer TOKEN`."
        length = headers.get("content-length", "0")
        return self._too_large() if length.isdecimal() and int(length[:20]) > self.most_bytes else None

    def _too_large(self) -> tuple[int, str]:
        return 413, f"The request is larger than {self.most_bytes:,} bytes. Send less at once."


def _host_of(origin: str) -> str | None:
    try:
        return urlsplit(origin).netloc.lower()
    except ValueError:
        return None
