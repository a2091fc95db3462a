"""Run a command, and print the peak memory of it and all its descendants together. Linux only."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def _descendants(pid: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members[1:]


def _kilobytes(pid: int) -> int:
    """Return a process's proportional set size, in which a page that forked processes share counts once."""
    with suppress(OSError):
        return sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())))
    return 0


if __name__ == "__main__":
    # The fleet runner outlives the worker that starts it, and must still be counted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with subprocess.Popen(sys.argv[1:]) as command:
        peak = 0
        while command.poll() is None:
            peak = max(peak, sum(map(_kilobytes, _descendants(os.getpid()))))
            time.sleep(0.1)
    print(peak)
    sys.exit(command.returncode)
