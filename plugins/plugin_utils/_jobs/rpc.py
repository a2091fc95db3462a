"""Carry method calls between the processes of one run, over a Unix socket that only they can use."""

from __future__ import annotations

import os
import select
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import Any, Self

from ...module_utils._kube.errors import HubspokeError
from ...module_utils._watchdog import stopping_when
from .. import _run_store

_WAIT_SECONDS = 0.1


class Server:
    """Accept authenticated calls, one at a time."""

    def __init__(self) -> None:
        name = f"hubspoke-{os.urandom(8).hex()}"
        # Linux can name a socket without a file, whose path would be limited to about 100 bytes.
        self.address = f"\0{name}" if sys.platform == "linux" else str(_run_store.directory() / name[-8:])
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(self.address)
        self._socket.listen(socket.SOMAXCONN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def answer(self, target: object) -> None:
        """Make the next caller's call on `target`. Return after a moment if there is none."""
        if not select.select([self._socket], [], [], _WAIT_SECONDS)[0]:
            return
        # A caller may have died meanwhile, or be a stranger.
        with (
            suppress(ConnectionError, EOFError, AuthenticationError),
            Connection(self._socket.accept()[0].detach()) as caller,
        ):
            _authenticate(caller, deliver_challenge, answer_challenge)
            name, args, options = caller.recv()
            try:
                caller.send((getattr(target, name)(*args, **options), None))
            except HubspokeError as error:
                caller.send((None, error))


class Proxy:
    """Forward method calls to the object behind a server. Any thread may use it."""

    def __init__(self, address: str) -> None:
        self._address = address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def _call(self, name: str, *args: object, **options: object) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(self._address)
                with Connection(client.detach()) as server:
                    _authenticate(server, answer_challenge, deliver_challenge)
                    server.send((name, args, options))
                    value, error = server.recv()
        except (OSError, EOFError):
            raise HubspokeError("A process of this run has died. Run again.") from None
        if error:
            raise error
        return value


def proxy(address: str) -> Any:
    return Proxy(address)


def _authenticate(connection: Connection, *steps: Callable[[Connection, bytes], None]) -> None:
    for step in steps:
        step(connection, _run_store.key(b"calls"))


def fork(work: Callable[[], object]) -> int:
    """Run `work` in a child process that never returns to the caller's code, and return its id."""
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def work_for(address: str, work: Callable[[Any], object]) -> None:
    """Do work for the parent process, which serves at this address, for as long as that lives."""
    parent, controller = os.getppid(), proxy(address)
    with stopping_when(lambda: os.getppid() != parent):
        outcome = work(controller)
    controller.finish(outcome)
