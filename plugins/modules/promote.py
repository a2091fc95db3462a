#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take over a workload that already runs on a spoke."""

from __future__ import annotations

DOCUMENTATION = r"""
module: promote
short_description: Take over a workload that already runs on a spoke
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Reads running objects from a spoke, cleans them, and puts them under the hub's management without restarting them.
    It never writes to the spoke. If a write to the hub fails, what this run created there is removed again.
  - Give O(kind) and O(name) for one object, O(label_selector) for several, or only O(namespace) for all of it. The last
    two skip what controllers own and what Kubernetes generates.
options:
  entry:
    description:
      - Further options as one dictionary, which win over the others. This is how the role passes a list entry.
      - If it names the C(cluster) of another inventory host, the task does nothing.
    type: dict
  kind:
    description:
      - The kind as kubectl spells it, such as V(deploy), V(Deployment) or V(deployment.v1.apps).
      - V(helm) selects the objects of the Helm release that O(name) names, less its hooks and C(crds/).
    type: str
  name:
    description: The object's name.
    type: str
  namespace:
    description: The objects' namespace, V(default) if unset.
    type: str
  label_selector:
    description: Select by labels, within O(namespace), and within O(kind) if that is given.
    type: str
  storage_namespace:
    description:
      - With O(kind=helm), where Helm's records of the release are, if not in O(namespace), as under Flux.
      - Needed only if the account may not list Secrets in all namespaces.
    type: str
    version_added: 0.3.0
  dependencies:
    description: Also take the ConfigMaps, Secrets, ServiceAccounts, claims and Services that the objects refer to.
    type: bool
    default: false
  dependency_rules:
    description: With O(dependencies), where custom kinds name the objects that they need.
    type: list
    elements: dict
    suboptions:
      api_version: {description: The custom kind's API group and version., type: str, required: true}
      kind: {description: The custom kind., type: str, required: true}
      references:
        description: What it refers to.
        type: list
        elements: dict
        required: true
        suboptions:
          api_version: {description: The API group and version of what is referred to., type: str, required: true}
          kind: {description: Its kind., type: str, required: true}
          name_path: {description: A JSONPath to its name., type: str, required: true}
          namespace_path: {description: A JSONPath to its namespace. The referring object's if unset., type: str}
          optional: {description: Whether it may be missing., type: bool}
  target:
    description:
      - V(manifestwork) publishes a work that orphans on deletion; the next sync adopts its objects.
      - V(karmada) creates templates and policies. Without O(spoke), the member is reached through the hub's proxy.
      - V(auto) is V(karmada) if the hub serves C(policy.karmada.io). V(none) only exports.
    type: str
    choices: [auto, karmada, manifestwork, none]
    default: auto
  auto_create_policy:
    description: For Karmada, whether to create a propagation policy.
    type: bool
    default: true
  policy_name:
    description: For Karmada, the policy's name. If unset, the one that karmadactl would choose.
    type: str
  work_name:
    description:
      - The work's name. If unset, C(KIND-NAMESPACE-NAME), or C(namespace-NAMESPACE) for a whole namespace.
      - That of a Helm release is named like the release.
      - With O(label_selector), or where that is no valid name, it ends in a hash.
    type: str
  dest:
    description:
      - Also write portable manifests, Secrets included, to this file with mode 0600, where the module runs.
        JSON if it ends in C(.json), else YAML.
    type: str
  state:
    description: V(absent) releases the workload from the hub and leaves it running.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.secrets
attributes:
  check_mode:
    support: full
  diff_mode:
    support: partial
    details: Shows what is written to the hub, but not the file O(dest).
seealso:
  - module: hubspoke.k8s.work_apply
"""

EXAMPLES = r"""
- name: Take over the frontend and all that it needs
  hubspoke.k8s.promote:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
    kind: deploy
    name: frontend
    namespace: shop
    dependencies: true
    dest: manifests/frontend.yaml

- name: Only export a whole namespace
  hubspoke.k8s.promote:
    hub: "{{ hubspoke_hub }}"
    spoke: "{{ hubspoke_spoke }}"
    namespace: shop
    target: none
    dest: "exports/{{ inventory_hostname }}.yaml"

- name: Give the frontend back, and leave it running
  hubspoke.k8s.promote:
    hub: "{{ hubspoke_hub }}"
    work_name: deployment-shop-frontend
    state: absent
"""

RETURN = r"""
artifacts:
  description: What is written to the hub, or with O(target=none) exported, with the values of Secrets hidden.
  returned: success
  type: list
  elements: dict
target:
  description: The target that was used, with V(auto) resolved.
  returned: success
  type: str
  choices: [karmada, manifestwork, none]
work_name:
  description: The work's name.
  returned: for the manifestwork target, unless the task releases a work by O(work_name)
  type: str
  sample: deployment-shop-frontend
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
from ..module_utils._promote.commands import promote

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.SECRETS,
    **_options.PROJECT,
    **_options.STATE,
    "entry": {"type": "dict"},
    "kind": {"type": "str"},
    "name": {"type": "str"},
    "namespace": {"type": "str"},
    "label_selector": {"type": "str"},
    "storage_namespace": {"type": "str"},
    "dependencies": {"type": "bool", "default": False},
    "dependency_rules": {"type": "list", "elements": "dict"},
    "target": {"type": "str", "choices": ["auto", "karmada", "manifestwork", "none"], "default": "auto"},
    "auto_create_policy": {"type": "bool", "default": True},
    "policy_name": {"type": "str"},
    "work_name": {"type": "str"},
    "dest": {"type": "str"},
}


def run(call: Call, report: Report) -> None:
    promote(call, report)


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
