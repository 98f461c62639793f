"""Serves a folder on loopback and prints its URL."""

import argparse
import base64
import os
import ssl
import subprocess
import tempfile
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("folder")
parser.add_argument("login", nargs="?", metavar="USER:PASSWORD")
parser.add_argument("--self-signed", action="store_true")
options = parser.parse_args()


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if options.login and given.decode() != options.login:
            return self.send_error(401)
        return super().send_head()

    def copyfile(self, source, outputfile):
        """Under a folder named `slow`, a package takes some seconds."""
        if "/slow/" not in self.path or not self.path.endswith((".whl", ".bz2")):
            return super().copyfile(source, outputfile)
        step = os.fstat(source.fileno()).st_size // 10 + 1
        while block := source.read(step):
            outputfile.write(block)
            time.sleep(0.5)
        return None


def self_signed():
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=index -out pem -keyout pem"
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(command.split(), cwd=work, check=True)
        tls.load_cert_chain(f"{work}/pem")
    return tls


server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=options.folder))
if options.self_signed:
    server.socket = self_signed().wrap_socket(server.socket, server_side=True)
print(f"http{'s' * options.self_signed}://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
