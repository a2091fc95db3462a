"""Run the one set of servers that all tools and rows share, and provide the ways to reach it."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.access import HUB
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.sandbox import Sandbox, Settings
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.servers import Server, kubeconfig

from .api import Api
from .relay import relayed


@dataclass(frozen=True)
class Fleet:
    """A fleet is the hub and some spokes, reached directly or through a relay."""

    inventory: Path
    kubeconfigs: dict[str, Path]  # of the spokes


class Arena:
    """Manage the benchmark's sandbox, and run commands against it."""

    def __init__(self, home: Path, forks: int) -> None:
        self.home, self.forks = home, forks
        self.sandbox = Sandbox(home / "sandbox")
        self.apis: dict[str, Api] = {}
        self._numbers = itertools.count(1)

    def unique(self, prefix: str) -> str:
        return f"{prefix}-{next(self._numbers)}"

    def fleet(self, spokes: int) -> Fleet:
        servers = self._servers(spokes)
        return self._fleet(servers, {server.name: server.port for server in servers})

    @contextmanager
    def relayed_fleet(self, spokes: int, *, delay: float = 0, log: Path | None = None) -> Iterator[Fleet]:
        servers = self._servers(spokes)
        with relayed(servers, delay=delay, log=log) as ports:
            yield self._fleet(servers, ports)

    def new_namespace(self, fleet: Fleet) -> str:
        name = self.unique("bench")
        for spoke in fleet.kubeconfigs:
            self.apis[spoke].request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def forget_works(self) -> None:
        """Drop the works of earlier samples, because a deploy syncs every work of a cluster."""
        for api in self.apis.values():
            api.forget_works()

    def stop_all_but(self, spokes: int) -> None:
        """Stop all but the hub and this many spokes, because even idle servers take processor time."""
        for server in list(self.sandbox.servers().values())[spokes + 1 :]:
            server.api.stop()

    def run(self, command: Sequence[object], status: int = 0, **environment: str) -> str:
        """Run a command and return its output. An exit status other than `status` ends the benchmark."""
        environment = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"} | environment
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.home,
            env=environment,
            input="",
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != status:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
        return done.stdout

    def _servers(self, spokes: int) -> list[Server]:
        """Return the hub and this many spokes, starting missing ones a few at a time to meet the sandbox's deadline."""
        while len(self.apis) <= spokes:
            self.sandbox.start(Settings(spokes=min(spokes, len(self.apis) + 10), controllers=False))
            self.apis = {name: Api(server) for name, server in self.sandbox.servers().items()}
        return list(self.sandbox.servers().values())[: spokes + 1]

    def _fleet(self, servers: list[Server], ports: dict[str, int]) -> Fleet:
        directory = self.home / self.unique("fleet")
        directory.mkdir()
        files = {server.name: directory / f"{server.name}.kubeconfig" for server in servers}
        for server in servers:
            routed = Server(server.directory, ports[server.name])
            files[server.name].write_text(json.dumps(kubeconfig({routed: server.token})))
        hub = {"hubspoke_hub": {"kubeconfig": str(files.pop(HUB))}}
        hosts = {name: {"hubspoke_spoke": {"kubeconfig": str(file)}} for name, file in files.items()}
        (directory / "inventory.json").write_text(json.dumps({"all": {"vars": hub}, "spokes": {"hosts": hosts}}))
        return Fleet(directory / "inventory.json", files)


@contextmanager
def open_arena(forks: int) -> Iterator[Arena]:
    with tempfile.TemporaryDirectory(prefix="hubspoke-bench-") as home:
        arena = Arena(Path(home), forks)
        try:
            yield arena
        finally:
            arena.sandbox.remove()
