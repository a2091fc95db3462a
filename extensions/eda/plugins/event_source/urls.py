"""Poll URLs for changed content."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import Any

DOCUMENTATION = r"""
short_description: Poll URLs for changed content
description:
  - Each event names the clusters concerned in C(meta.hosts), which limits the playbook that a rule runs.
options:
  urls:
    description:
      - Each has C(url), and optionally C(token), C(ca_cert), C(allow_http_token) and C(clusters).
      - C(clusters) is a host pattern or a list of them, by default C(spokes).
    type: list
    elements: dict
    required: true
  interval:
    description: Seconds between requests for each URL.
    type: float
    default: 60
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
    from ansible_collections.hubspoke.k8s.plugins.plugin_utils._events.urls import run

    await run(queue, args)
