#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Register a cluster with the hub, or remove it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: managed_cluster
short_description: Register a cluster with the hub, or remove it
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Creates the cluster's namespace and ManagedCluster on the hub, and binds hub and spoke to each other. From then on
    a run that meets another spoke or hub, or this spoke under another name, refuses before it writes.
  - Without O(spoke), only the hub is written to, and the first pass does the binding.
options:
  state:
    description: V(absent) removes the registration, unless the cluster still has works.
    type: str
    choices: [present, absent]
    default: present
  reclaim:
    description: Bind the spoke to this hub and name anew, after one of the two was rebuilt.
    type: bool
    default: false
  forget:
    description:
      - With O(state=absent), for a spoke that is gone for good. Deletes its works of every project and releases their
        finalizers. Refused while the spoke still answers.
    type: bool
    default: false
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.verify_spoke
"""

EXAMPLES = r"""
- name: Register a spoke
  hubspoke.k8s.managed_cluster:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
"""

RETURN = r"""
objects:
  description:
    - One entry per object, with C(api_version), C(kind), C(namespace), C(name), C(work), C(outcome) and C(reason).
    - The outcome is V(created), V(configured), V(unchanged), V(deleted), V(kept) or V(failed).
  returned: always
  type: list
  elements: dict
counts:
  description: How many objects had each outcome.
  returned: always
  type: dict
  sample: {created: 2, unchanged: 33}
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._hub.membership import register, unregister
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.VERIFY_SPOKE,
    **_options.STATE,
    "reclaim": {"type": "bool", "default": False},
    "forget": {"type": "bool", "default": False},
}


def run(call: Call, report: Report) -> None:
    if call["state"] == "present":
        register(call.cluster, report, reach_spoke=call.verifies_spoke, reclaim=call["reclaim"])
    else:
        unregister(call.cluster, report, forget=call["forget"], leaving=call["_leaving"] or ())


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
