"""Poll URLs and repositories for changed content."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import Any

DOCUMENTATION = r"""
short_description: Poll URLs and repositories for changed content
version_added: 0.1.0
description:
  - Each event names the clusters concerned in C(meta.hosts), which limits the playbook that a rule runs.
options:
  urls:
    description:
      - What to poll, each with O(urls[].url), O(urls[].git) or O(urls[].oci).
      - A repository is only asked which commit or digest the ref or range stands for.
      - A request that fails is logged, and makes no event.
    type: list
    elements: dict
    required: true
    suboptions:
      url:
        description: The URL.
        type: str
      git:
        description: The URL of a git repository.
        type: raw
        version_added: 0.3.0
      oci:
        description: The URL of a repository in a registry, starting with C(oci://).
        type: raw
        version_added: 0.3.0
      ref:
        description: The repository's branch or tag.
        type: raw
        version_added: 0.3.0
      semver:
        description: A range of versions, of which the highest tag counts.
        type: raw
        version_added: 0.3.0
      path:
        description: It has no effect, and lets a work's location be copied. A new commit is a change to every path.
        type: raw
        version_added: 0.3.0
      timeout:
        description: Seconds to wait for a repository.
        type: float
        default: 120
        version_added: 0.3.0
      token:
        description: A bearer token.
        type: str
      headers:
        description: Further request headers. Like the token, they do not follow a redirect to another origin.
        type: dict
        version_added: 0.2.0
      ca_cert:
        description: Path of the certificate authority's file. The system's authorities if unset.
        type: path
      allow_http_token:
        description: Let credentials go over plain HTTP to a host other than loopback.
        type: bool
      clusters:
        description: Host patterns for the clusters that use this URL. The group C(spokes) if unset.
        type: list
        elements: str
  repositories:
    description:
      - How to reach the repositories, as in O(hubspoke.k8s.work_deploy#module:repositories).
      - C(checkout) has no effect here, and signatures are checked by the deploy that follows.
    type: list
    elements: dict
    version_added: 0.3.0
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

EXAMPLES = r"""
- name: Deploy when a download changes
  hosts: spokes
  sources:
    - hubspoke.k8s.urls:
        urls:
          - url: https://files.example.com/shop.yaml
            clusters: prod
          - git: https://git.example.com/search.git
            semver: ^1.2
        repositories:
          - url: https://git.example.com
            username: deployer
            password: "{{ git_token }}"
        interval: 30
  rules:
    - name: Deploy to the clusters concerned
      condition: event.hubspoke.reason is defined
      action:
        run_playbook:
          name: hubspoke.k8s.deploy
"""

RETURN = r"""
hubspoke:
  description: About the event.
  returned: always
  type: dict
  contains:
    reason: {description: V(resync) is the timer and V(urls) a change., type: str, choices: [urls, resync]}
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
    from ansible_collections.hubspoke.k8s.plugins.plugin_utils._events.urls import run

    await run(queue, args)
