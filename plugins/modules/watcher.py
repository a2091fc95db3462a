#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wait until a cluster meets a set of checks."""

from __future__ import annotations

DOCUMENTATION = r"""
module: watcher
short_description: Wait until a cluster meets a set of checks
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Takes the check lists of kubefirst's Watcher, and O(conditions) for any kind. It only reads, and needs no hub.
  - A check selects objects by C(namespace), C(name) and C(labels), and any one of them can meet it.
    An empty C(namespace) or C(name) matches all. A check that was met stays met.
  - Objects and kinds that do not exist yet are unmet, and no error.
  - In check mode it looks once, and does not fail on unmet checks.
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
  secrets:
    description: Secrets that must exist.
    type: list
    elements: dict
  services:
    description: Services that must exist.
    type: list
    elements: dict
  pods:
    description: Pods, optionally in a C(phase).
    type: list
    elements: dict
  jobs:
    description:
      - Jobs, optionally with at least so many C(succeeded) or C(failed) pods, exactly so many C(active) ones,
        or in the C(phase) V(Running), V(Complete), V(Succeeded), V(Failed) or V(Suspended).
    type: list
    elements: dict
  deployments:
    description: Deployments, optionally with so many C(replicas), or C(ready), which is fully rolled out.
    type: list
    elements: dict
  statefulSets:
    description: StatefulSets, with the fields of O(deployments).
    type: list
    elements: dict
  statefulsets:
    description: The other spelling of O(statefulSets). Both lists count.
    type: list
    elements: dict
  watchers:
    description: Watcher objects with a C(status), V(Satisfied) if unset.
    type: list
    elements: dict
  conditions:
    description:
      - Objects of any C(apiVersion) and C(kind). They must exist, and pass each test that is given.
      - C(condition) names a condition, whose C(status) is V(True) if unset.
      - C(jsonPath) must select something that is not empty, and with C(value), only that value.
      - C(cel) is an expression about C(object) that must be true.
    type: list
    elements: dict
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
"""

RETURN = r"""
status:
  description: V(Satisfied), or V(Timeout) with a failure. In check mode, V(Started) if a check is unmet.
  returned: when the cluster could be read
  type: str
  sample: Satisfied
unmet:
  description: Each unmet check, with the cause.
  returned: when the cluster could be read
  type: list
  elements: str
  sample: ["Secret shop/database: it does not exist"]
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._kube.errors import InputError
from ..module_utils._manifest.changes import Report
from ..module_utils._watcher.checks import read_checks
from ..module_utils._watcher.schema import LISTS
from ..module_utils._watcher.waiting import Vigil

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
    vigil = Vigil(spoke, checks, call["namespace"], call["name"] or "", call["timeout"])
    if call.check:
        vigil.look_once(report)
    else:
        vigil.wait(report, call.progress)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
