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
    def __init__(self, descriptor: int | None = None) -> None:
        """Listen at a new address, or on a socket that the parent process has passed down."""
        self._socket = socket.socket(socket.AF_UNIX, fileno=descriptor)
        if descriptor is None:
            name = f"hubspoke-{os.urandom(8).hex()}"
            # Linux can name a socket without a file, whose path would be limited to about 100 bytes.
            self._socket.bind(f"\0{name}" if sys.platform == "linux" else str(_run_store.directory() / name[-8:]))
            self._socket.listen(socket.SOMAXCONN)
        self.address, self.descriptor = os.fsdecode(self._socket.getsockname()), self._socket.fileno()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def accept(self) -> Connection | None:
        """Return the next caller, or None after a moment if there is none."""
        if select.select([self._socket], [], [], _WAIT_SECONDS)[0]:
            with suppress(ConnectionError, EOFError, AuthenticationError):  # it has died, or is a stranger
                return _authenticated(self._socket.accept()[0], deliver_challenge, answer_challenge)
        return None

    def answer(self, target: object) -> None:
        """Make the next caller's call on `target`, if there is one."""
        if caller := self.accept():
            with caller, suppress(ConnectionError, EOFError):
                name, args, options = caller.recv()
                try:
                    caller.send((getattr(target, name)(*args, **options), None))
                except HubspokeError as error:
                    caller.send((None, error))


def connect(address: str) -> Connection:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        return _authenticated(client, answer_challenge, deliver_challenge)


class Proxy:
    """Forward method calls to the object behind a server. Any thread may use it."""

    def __init__(self, address: str) -> None:
        self._address = address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, name)

    def _call(self, name: str, *args: object, **options: object) -> Any:
        try:
            with connect(self._address) as server:
                server.send((name, args, options))
                value, error = server.recv()
        except (OSError, EOFError):
            raise HubspokeError("A process of this run has died. Run again.") from None
        if error:
            raise error
        return value


def proxy(address: str) -> Any:
    return Proxy(address)


def _authenticated(peer: socket.socket, *steps: Callable[[Connection, bytes], None]) -> Connection:
    connection = Connection(peer.detach())
    for step in steps:
        step(connection, _run_store.key(b"calls"))
    return connection


def has_run_ended(playbook: int) -> bool:
    """Tell whether ansible-playbook, which has this process id, has ended or died."""
    try:
        os.kill(playbook, 0)
    except OSError:
        return True
    return not os.path.exists(_run_store.access().directory)  # Ansible removes it as the run ends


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
