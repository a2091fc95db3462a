"""Share data between the processes of one ansible-playbook run, such as jobs, results and sources read once.

It lives in Ansible's private temporary directory of the run, which stays behind if the run is killed. So all of it is
encrypted, with a key that is only in the memory of the run's processes.
"""

from __future__ import annotations

import fcntl
import hmac
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..module_utils._kube.errors import InputError

_NONCE_BYTES = 12
# OpenSSL loads an algorithm on first use. Here that happens once, and not again in each worker that Ansible forks.
AESGCM(hmac.digest(b"", b"", "sha256")).encrypt(bytes(_NONCE_BYTES), b"", None)


class Access(NamedTuple):
    """Carry what a process needs to open the store: its directory and its key."""

    directory: str
    secret: bytes


_attached: list[Access] = []


def attach(access: Access) -> None:
    """Make this process a part of a run."""
    _attached[:] = [access]


def access() -> Access:
    return _attached[0]


def key(purpose: bytes) -> bytes:
    return hmac.digest(access().secret, purpose, "sha256")


def directory() -> Path:
    path = Path(access().directory)
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def _path(topic: str, name: object) -> Path:
    text = name if isinstance(name, bytes) else json.dumps(name, sort_keys=True).encode()
    digest = hmac.digest(key(b"names"), text, "sha256").hex()
    return directory() / f"{topic}-{digest}"


@contextmanager
def locked(topic: str, name: object) -> Iterator[None]:
    with _path(topic, name).with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def read_bytes(topic: str, name: object) -> bytes | None:
    try:
        stored = _path(topic, name).read_bytes()
    except FileNotFoundError:
        return None
    return AESGCM(key(b"content")).decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None)


def write_bytes(topic: str, name: object, content: bytes) -> None:
    path = _path(topic, name)
    draft = path.with_suffix(".draft")
    nonce = os.urandom(_NONCE_BYTES)
    draft.write_bytes(nonce + AESGCM(key(b"content")).encrypt(nonce, content, None))
    draft.replace(path)


def read(topic: str, name: object) -> Any:
    return json.loads(read_bytes(topic, name) or "null")


def write(topic: str, name: object, value: object) -> None:
    write_bytes(topic, name, json.dumps(value).encode())


def delete(topic: str, name: object) -> None:
    _path(topic, name).unlink(missing_ok=True)


def take(topic: str, name: object) -> Any:
    value = read(topic, name)
    delete(topic, name)
    return value


def is_first(topic: str, name: object) -> bool:
    """Return True to the first caller alone. Unlike `once`, it makes no other caller wait."""
    try:
        _path(topic, name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def once(topic: str, name: object, produce: Callable[[], object]) -> Any:
    """Produce a value once for the run. Every later caller gets the same value, or the same error."""
    with locked(topic, name):
        stored = read(topic, name)
        if stored is None:
            try:
                stored = {"value": produce()}
            except InputError as error:
                stored = {"error": str(error)}
            write(topic, name, stored)
    if "error" in stored:
        raise InputError(stored["error"])
    return stored["value"]
