"""Manage background processes that outlive the run which started them."""

from __future__ import annotations

import json
import os
import platform
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._kube.errors import HubspokeError
from .files import write_private

_START_SECONDS = 300
_STOP_SECONDS = 30
_LOG_LINES = 5
# Nothing is inherited: ETCD_* and proxy variables would reconfigure the servers.
_ENVIRONMENT = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() == "aarch64" else {}


@dataclass(frozen=True)
class Process:
    """Start, find and stop one program, which is remembered in `DIRECTORY/PROGRAM.process`."""

    directory: Path
    program: str
    socket: str = ""  # that it listens on; a killed one leaves the file, and then could not start again

    @property
    def label(self) -> str:
        return f"{self.directory.name}/{self.program}"

    @property
    def log(self) -> Path:
        return self.directory / f"{self.program}.log"

    @property
    def _record(self) -> Path:
        return self.directory / f"{self.program}.process"

    @property
    def pid(self) -> int | None:
        """Return the pid if the very process that we started still runs, and otherwise None, since pids are reused."""
        if not self._record.exists():
            return None
        record = json.loads(self._record.read_bytes())
        return int(record["pid"]) if record["birth"] and _birth(record["pid"]) == record["birth"] else None

    def runs(self, command: list[str]) -> bool:
        return self.pid is not None and json.loads(self._record.read_bytes())["command"] == command

    def start(self, command: list[str], environment: Mapping[str, str] | None = None) -> None:
        """Start the program with exactly this command, unless it runs with that already."""
        if self.runs(command):
            return
        self.stop()
        if self.socket:
            (self.directory / self.socket).unlink(missing_ok=True)
        with self.log.open("wb") as log:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env={**_ENVIRONMENT, **(environment or {})},
                start_new_session=True,
            )
        write_private(self._record, json.dumps({"pid": child.pid, "birth": _birth(child.pid), "command": command}))
        threading.Thread(target=child.wait, daemon=True).start()  # a long-lived caller collects no zombies

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.pid is not None:
            if ready():
                return
            if time.monotonic() > deadline:
                raise self._failure(f"is not ready after {_START_SECONDS} s")
            time.sleep(0.1)
        raise self._failure("exited")

    def stop(self) -> None:
        # An API server drains watches for up to a minute on SIGTERM, and has no state of its own to save.
        if (pid := self.pid) is None:
            return
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        deadline = time.monotonic() + _STOP_SECONDS
        while self.pid is not None:
            if time.monotonic() > deadline:
                raise self._failure(f"(pid {pid}) still runs {_STOP_SECONDS} s after it was killed")
            time.sleep(0.01)

    def _failure(self, what: str) -> HubspokeError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-_LOG_LINES:])
        return HubspokeError(f"The sandbox's {self.label} {what}. The end of {self.log}:\n{tail}")


def _birth(pid: int) -> str | None:
    """Return a process's boot and start time, which no later one with its pid shares, or None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, threads, started = fields[0], int(fields[17]), fields[19]
    if state in "ZX" and threads <= 1:  # the port stays bound until the last thread is gone
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"
