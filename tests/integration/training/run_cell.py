"""cell.py URL TOKEN KERNEL CODE: runs a cell as a browser does, and prints its output."""

import json
import sys
import urllib.request

import websocket

url, token, kernel, code = sys.argv[1:]
headers = {"Authorization": f"token {token}"}
request = urllib.request.Request(
    f"{url}/api/kernels", json.dumps({"name": kernel}).encode(), headers
)
started = json.load(urllib.request.urlopen(request, timeout=120))
channels = f"{url.replace('http', 'ws', 1)}/api/kernels/{started['id']}/channels"
connection = websocket.create_connection(channels, header=headers, timeout=120)
header = {"msg_id": "1", "msg_type": "execute_request", "session": "1", "version": "5.3"}
message = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
connection.send(json.dumps(message | {"content": {"code": code, "silent": False}}))
while (reply := json.loads(connection.recv()))["msg_type"] not in ("stream", "error"):
    pass
print(reply["content"].get("text") or reply["content"], end="")
