"""Run loopback relays in front of the servers, in a process of their own, to delay bytes or count requests."""

from __future__ import annotations

import asyncio
import http.client
import io
import ssl
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import HOST
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.servers import Server

from .listening import listening


def relayed(
    servers: list[Server], *, delay: float = 0, log: Path | None = None
) -> AbstractContextManager[dict[str, int]]:
    """Yield a relay's port for each server. `delay` is each way; with `log`, each request adds `SERVER METHOD`."""
    return listening(partial(_ports, servers, delay, log))


async def _ports(servers: list[Server], delay: float, log: Path | None) -> dict[str, int]:
    return {server.name: (await _listen(server, delay, log)).sockets[0].getsockname()[1] for server in servers}


async def _listen(server: Server, delay: float, log: Path | None) -> asyncio.Server:
    front = back = None
    if log:  # requests can only be told apart inside TLS
        front = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        front.load_cert_chain(server.directory / "tls.crt", server.directory / "tls.key")
        back = ssl.create_default_context(cafile=server.ca_file)

    async def join(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        await asyncio.sleep(2 * delay)  # TCP's handshake
        from_server, to_server = await asyncio.open_connection(HOST, server.port, ssl=back)
        forward = partial(_count, server.name, log) if log else partial(_copy, delay)
        await asyncio.gather(forward(from_client, to_server), _copy(delay, from_server, to_client))

    return await asyncio.start_server(join, HOST, 0, ssl=front)


async def _copy(delay: float, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Copy bytes after a delay. Reading goes on while earlier bytes wait, so the delay does not limit bandwidth."""
    clock = asyncio.get_running_loop().time
    waiting: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with suppress(OSError):
            while data := await source.read(1 << 18):
                waiting.put_nowait((clock() + delay, data))
        waiting.put_nowait((clock() + delay, b""))

    receiver = asyncio.create_task(receive())
    while True:
        due, data = await waiting.get()
        await asyncio.sleep(due - clock())
        if not data or sink.is_closing():
            break
        sink.write(data)
    receiver.cancel()
    sink.close()


async def _count(name: str, log: Path, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncio.IncompleteReadError), log.open("a", buffering=1) as lines:
        while head := await source.readuntil(b"\r\n\r\n"):
            request = io.BytesIO(head)
            print(name, request.readline().split()[0].decode(), file=lines)
            length = int(http.client.parse_headers(request).get("Content-Length", 0))
            sink.write(head + await source.readexactly(length))
    sink.close()
