#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Push a cluster's registration from the hub, through Cluster API or Rancher."""

from __future__ import annotations

DOCUMENTATION = r"""
module: push_registration
short_description: Push a cluster's registration from the hub, through Cluster API or Rancher
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Copies Secrets from the hub to a cluster, and applies the manifests that others hold. Only what differs is written.
  - A VerrazzanoManagedCluster named like O(cluster) decides the route and the default Secrets, and gets the condition
    C(ManifestPushed). Without one, the target is O(capi_cluster), else the C(cluster_id) of O(rancher), else O(spoke).
  - With nothing to push, it checks that the cluster answers.
  - It refuses a cluster that belongs to another hub or name, or is not the one that the hub registered.
options:
  entry:
    description: Further options as one dictionary, which win over the others. This is how the role passes its settings.
    type: dict
  namespace:
    description: The hub's namespace of the VerrazzanoManagedCluster, and of Secrets that are named without one.
    type: str
    default: verrazzano-mc
  capi_cluster:
    description: A Cluster API Cluster on the hub, as C(NAMESPACE/NAME).
    type: str
  copy_secrets:
    description:
      - The hub's Secrets to copy. The data is replaced whole. A missing namespace is waited for, not created.
      - For a VerrazzanoManagedCluster reached through Rancher, the default is its agent and registration Secrets.
    type: list
    elements: dict
    suboptions:
      src: {description: The Secret on the hub as C(NAME) or C(NAMESPACE/NAME)., type: str, required: true}
      name: {description: The copy's name. The original's if unset., type: str}
      namespace: {description: The copy's namespace. The original's if unset., type: str}
  apply_secrets:
    description:
      - The hub's Secrets whose manifests are applied, in order and before the copies.
      - For a VerrazzanoManagedCluster reached through Cluster API, the default is its manifest Secret.
    type: list
    elements: dict
    suboptions:
      src: {description: The Secret on the hub as C(NAME) or C(NAMESPACE/NAME)., type: str, required: true}
      key: {description: The key that holds the manifests. V(yaml) if unset., type: str}
  wait_timeout:
    description:
      - How many seconds to wait for whatever is not ready, before failing.
      - With V(0), and in check mode, it looks once, and waiting is an outcome and no failure.
    type: int
    default: 0
  bind:
    description: After the push, register the cluster with the hub as M(hubspoke.k8s.managed_cluster) does.
    type: bool
    default: false
  reclaim:
    description: Push even though the cluster or the hub remembers another partner, as after a rebuild.
    type: bool
    default: false
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.rancher
attributes:
  check_mode:
    support: full
    details: Looks once, whatever O(wait_timeout) says.
  diff_mode:
    support: partial
    details: Shows what is pushed, but not what O(bind) writes.
seealso:
  - module: hubspoke.k8s.managed_cluster
"""

EXAMPLES = r"""
- name: Give a new Cluster API cluster its pull secret and its network plugin
  hubspoke.k8s.push_registration:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: edge1
    capi_cluster: fleet/edge1
    copy_secrets:
      - src: fleet/registry
        namespace: kube-system
    apply_secrets:
      - src: fleet/network-plugin
    wait_timeout: 600

- name: Copy a Secret through Rancher, and register the cluster with the hub
  hubspoke.k8s.push_registration:
    hub: "{{ hubspoke_hub }}"
    rancher:
      url: https://rancher.example.com
      token: "{{ rancher_token }}"
      cluster_id: c-m-abcd1234
    copy_secrets:
      - src: fleet/registry
        name: pull
        namespace: kube-system
    bind: true
"""

RETURN = r"""
route:
  description: The way to the cluster.
  returned: success
  type: str
  choices: [capi, rancher, direct]
target:
  description: The Cluster API Cluster as C(NAMESPACE/NAME), or Rancher's cluster ID. Empty for the direct route.
  returned: success
  type: str
outcome:
  description: V(pushed) means that the cluster was written to.
  returned: success, and when O(wait_timeout) ran out
  type: str
  choices: [pushed, unchanged, waiting]
waiting_for:
  description: What is not ready. Empty unless RV(outcome=waiting).
  returned: success, and when O(wait_timeout) ran out
  type: str
  sample: Secret fleet/registry is not on the hub yet.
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
from ..module_utils._manifest.changes import Report
from ..module_utils._registration.push import push_registration

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    "rancher": {"type": "dict", "options": _options.RANCHER},
    "entry": {"type": "dict"},
    "namespace": {"type": "str", "default": "verrazzano-mc"},
    "capi_cluster": {"type": "str"},
    "copy_secrets": {"type": "list", "elements": "dict", "no_log": False},
    "apply_secrets": {"type": "list", "elements": "dict", "no_log": False},
    "wait_timeout": {"type": "int", "default": 0},
    "bind": {"type": "bool", "default": False},
    "reclaim": {"type": "bool", "default": False},
}


def run(call: Call, report: Report) -> None:
    push_registration(call, report)


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
