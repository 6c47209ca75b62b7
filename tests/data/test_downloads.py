import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shotcast import InputError
from shotcast.core.downloads import Published, fetch

CONTENT = bytes(range(256)) * 10


@pytest.fixture
def server(monkeypatch):
    """Answers each request with the next of its `replies`: a status and a body."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = self.server.replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(max(len(body), len(CONTENT))))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        url = f"http://127.0.0.1:{running.server_port}/set.zip"
        running.file = Published(url, len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def test_a_file_is_fetched_once_and_again_if_it_spoils(server, tmp_path):
    server.replies = [(200, CONTENT)] * 2
    steps = []
    path = fetch(server.file, tmp_path / "new", progress=lambda *step: steps.append(step))
    assert steps[-1] == (len(CONTENT), len(CONTENT))
    assert fetch(server.file, tmp_path / "new").read_bytes() == CONTENT and len(server.replies) == 1
    path.write_bytes(CONTENT[::-1])
    assert fetch(server.file, tmp_path / "new").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, b"<html>Sign in</html>".ljust(len(CONTENT))), "not the published file"),
        ((200, CONTENT[:100]), "cut short|broke off"),
        ((200, CONTENT * 2), "not the published file"),
        ((404, b"Not found"), "Cannot download .*Not Found.*save it as"),
    ],
)
def test_anything_else_is_never_kept(server, tmp_path, reply, message):
    server.replies = [reply]
    with pytest.raises(InputError, match=message):
        fetch(server.file, tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == []
