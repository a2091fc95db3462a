"""Provide the git repository of the row `git`, served by `git daemon` on loopback."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import HOST, free_port

from .tools import Job, play_works, require_unchanged, works_of


@dataclass(frozen=True)
class Repository:
    """Deliver a job's works from a repository, by range."""

    url: str
    log: Path  # of every packet that the server gets

    def play(self, job: Job, playbook: str, *, is_locked: bool = False) -> str:
        works = [
            {**work, "src": {"git": self.url, "semver": "1.x", "path": Path(work["src"]).name}}
            for work in works_of(job)
        ]
        variables = {"hubspoke_lock": str(self.log.with_suffix(".lock"))} if is_locked else {}
        return play_works(job, works, playbook, variables=variables)

    def deploy_unchanged(self, job: Job) -> None:
        require_unchanged(self.play(job, "deploy"))

    def deploy_locked(self, job: Job) -> None:
        require_unchanged(self.play(job, "deploy", is_locked=True))

    def take_counts(self) -> tuple[int, int]:
        """Return the numbers of requests for refs and of fetches since the last call."""
        packets = self.log.read_text(errors="replace")
        self.log.write_text("")
        return packets.count("command=ls-refs"), packets.count("command=fetch")


@contextmanager
def serving(job: Job) -> Iterator[Repository]:
    """Commit a job's files, and serve them."""
    arena, port = job.arena, free_port(())
    directory = arena.home / f"{arena.unique('repository')}.git"
    git = ["git", f"--git-dir={directory}", f"--work-tree={arena.home}"]
    git += ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for step in (["init"], ["add", *map(str, job.files)], ["commit", "--message=Add works"], ["tag", "v1.0.0"]):
        arena.run([*git, *step])
    log = directory.with_suffix(".log")
    command = ["git", "daemon", f"--listen={HOST}", f"--port={port}", "--export-all", str(directory)]
    environment = {"PATH": os.environ["PATH"], "GIT_TRACE_PACKET": str(log)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _listens(port):
                time.sleep(0.05)
            yield Repository(f"git://{HOST}:{port}{directory}", log)
        finally:
            server.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
