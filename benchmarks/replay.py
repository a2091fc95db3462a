"""Simulate many distant, read-only spokes by replaying one real server's recorded answers."""

from __future__ import annotations

import asyncio
import gzip
import json
import ssl
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial

import urllib3

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import HOST
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.servers import Server

from .listening import listening

ROUND_TRIP = 0.05
Notes = Mapping[str, Mapping[str, str]]  # by cluster, the annotations of its AppliedManifestWork


def replayed(server: Server, notes: Notes) -> AbstractContextManager[int]:
    """Start the replay, and yield a port at which each cluster's name is the start of its paths."""
    return listening(partial(_listen, server, notes))


async def _listen(server: Server, notes: Notes) -> int:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(server.directory / "tls.crt", server.directory / "tls.key")
    listener = await asyncio.start_server(_Replay(server, notes).serve, HOST, 0, ssl=tls, backlog=1024)
    return int(listener.sockets[0].getsockname()[1])


class _Replay:
    def __init__(self, server: Server, notes: Notes) -> None:
        self._server, self._notes = server, notes
        self._http = urllib3.PoolManager(ca_certs=str(server.ca_file))
        self._answers: dict[tuple[str, str], tuple[int, bytes]] = {}

    async def serve(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        trips = 3  # TCP's handshake and that of TLS come before the first answer
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                request, *lines = (await source.readuntil(b"\r\n\r\n")).decode().split("\r\n")
                method, target, _ = request.split()
                accept = next(line.removeprefix("Accept: ") for line in lines if line.startswith("Accept: "))
                cluster, _, path = target[1:].partition("/")
                status, body = self._answer(cluster, path, accept) if method == "GET" else (405, b"")
                await asyncio.sleep(trips * ROUND_TRIP)
                encoding = "Content-Encoding: gzip\r\n" * body.startswith(b"\x1f\x8b")
                head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\n{encoding}Content-Length: {len(body)}"
                sink.write(f"{head}\r\n\r\n".encode() + body)
                trips = 1
        sink.close()

    def _answer(self, cluster: str, path: str, accept: str) -> tuple[int, bytes]:
        """Return the recorded answer, with the cluster's own binding and AppliedManifestWork annotations put in."""
        if (path, accept) not in self._answers:
            headers = {"Authorization": f"Bearer {self._server.token}", "Accept": accept, "Accept-Encoding": "gzip"}
            answer = self._http.request("GET", f"{self._server.url}/{path}", headers=headers, decode_content=False)
            self._answers[path, accept] = answer.status, answer.data
        status, body = self._answers[path, accept]
        if "hubspoke-claim" in path:
            return status, body.replace(f'"{self._server.name}"'.encode(), f'"{cluster}"'.encode())
        if "appliedmanifestworks" in path:
            records = json.loads(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body)
            records["items"][0]["metadata"]["annotations"] |= self._notes[cluster]
            return status, json.dumps(records).encode()
        return status, body
