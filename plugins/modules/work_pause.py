#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pause or resume a cluster, or some of its works."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_pause
short_description: Pause or resume a cluster, or some of its works
version_added: 0.2.0
author: The hubspoke.k8s maintainers
description:
  - Nothing is published, applied, pruned or rolled back for what is paused, by any run. Its drift is still reported.
  - The pause is stored on the hub, and the spoke need not answer. Resuming changes no workload.
  - On an agent cluster only publishing stops.
options:
  cluster:
    description: The spoke's name. If unset, the host's name in the inventory.
    type: str
  state:
    description: V(absent) resumes. Without O(only), that ends all pauses that the project has set on the cluster.
    type: str
    choices: [present, absent]
    default: present
  project:
    description: The project that sets the pause. No other can end it.
    type: str
    version_added: 0.3.0
    default: default
  store_namespace:
    description:
      - The project's store. A project that has its own, here or on the hub's record, pauses only its own works.
    type: str
    version_added: 0.3.0
  reason:
    description: Why, in up to 500 characters. A pause needs one.
    type: str
  duration:
    description: Seconds, or text such as V(90s), V(10m) or V(2h), from now. Until it is resumed if unset.
    type: raw
  by:
    description: Who pauses or resumes. If unset, the user who launched the job in AWX, or else the local one.
    type: str
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.only
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
seealso:
  - module: hubspoke.k8s.work_status
"""

EXAMPLES = r"""
- name: Protect a hotfix of the shop for two hours
  hubspoke.k8s.work_pause:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    only: [shop]
    reason: Checkout is down, see the incident's page
    duration: 2h

- name: Resume this host's cluster
  hubspoke.k8s.work_pause:
    hub: "{{ hubspoke_hub }}"
    state: absent
"""

RETURN = r"""
resumed:
  description: The works whose pause has ended. V(*) is the whole cluster.
  returned: after resuming
  type: list
  elements: str
# Generated from tools/returns.yml: pauses failures reachable
pauses:
  description: The pauses that bear on the task.
  returned: when something is paused
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    work: {description: The work. V(*) is the whole cluster., type: str, sample: shop}
    by: {description: Who paused it., type: str}
    reason: {description: Why., type: str}
    since: {description: When., type: str, sample: "2026-03-01T09:30:00Z"}
    until: {description: When it ends. Empty if only resuming ends it., type: str}
    project: {description: The project that has set it and can end it., type: str, version_added: 0.3.0}
    own_works_only: {description: It bears on no other project., type: bool, version_added: 0.3.0}
failures:
  description: Each thing that went wrong. C(msg) is made of their texts.
  returned: when the task failed after its options were accepted
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    work: {description: The work concerned. Empty for the cluster itself., type: str, sample: shop}
    object: {description: The object concerned. Empty if there is none., type: str, sample: ConfigMap shop/a}
    text: {description: The cause., type: str}
reachable:
  description: Always V(false). It tells an outage from other failures.
  returned: when a server did not answer
  type: bool
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._commands.pause import manage_pause
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.PROJECT,
    **_options.STORE,
    **_options.ONLY,
    **_options.STATE,
    "cluster": _options.SPOKE["cluster"],
    "reason": {"type": "str"},
    "duration": {"type": "raw"},
    "by": {"type": "str"},
}


def run(call: Call, report: Report) -> None:
    manage_pause(call, report)


def main() -> None:
    # Ansible sends along only what is imported, and the controller may make any of these queries.
    from ..module_utils._ansible import run_as_module
    from ..module_utils._commands import queries  # noqa: F401

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
