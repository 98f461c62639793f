import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gpuprov.envs.downloads import Downloads
from gpuprov.errors import GpuprovError
from gpuprov.site.conda import Network


@pytest.fixture
def download(tmp_path, monkeypatch):
    """From a server that promises five bytes, and sends these bodies in turn."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "5")
            self.end_headers()
            self.wfile.write(bodies.pop(0))

    def fetch(*answers):
        bodies.extend(answers)
        url = f"http://127.0.0.1:{server.server_port}/a.tar.gz"
        return Downloads(tmp_path, Network()).download(url, "a.tar.gz").read_bytes()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield fetch
        server.shutdown()


def test_a_download_that_is_cut_short_is_tried_again(download):
    assert download(b"wh", b"whole") == b"whole"


def test_part_of_a_file_is_never_pinned(download):
    with pytest.raises(GpuprovError, match="3 bytes early"):
        download(b"wh", b"wh", b"wh")
