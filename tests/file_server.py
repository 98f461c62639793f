"""Serves a folder on loopback and prints its URL: file_server.py FOLDER [USER:PASSWORD]"""

import base64
import os
import sys
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

folder, *login = sys.argv[1:]


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if login and [given.decode()] != login:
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


server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
