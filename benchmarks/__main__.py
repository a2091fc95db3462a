"""Time hubspoke.k8s beside kubernetes.core, kubectl and helm, and rewrite the table in docs/performance.md."""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import HubspokeError
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries

from . import charts, workload
from .arena import open_arena
from .report import HEADER, Report
from .rows import ROWS, Bench
from .tools import CACHE, install_kubernetes_core, install_release

_LAST_RELEASE = "d047836"


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--small", type=Path, help="namespaced objects, with a Deployment (default: generated)")
    parser.add_argument("--large", type=Path, help="any objects, CRDs included (default: generated)")
    parser.add_argument("--charts", type=Path, help="a directory of five charts or archives (default: generated)")
    parser.add_argument("--helm", help="the program, for all tools (default: the sandbox's)")
    parser.add_argument("--only", action="append", choices=ROWS, help="only these rows; may be repeated")
    parser.add_argument("--forks", type=_positive, default=50, help="spokes served at once (default: 50)")
    parser.add_argument("--release", default=_LAST_RELEASE, help="the commit to compare with (default: %(default)s)")
    parser.add_argument("--repeat", type=_positive, default=3, help="samples per figure (default: 3)")
    parser.add_argument("--spokes", type=_positive, help="a trial on at most this many; the docs are left alone")
    return parser.parse_args()


def _method(options: argparse.Namespace, bench: Bench) -> str:
    kubectl = binaries.provide(binaries.DEFAULT_VERSION, ["kubectl"])["kubectl"]
    release = json.loads(subprocess.check_output([kubectl, "version", "--client", "--output=json"]))["clientVersion"]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    small, large = (path.resolve().stem if path else "generated" for path in (options.small, options.large))
    named = f" The charts are {', '.join(path.name for path in bench.charts)}." if options.charts else ""
    return (
        f"median of {options.repeat}, {options.forks} spokes at once; "
        f"{len(os.sched_getaffinity(0))} {platform.machine()} cores "
        f"and {memory:.0f} GiB, shared with the servers.\nKubernetes {release['major']}.{release['minor']}, "
        f"Python {platform.python_version()}, ansible-core {version('ansible-core')}, "
        f"kubernetes.core {install_kubernetes_core()}, and our release {options.release}.\n"
        f"Small is {small} ({len(bench.small)} objects); large is {large} ({len(bench.large)} objects).{named}"
    )


def main() -> None:
    options = _parse()
    small = workload.read(options.small) if options.small else workload.small()
    large = workload.read(options.large) if options.large else workload.large()
    if not any(map(workload.containers, small)):
        sys.exit(f"{options.small} has no Deployment, so there is no image to change.")
    for one in small:
        one["metadata"].pop("namespace", None)
    helm = shutil.which(options.helm or binaries.provide(binaries.DEFAULT_VERSION, ["helm"])["helm"])
    if not helm:
        sys.exit(f"{options.helm} is not a program.")
    report = Report(CACHE.parent / "docs" / "performance.md", CACHE / "bench.json", ROWS)
    with open_arena(options.forks) as arena:
        install_release(arena, options.release)
        paths = charts.read(options.charts) if options.charts else charts.generate(arena.home / "charts")
        bench = Bench(arena, small, large, options.repeat, options.spokes or sys.maxsize, paths, Path(helm).absolute())
        method = _method(options, bench)
        print(method, HEADER, sep="\n\n", flush=True)
        for name in (name for name in ROWS if name in (options.only or ROWS)):
            started, rows = time.monotonic(), []
            arena.forget_works()
            for row in ROWS[name](bench):
                print(row, flush=True)
                rows.append(row)
            print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
            if not options.spokes:
                report.record(name, rows, method)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    try:
        main()
    except (HubspokeError, OSError) as error:
        sys.exit(str(error))
