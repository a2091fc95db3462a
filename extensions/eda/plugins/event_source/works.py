"""Watch the hub for works that are created, changed or deleted."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import Any

DOCUMENTATION = r"""
short_description: Watch the hub for works that are created, changed or deleted
description:
  - Each event names the clusters concerned in C(meta.hosts), which limits the playbook that a rule runs.
options:
  hub:
    description: The connection to the hub, as in the modules.
    type: dict
  inventory:
    description: The inventory whose spokes are served. The default is Ansible's, as set by E(ANSIBLE_INVENTORY).
    type: path
  settle:
    description: Seconds to collect further changes before an event.
    type: float
    default: 0.5
  resync:
    description: Seconds between events for all clusters. The first comes at the start.
    type: float
    default: 600
"""


async def main(queue: asyncio.Queue[Any], args: dict[str, Any]) -> None:
    # ansible-rulebook runs this file as a script, without Ansible's collection loader.
    sys.path.insert(0, str(Path(__file__).absolute().parents[7]))
    from ansible_collections.hubspoke.k8s.plugins.plugin_utils._events.works import run

    await run(queue, args)
