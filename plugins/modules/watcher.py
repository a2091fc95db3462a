#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wait until a cluster meets a set of checks."""

from __future__ import annotations

DOCUMENTATION = r"""
module: watcher
short_description: Wait until a cluster meets a set of checks
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Takes the check lists of kubefirst's Watcher, and O(conditions) for any kind. It only reads, and needs no hub.
  - All checks must be met. Each selects objects, and any one of them can meet it. A check that was met stays met.
  - Objects and kinds that do not exist yet are unmet, and no error.
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
options:
  name:
    description: Without checks, the Watcher object whose checks to wait for.
    type: str
  namespace:
    description: The namespace of that object, and of each check that names none.
    type: str
    default: default
  timeout:
    description: Seconds to wait; V(0) looks once. If unset, the timeout of the Watcher object, or else 300.
    type: int
  configmaps:
    description: ConfigMaps that must exist.
    type: list
    elements: dict
    suboptions: &selection
      name: {description: The object's name. Any if empty or unset., type: str}
      namespace: {description: Its namespace. Any if empty. O(namespace) if unset., type: str}
      labels: {description: Labels that it must have., type: dict}
  secrets:
    description: Secrets that must exist.
    type: list
    elements: dict
    suboptions: *selection
  services:
    description: Services that must exist.
    type: list
    elements: dict
    suboptions: *selection
  pods:
    description: Pods that must exist.
    type: list
    elements: dict
    suboptions:
      <<: *selection
      phase: {description: The phase that it must be in., type: str}
  jobs:
    description: Jobs that must exist.
    type: list
    elements: dict
    suboptions:
      <<: *selection
      succeeded: {description: At least so many of its pods have succeeded., type: int}
      failed: {description: At least so many have failed., type: int}
      active: {description: Exactly so many run., type: int}
      phase: {description: "V(Running), V(Complete) or V(Succeeded), V(Failed), or V(Suspended).", type: str}
  deployments:
    description: Deployments that must exist.
    type: list
    elements: dict
    suboptions: &rollout
      <<: *selection
      ready: {description: V(true) is that its latest spec is rolled out and ready. V(false) that it is not., type: raw}
      replicas: {description: It has so many replicas., type: int}
  statefulSets:
    description: StatefulSets that must exist. If both spellings are given, both lists count.
    type: list
    elements: dict
    aliases: [statefulsets]
    suboptions: *rollout
  watchers:
    description: Watcher objects that must have a status.
    type: list
    elements: dict
    suboptions:
      <<: *selection
      status: {description: That status. V(Satisfied) if unset., type: str}
  conditions:
    description: Objects of any kind. They must exist, and pass each test that is given.
    type: list
    elements: dict
    suboptions:
      <<: *selection
      apiVersion: {description: The API group and version., type: str, required: true}
      kind: {description: The kind., type: str, required: true}
      condition: {description: The type of a condition. One about an earlier spec does not count., type: str}
      status: {description: The status of that condition. V(True) if unset., type: raw}
      jsonPath: {description: A JSONPath that must select something that is not empty., type: str}
      value: {description: The only value that the path may select., type: raw}
      cel: {description: A CEL expression about C(object) that must be true., type: str}
attributes:
  check_mode:
    support: full
    details: Looks once, and does not fail on unmet checks.
  diff_mode:
    support: N/A
    details: It changes nothing.
seealso:
  - module: hubspoke.k8s.argocd_health
"""

EXAMPLES = r"""
- name: Wait for the database and its certificate
  hubspoke.k8s.watcher:
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
    namespace: shop
    timeout: 120
    statefulSets:
      - name: database
        ready: true
    conditions:
      - apiVersion: cert-manager.io/v1
        kind: Certificate
        name: database
        condition: Ready

- name: Wait for the checks of a Watcher object
  hubspoke.k8s.watcher:
    spoke: "{{ hubspoke_spoke }}"
    namespace: shop
    name: database
"""

RETURN = r"""
status:
  description: V(Timeout) comes with a failure. V(Started) means, in check mode, that a check is unmet.
  returned: when the cluster could be read
  type: str
  choices: [Satisfied, Timeout, Started]
unmet:
  description: Each unmet check, with the cause.
  returned: when the cluster could be read
  type: list
  elements: str
  sample: ["Secret shop/database: it does not exist"]
# Generated from tools/returns.yml: failures reachable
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
from ..module_utils._health.watchers.checks import read_checks
from ..module_utils._health.watchers.model import LISTS
from ..module_utils._health.watchers.wait import CheckWaiter
from ..module_utils._kube.errors import InputError
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    "name": {"type": "str"},
    "namespace": {"type": "str", "default": "default"},
    "timeout": {"type": "int"},
    **{name: {"type": "list", "elements": "dict", "no_log": False} for name in LISTS},
}


def run(call: Call, report: Report) -> None:
    checks = read_checks(call.params, call["namespace"])
    if not checks and not (call["name"] and call["namespace"]):
        raise InputError("There is nothing to wait for. Give checks, or the `name` and `namespace` of a Watcher.")
    if (call["timeout"] or 0) < 0:
        raise InputError("`timeout` cannot be negative. Use 0 to look once.")
    cluster = call["cluster"]
    spoke = call.connect_spoke(call["spoke"] or {}, cluster)
    waiter = CheckWaiter(spoke, checks, call["namespace"], call["name"] or "", call["timeout"])
    if call.check:
        waiter.evaluate_once(report)
    else:
        waiter.wait(report, call.progress)


def main() -> None:
    from ..module_utils._ansible import run_as_module

    # The action plugin keeps the two spellings apart, so that both lists count. To a user, one is an alias.
    spec = dict(ARGUMENT_SPEC)
    spec["statefulSets"] = spec.pop("statefulsets") | {"aliases": ["statefulsets"]}
    run_as_module(spec, run)


if __name__ == "__main__":
    main()
