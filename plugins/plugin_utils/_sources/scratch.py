"""Provide temporary files and directories for a program, which not even a killed run leaves behind."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from .. import _run_store

_IN_MEMORY = "/dev/shm"


@contextmanager
def scratch_file() -> Iterator[tuple[IO[bytes], str]]:
    """Yield an anonymous file, with the path by which a program that inherits it can open it."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("hubspoke"), "w+b") as in_memory:
            yield in_memory, f"/proc/self/fd/{in_memory.fileno()}"
    else:
        with tempfile.TemporaryFile() as file:
            yield file, f"/dev/fd/{file.fileno()}"


@contextmanager
def scratch_directory() -> Iterator[tuple[str, int]]:
    """Yield a temporary directory and a descriptor. A separate process removes it once nobody holds the descriptor."""
    parent = _IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else _run_store.directory()
    path = tempfile.mkdtemp(prefix="hubspoke-", dir=parent)
    command = ["/bin/sh", "-c", 'trap "" TERM; read -r _; command -p rm -rf -- "$0"', path]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as sweeper:
        descriptor = cast("IO[bytes]", sweeper.stdin).fileno()
        try:
            yield path, descriptor
        finally:
            os.write(descriptor, b"\n")
