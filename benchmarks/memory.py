"""Run a command, and print the peak memory of it and all its descendants together. Linux only."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _family(pid: int) -> Iterator[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
        yield member


def _kilobytes(pid: int) -> int:
    """Return a process's proportional set size, in which a page that forked processes share counts once."""
    with suppress(OSError):
        return sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())))
    return 0


if __name__ == "__main__":
    with subprocess.Popen(sys.argv[1:]) as command:
        peak = 0
        while command.poll() is None:
            peak = max(peak, sum(map(_kilobytes, _family(command.pid))))
            time.sleep(0.1)
    print(peak)
    sys.exit(command.returncode)
