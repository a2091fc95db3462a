"""Fresh servers and an empty home directory for one sample, so no tool profits from an earlier one."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.sandbox import Sandbox, Settings


@dataclass(frozen=True)
class Arena:
    sandbox: Sandbox
    home: Path
    forks: int

    @property
    def manifests(self) -> Path:
        return self.home / "manifests.yaml"

    def run(self, command: Sequence[str | Path], **environment: str) -> str:
        """The command's output. A failure ends the benchmark."""
        environment |= {"HOME": str(self.home), "PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
        done = subprocess.run(
            command, cwd=self.home, env=environment, input="", capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
        return done.stdout

    def kubectl_everywhere(self, *arguments: str | Path) -> list[str]:
        kubectl, (_hub, *spokes) = self.sandbox.bin / "kubectl", self.sandbox.servers()
        commands = [[kubectl, "--kubeconfig", self.sandbox.kubeconfig(spoke), *arguments] for spoke in spokes]
        with ThreadPoolExecutor(self.forks) as pool:
            return list(pool.map(self.run, commands))

    def count_delivered(self) -> int:
        """Objects on each spoke. kubectl fails, and with it the benchmark, if one is missing."""
        listings = self.kubectl_everywhere("get", "--filename", self.manifests, "--output=name")
        return min(len(listing.splitlines()) for listing in listings)


@contextmanager
def fresh_arena(manifests: str, spokes: int, forks: int) -> Iterator[Arena]:
    with tempfile.TemporaryDirectory(prefix="hubspoke-bench-") as home:
        arena = Arena(Sandbox(Path(home) / "sandbox"), Path(home), forks)
        arena.manifests.write_text(manifests, encoding="utf-8")
        try:
            arena.sandbox.start(Settings(spokes=spokes, controllers=False))
            yield arena
        finally:
            arena.sandbox.remove()
