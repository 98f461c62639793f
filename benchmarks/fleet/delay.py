"""A slow link: a TCP proxy on loopback that holds all bytes for half a round trip."""

import asyncio
import threading
import time
from contextlib import suppress

LOOPBACK = "127.0.0.1"


def delayed(port: int, round_trip_ms: int) -> int:
    """A port that leads to `port`, until this process ends."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
        seconds = round_trip_ms / 2000
        await asyncio.gather(
            _carry(reader, far_writer, seconds), _carry(far_reader, writer, seconds)
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, LOOPBACK, 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(server.sockets[0].getsockname()[1])


async def _carry(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float
) -> None:
    in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with suppress(ConnectionError):
            while block := await reader.read(1 << 16):
                in_flight.put_nowait((time.monotonic() + seconds, block))
        in_flight.put_nowait((0, b""))

    async def deliver() -> None:
        while True:
            due, block = await in_flight.get()
            if not block or writer.is_closing():
                return writer.close()
            await asyncio.sleep(due - time.monotonic())
            writer.write(block)

    await asyncio.gather(receive(), deliver())
