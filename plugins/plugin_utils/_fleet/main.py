"""Provide the entry point of the fleet runner's own Python."""

from __future__ import annotations

import gc
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress

from ...module_utils._watchdog import stopping_when
from .. import _run_store
from .._jobs import rpc

_ALLOCATIONS_PER_COLLECTION = 50_000


def main() -> None:
    """Tune this Python, and serve the run that standard input names."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)  # manifests are many small objects, and hardly any is garbage
    with suppress(OSError, ValueError):  # each cluster that waits keeps a few connections
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    access, descriptor, playbook = pickle.load(sys.stdin.buffer)
    _run_store.attach(_run_store.Access(*access))
    serve(rpc.Server(descriptor), playbook)


def serve(server: rpc.Server, playbook: int) -> None:
    """Load the engine while Ansible's hosts still prepare their jobs, and then serve the one request that comes."""
    with server:
        try:
            from .run import FleetRun
        except ImportError as error:
            _run_store.write("runner-fault", server.address, f"{error}. Install the collection's requirements.txt.")
            return
        while not (task := server.accept()):
            if rpc.has_run_ended(playbook):
                return
    address, request = task.recv()

    def is_abandoned() -> bool:
        if has_ended := task.poll():
            os.killpg(0, signal.SIGTERM)  # so that the pool's processes stop at the same time
        return has_ended

    controller = rpc.proxy(address)
    with stopping_when(is_abandoned):
        if request.is_doctor:
            from .doctor import DoctorRun  # most runs are none

            DoctorRun(request, controller).run()
        else:
            FleetRun(request, controller).run()
    controller.finish(None)
    os._exit(0)
