"""A wheel server on loopback that can spoil what it sends."""

import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.packages import make_wheel

# Each gives the bytes to send, and the length to announce.
DAMAGES = {
    "cut short": lambda data: (data[: len(data) // 2], len(data)),
    "cut short unnoticed": lambda data: (data[: len(data) // 2], len(data) // 2),
    "corrupt": lambda data: (data[:40] + bytes([data[40] ^ 1]) + data[41:], len(data)),
    "empty": lambda _: (b"", 0),
}


class Mirror(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spoil(None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, name, version):
        """A wheel whose sha256 no other mirror's has, since labs share the controller's cache."""
        path = make_wheel(self.folder, name, version)
        with zipfile.ZipFile(path, "a") as wheel:
            wheel.comment = self.url.encode()
        return path

    def spoil(self, damage, client=""):
        """From now on, for the clients whose User-Agent starts so."""
        self.damage, self.client, self.spoilt = damage, client, 0

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        mirror = self.server
        data = (mirror.folder / self.path.rpartition("/")[2]).read_bytes()
        length = len(data)
        if mirror.damage and self.headers["User-Agent"].startswith(mirror.client):
            mirror.spoilt += 1
            data, length = DAMAGES[mirror.damage](data)
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
