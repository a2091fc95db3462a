"""Find free loopback ports, and probe servers on them for readiness."""

from __future__ import annotations

import http.client
import secrets
import socket
import ssl
from collections.abc import Collection
from contextlib import closing, suppress

from .._kube.errors import HubspokeError

HOST = "127.0.0.1"
# Below the ephemeral range, so no outgoing connection takes the port of a stopped server.
_PORTS = range(20000, 32000)
_ATTEMPTS = 200


def url(port: int) -> str:
    return f"https://{HOST}:{port}"


def free_port(reserved: Collection[int]) -> int:
    for _attempt in range(_ATTEMPTS):
        port = secrets.choice(_PORTS)
        if port not in reserved:
            with suppress(OSError), socket.socket() as probe:
                probe.bind((HOST, port))
                return port
    raise HubspokeError(f"Found no free port on {HOST} between {_PORTS.start} and {_PORTS.stop}.")


def answers(port: int, path: str, tls: ssl.SSLContext, headers: dict[str, str]) -> bool:
    try:
        with closing(http.client.HTTPSConnection(HOST, port, context=tls, timeout=5)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
