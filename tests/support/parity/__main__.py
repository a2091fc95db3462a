"""Install, upgrade and remove each chart with Helm and with our playbooks, and print what differs."""

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import HubspokeError
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from support.parity import charts
from support.parity.contenders import Helm, Playbooks
from support.parity.servers import new_fleet
from support.parity.steps import run_steps


def _parse():
    parser = argparse.ArgumentParser(prog="make helm-parity CHARTS=DIR PARITY=...", description=__doc__)
    parser.add_argument("charts", help="holds charts, or NAME/1, NAME/2, ... beside an optional NAME/values.yaml")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="only these; may be repeated")
    parser.add_argument("--helm", help="the program, for both sides (default: the sandbox's)")
    parser.add_argument("--self-check", action="store_true", help="Helm takes our place, so nothing should differ")
    return parser.parse_args()


def _choose(options):
    found = charts.find(Path(options.charts)) if options.charts else {}
    if not found:
        sys.exit(f"There are no charts in {options.charts!r}. Name a directory of them: make helm-parity CHARTS=DIR")
    if unknown := sorted(set(options.only) - found.keys()):
        sys.exit(f"{options.charts} has no {', '.join(unknown)}. It has: {', '.join(found)}.")
    return {name: found[name] for name in options.only or found}


def _steps(versions, program, self_check):
    """Run one chart's steps on new servers, so that nothing is left for the next chart."""
    with (
        tempfile.TemporaryDirectory(prefix="hubspoke-parity-") as scratch,
        new_fleet(Path(scratch, "sandbox")) as fleet,
        redirect_stdout(io.StringIO()),  # the playbooks' output
    ):
        link = Path(scratch, "helm")
        link.symlink_to(program)
        helm, ours, control = (Helm(link, one, Path(scratch, one.name)) for one in (*fleet.spokes, fleet.hub))
        if not self_check:
            ours = Playbooks(link, ours.cluster, fleet)
        return list(run_steps(versions, helm, ours, control, fleet.hub))


def _print(name, steps, seconds):
    objects, hooks = max(len(one.helm.objects) for one in steps), sum(len(one.helm.hooks) for one in steps)
    summary = ", ".join(f"{one.name} {'DIFFERS' if one.faults else 'ok'}" for one in steps)
    print(f"{name:<24} {objects:>4} objects {hooks:>3} hooks {seconds:>4.0f} s  {summary}")
    for step in steps:
        for fault in step.faults:
            print(f"    {step.name}: {fault}")
        if kinds := Counter(one.text.split()[0] for one in step.differences if one.intended):
            why = "left by us, or left newer" if step.name == "removal" else "upgraded from crds/"
            print(f"    {step.name}, as intended: {', '.join(f'{n} {kind}' for kind, n in kinds.items())} {why}")
    sys.stdout.flush()


def main():
    options = _parse()
    chosen = _choose(options)
    program = shutil.which(options.helm or binaries.provide(binaries.DEFAULT_VERSION, ["helm"])["helm"])
    if not program:
        sys.exit(f"{options.helm} is not a program.")
    release = subprocess.check_output([program, "version", "--short"], text=True).strip()
    print(f"Helm {release} beside {'itself' if options.self_check else 'our playbooks'}", flush=True)
    same = 0
    for name, versions in chosen.items():
        started = time.monotonic()
        steps = _steps(versions, Path(program).absolute(), options.self_check)
        _print(name, steps, time.monotonic() - started)
        same += not any(step.faults for step in steps)
    print(f"{same} of {len(chosen)} charts end up the same.")
    sys.exit(same < len(chosen))


if __name__ == "__main__":
    try:
        main()
    except (HubspokeError, OSError) as error:
        sys.exit(str(error))
