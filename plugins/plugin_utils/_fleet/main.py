"""Provide the entry point of the fleet runner's own Python."""

from __future__ import annotations

import gc
import os
import pickle
import resource
import sys
from contextlib import suppress

_ALLOCATIONS_PER_COLLECTION = 50_000


def main() -> None:
    """Read a request from standard input, and carry it out."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)  # manifests are many small objects, and hardly any is garbage
    with suppress(OSError, ValueError):  # each cluster that waits keeps a few connections
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    from .. import _run_store
    from .._jobs import rpc
    from .run import FleetRun

    access, address, request = pickle.load(sys.stdin.buffer)
    _run_store.attach(access)
    rpc.work_for(address, lambda controller: FleetRun(request, controller).run())
    os._exit(0)
