"""Joining a socket to stdin and stdout."""

import os
import socket
import threading
from contextlib import suppress


def relay(connection: socket.socket) -> None:
    def send() -> None:
        with suppress(OSError):
            while data := os.read(0, 1 << 16):
                connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with open(1, "wb", closefd=False) as client, suppress(ConnectionResetError):
        while data := connection.recv(1 << 16):
            client.write(data)
            client.flush()
