"""Send a call through a host's relay, where it runs as an ordinary module."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, get_type_hints

from ...module_utils._call import Call, Query, RemoteRequest
from ...module_utils._codec import decode, encode
from ...module_utils._kube.resources import Object
from ...module_utils._options import Spec
from . import rpc
from .model import ModuleRunner, Relay

_PROGRESS_SECONDS = 10


class Remote:
    """Encode calls for a module behind a relay, and decode its answers."""

    connections: AbstractContextManager[object] = nullcontext()  # the fleet runner limits how many are in use

    def __init__(self, relay: Relay, module: str, spec: Spec) -> None:
        self._relay, self._module = relay, module
        self._runner: ModuleRunner = rpc.proxy(relay.address)
        # Only options of these types can hold a credential or a manifest.
        private = {name for name, one in spec.items() if {one["type"], one.get("elements")} & {"dict", "raw"}}
        self._public = spec.keys() - private

    def send(self, call: Call, query: Query[Any] | None) -> tuple[Object, tuple[Any, ...]]:
        """Run the query, or else the module's own job. Return the module's result and the query's answer, if any."""
        relay, is_async = self._relay, self._relay.is_async and not query
        public = {name: one for name, one in call.params.items() if name in self._public and one is not None}
        request = RemoteRequest(
            private_options={name: one for name, one in call.params.items() if name not in public},
            prepared=call.prepared,
            diff=call.diff,
            query_kind=type(query).__name__ if query else "",
            query=encode(query) if query else "",
            is_async=is_async,
            directory=os.getcwd() if relay.is_local else "",
            environment=relay.environment,
        )
        options = {**public, "request": encode(request)}
        with self.connections, self._showing_progress(call.progress):
            result = self._runner.run_module(self._module, options, is_async=is_async, is_confidential=bool(query))
        if not query or "answer" not in result:
            return result, ()
        return result, (decode(get_type_hints(query.run)["return"], result.pop("answer")),)

    @contextmanager
    def _showing_progress(self, progress: Callable[[str], None]) -> Iterator[None]:
        """Say that the module still runs. It can say nothing itself before it ends."""
        started, has_ended = time.monotonic(), threading.Event()

        def tick() -> None:
            while not has_ended.wait(_PROGRESS_SECONDS):
                progress(f"still running on {self._relay.machine}, {time.monotonic() - started:.0f} s")

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()
