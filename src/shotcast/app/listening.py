"""A socket first, so that its address can be printed before anything is served; then the server."""

import socket

import uvicorn
from starlette.types import ASGIApp

from shotcast.core.errors import InputError


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket and its address. Port 0 takes a free one."""
    try:
        opened = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:  # the last, for a name that cannot be encoded
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port.") from error
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits for an acknowledgement
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return opened, f"http://{name}:{opened.getsockname()[1]}"


def run(app: ASGIApp, opened: socket.socket) -> None:
    """Until Ctrl-C."""
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([opened])
