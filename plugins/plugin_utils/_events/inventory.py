"""List the names of the inventory's spokes."""

from __future__ import annotations

import subprocess

from ...module_utils._kube.errors import InputError
from .batches import SPOKES

_TIMEOUT = 120


def spoke_names(inventory: str | None) -> set[str]:
    command = ["ansible", SPOKES, "--list-hosts", *([f"--inventory={inventory}"] if inventory else [])]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_TIMEOUT, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"Cannot list the inventory's spokes: {error} Run that command to see why.") from None
    # The names are indented under a heading, "  hosts (N):".
    names = {line.strip() for line in done.stdout.splitlines() if line.startswith("    ")}
    if not names:
        raise InputError(
            f"The event source finds no hosts in the group {SPOKES}. It cannot see ansible-rulebook's --inventory: "
            "set ANSIBLE_INVENTORY instead, or the source's inventory."
        )
    return names
