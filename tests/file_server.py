"""Serves a folder on loopback and prints its URL: file_server.py FOLDER [USER:PASSWORD]"""

import base64
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

folder, *login = sys.argv[1:]


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if login and [given.decode()] != login:
            return self.send_error(401)
        return super().send_head()


server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
