"""Time each tool on fresh sandbox servers, and print the medians as a Markdown table."""

from __future__ import annotations

import argparse
import os
import statistics
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import HubspokeError
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries

from .arena import fresh_arena
from .scenarios import SCENARIOS
from .tools import TOOLS
from .workload import bundle


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("manifests", nargs="*", type=Path, help="files or directories (default: 35 generated objects)")
    parser.add_argument("--spokes", type=_positive, default=10, help="API servers to deliver to (default: 10)")
    parser.add_argument("--forks", type=_positive, default=10, help="spokes served at once (default: 10)")
    parser.add_argument("--repeat", type=_positive, default=3, help="samples per figure (default: 3)")
    parser.add_argument("--tool", action="append", choices=TOOLS, help="only this one; may be repeated")
    return parser.parse_args()


def main() -> None:
    options = _parse()
    manifests = bundle(options.manifests)
    tools = [TOOLS[name] for name in options.tool or TOOLS]
    binaries.provide(binaries.DEFAULT_VERSION, ["kubectl"])
    for tool in tools:
        if tool.install:
            tool.install()

    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    # Tools take turns, so a slow minute on the machine is not charged to one of them.
    for tool in tools * options.repeat:
        with fresh_arena(manifests, options.spokes, options.forks) as arena:
            for scenario in SCENARIOS:
                seconds = scenario.seconds(tool, arena)
                samples[tool.title, scenario.title].append(seconds)
                print(f"{tool.title}: {scenario.title}: {seconds:.2f} s", file=sys.stderr)
            objects = arena.count_delivered()

    print(
        f"\n{objects} objects on each of {options.spokes} spokes, {options.forks} forks, median of {options.repeat}; "
        f"{len(os.sched_getaffinity(0))} cores, ansible-core {version('ansible-core')}\n"
    )
    print("| |", " | ".join(scenario.title for scenario in SCENARIOS), "|")
    print("|---" * (len(SCENARIOS) + 1) + "|")
    for tool in tools:
        medians = (f"{statistics.median(samples[tool.title, scenario.title]):.1f} s" for scenario in SCENARIOS)
        print("|", " | ".join((tool.title, *medians)), "|")


if __name__ == "__main__":
    try:
        main()
    except (HubspokeError, OSError) as error:
        sys.exit(str(error))
