#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Register a cluster with the hub, or remove it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: managed_cluster
short_description: Register a cluster with the hub, or remove it
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Creates the cluster's namespace and ManagedCluster on the hub, and binds hub and spoke to each other. From then on
    a run that meets another spoke or hub, or this spoke under another name, refuses before it writes.
  - Without O(spoke) or O(verify_spoke), only the hub is written to, and the first sync does the binding.
  - The hub must be set up, by M(hubspoke.k8s.hub).
options:
  state:
    description: V(absent) removes the registration. A cluster that has works or a klusterlet is kept, with no failure.
    type: str
    choices: [present, absent]
    default: present
  reclaim:
    description:
      - Bind the spoke to this hub and name anew, after one of the two was rebuilt, or the hub was restored from an
        older backup.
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
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
seealso:
  - module: hubspoke.k8s.hub
  - module: hubspoke.k8s.push_registration
"""

EXAMPLES = r"""
- name: Register a spoke
  hubspoke.k8s.managed_cluster:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig

- name: Register a Cluster API cluster, reached through its Secret on the hub
  hubspoke.k8s.managed_cluster:
    hub: "{{ hubspoke_hub }}"
    cluster: edge1
    spoke:
      capi_cluster: fleet/edge1

- name: Drop a cluster that is gone for good, with its works
  hubspoke.k8s.managed_cluster:
    hub: "{{ hubspoke_hub }}"
    spoke: "{{ hubspoke_spoke }}"
    cluster: cluster2
    state: absent
    forget: true
"""

RETURN = r"""
# Generated from tools/returns.yml: objects counts pauses failures reachable
objects:
  description: What happened to each object, or in check mode what would.
  returned: success, and as far as it got after a failure
  type: list
  elements: dict
  contains:
    api_version: {description: The object's API group and version., type: str, sample: apps/v1}
    kind: {description: Its kind., type: str, sample: Deployment}
    namespace: {description: Its namespace. Empty if it has none., type: str, sample: shop}
    name: {description: Its name., type: str, sample: frontend}
    work: {description: The work that it belongs to. Empty if there is none., type: str, sample: shop}
    outcome:
      description: What happened to it. V(kept) is left alone on purpose.
      type: str
      choices: [created, configured, unchanged, deleted, kept, failed]
    reason: {description: Why., type: str, sample: differed from its manifest}
    code:
      description:
        - The reason, where a program may act on it, and otherwise empty.
        - V(adopted) existed before the work took it over, V(expired) outlived its time to live, V(foreign) belongs to
          someone else, V(hook) was run as a hook, V(in-use) is kept until a rollout ends, V(promoted) was taken
          over by M(hubspoke.k8s.promote), and V(withheld) was not written, over the fault of another.
      type: str
      version_added: 0.2.0
      choices: ["", adopted, expired, foreign, hook, in-use, promoted, withheld]
counts:
  description: How many objects had each outcome. An outcome that none had is left out.
  returned: success, and as far as it got after a failure
  type: dict
  sample: {created: 2, unchanged: 33}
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
from ..module_utils._commands.works import manage_cluster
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
    manage_cluster(call, report)


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
