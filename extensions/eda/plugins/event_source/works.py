"""Watch the hub for works that are created, changed or deleted."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import Any

DOCUMENTATION = r"""
short_description: Watch the hub for works that are created, changed or deleted
version_added: 0.1.0
description:
  - Each event names the clusters concerned in C(meta.hosts), which limits the playbook that a rule runs.
options:
  hub:
    description: The connection to the hub, with the keys of O(hubspoke.k8s.hub#module:hub) but C(from_inventory).
    type: dict
  clusters_from:
    description:
      - What tells a cluster's namespace from others, whose works are ignored.
      - V(hub) takes the hub's ManagedClusters, which it must be allowed to list. Use it on an Event-Driven Ansible
        server, where a rulebook has no inventory.
    type: str
    version_added: 0.2.0
    choices: [inventory, hub]
    default: inventory
  inventory:
    description:
      - The inventory whose spokes are served. The default is Ansible's, as set by E(ANSIBLE_INVENTORY).
      - A source cannot see the C(--inventory) of ansible-rulebook.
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

EXAMPLES = r"""
- name: Serve the hub's works as they change
  hosts: spokes
  sources:
    - hubspoke.k8s.works:
        hub:
          kubeconfig: /srv/fleet/hub.kubeconfig
        inventory: /srv/fleet/inventory
  rules:
    - name: Reconcile the clusters concerned
      condition: event.hubspoke.reason is defined
      action:
        run_playbook:
          name: hubspoke.k8s.reconcile
"""

RETURN = r"""
hubspoke:
  description: About the event.
  returned: always
  type: dict
  contains:
    reason: {description: V(resync) is the timer and V(works) a change., type: str, choices: [works, resync]}
meta:
  description: For ansible-rulebook.
  returned: always
  type: dict
  contains:
    hosts: {description: The names or patterns of the clusters concerned., type: list, elements: str}
"""


async def main(queue: asyncio.Queue[Any], args: dict[str, Any]) -> None:
    # ansible-rulebook runs this file as a script, without Ansible's collection loader.
    sys.path.insert(0, str(Path(__file__).absolute().parents[7]))
    from ansible_collections.hubspoke.k8s.plugins.plugin_utils._events.works import run

    await run(queue, args)
