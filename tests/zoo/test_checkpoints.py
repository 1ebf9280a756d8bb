import http.server
import os
import threading

import pytest

from tests.zoo.record_torch_files import FIXTURE_DIRECTORY
from zoo.checkpoints import TorchCheckpoint


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Answers on the loopback with `.reply`: a status, a body, and the length that it claims."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            status, body, length = server.reply
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        server.checkpoint = TorchCheckpoint(f"http://127.0.0.1:{server.server_port}/net.pyth")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_downloads_once_and_leaves_standard_output_alone(server, tmp_path, capsys):
    body = (FIXTURE_DIRECTORY / "zip.pyth").read_bytes()
    server.reply = 200, body, len(body)
    for _ in range(2):
        assert server.checkpoint.read()["uint8"].tolist() == [0, 1, 200]
    assert server.requests == 1
    assert os.listdir(tmp_path / "models") == ["net.pyth"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((404, b"", 0), ConnectionError, "Could not download .*net.pyth.*404"),
        ((200, b"PK", 5000), ConnectionError, "Could not download .*net.pyth"),
        ((200, b"<html>Log in", 12), ValueError, "http.*net.pyth is not a"),
    ],
)
def test_a_failed_download_is_not_kept(reply, error, message, server, tmp_path):
    server.reply = reply
    with pytest.raises(error, match=message):
        server.checkpoint.read()
    assert list(tmp_path.glob("models/*")) == []
