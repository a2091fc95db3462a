#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Teach Argo CD the health of Watcher objects."""

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_health
short_description: Teach Argo CD the health of Watcher objects
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Sets one key of the ConfigMap C(argocd-cm), by which a Watcher is Healthy when C(Satisfied), Degraded after a
    C(Timeout), and Progressing until then. All other keys are kept.
  - It needs no hub. If O(hub) is given and knows the cluster, it first checks that the spoke is the registered one.
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
options:
  namespace:
    description: The namespace that Argo CD runs in.
    type: str
    default: argocd
  state:
    description: Whether the rule is there.
    type: str
    choices: [present, absent]
    default: present
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
seealso:
  - module: hubspoke.k8s.watcher
"""

EXAMPLES = r"""
- name: Let Watchers gate the sync waves of Argo CD
  hubspoke.k8s.argocd_health:
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
"""

RETURN = r"""
# Generated from tools/returns.yml: objects counts failures reachable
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
from ..module_utils._health.watchers.argocd import set_health_rule
from ..module_utils._hub.binding import read_binding
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.STATE,
    "namespace": {"type": "str", "default": "argocd"},
}


def run(call: Call, report: Report) -> None:
    if call["hub"] is not None and call.cluster.registration:
        read_binding(call.cluster)
        spoke = call.cluster.spoke
    else:
        cluster = call["cluster"]
        spoke = call.connect_spoke(call["spoke"] or {}, cluster)
    present = call["state"] == "present"
    report.changes.append(set_health_rule(spoke, call["namespace"], present=present, check=call.check))


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
