#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read works and their status from the hub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: manifestwork_info
short_description: Read works and their status from the hub
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Lists ManifestWorks, with the values of Secrets hidden. It asks only the hub, and so shows what the last sync or
    the klusterlet wrote.
  - With O(wait), it also waits until at least one work matches.
options:
  cluster:
    description: Only the works of this cluster. Those of all clusters if unset.
    type: str
  name:
    description: Only the work with this name.
    type: str
  label_selector:
    description: Only works that match this selector, written as for kubectl.
    type: str
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.wait
attributes:
  check_mode:
    support: full
    details: It only reads, and waits in check mode too.
  diff_mode:
    support: N/A
    details: It changes nothing.
seealso:
  - module: hubspoke.k8s.work_status
"""

EXAMPLES = r"""
- name: Wait until the shop is available wherever it is published
  hubspoke.k8s.manifestwork_info:
    hub:
      kubeconfig: hub.kubeconfig
    name: shop
    wait: available

- name: Read one project's works on cluster1
  hubspoke.k8s.manifestwork_info:
    hub: "{{ hubspoke_hub }}"
    cluster: cluster1
    label_selector: hubspoke.k8s/project=default
  register: found

- name: Show those that are not healthy
  ansible.builtin.debug:
    msg: "{{ found.works | rejectattr('healthy') | map(attribute='name') }}"
"""

RETURN = r"""
# Generated from tools/returns.yml: works works.resources checked failures reachable
works:
  description: The state of each work. The parts of a large work count as one.
  returned: when the works could be read
  type: list
  elements: dict
  contains:
    name: {description: The work's name., type: str, sample: shop}
    cluster: {description: The cluster that it is for., type: str, sample: cluster1}
    project: {description: Its project. Empty for a work made by other means., type: str, sample: default}
    parts: {description: The names of its ManifestWorks., type: list, elements: str, sample: [shop, shop.part-2]}
    generation: {description: The generation of its first part., type: int}
    revision: {description: The number that a rollback knows this content by. 0 if it has none., type: int}
    release:
      description: The release that gave it this content, as C(history) numbers them. 0 if that is unknown.
      type: int
      version_added: 0.3.0
    version:
      description: The version of the sources that last changed it. Empty if unknown.
      type: str
      version_added: 0.2.0
    running:
      description:
        - The revision that the cluster runs, which is an earlier one after preflight refused an upgrade.
        - 0 if that is unknown, or the work is not applied.
      type: int
      version_added: 0.2.0
    manifests: {description: How many manifests it has., type: int}
    applied: {description: Every manifest was accepted at this generation., type: bool}
    available: {description: "Its objects exist, at this revision or at the one that is running.", type: bool}
    healthy: {description: It is applied and its objects are ready., type: bool}
    health:
      description: V(progressing) may yet become healthy. V(unknown) has not been checked at this generation.
      type: str
      choices: [healthy, progressing, failed, unknown]
    complete: {description: It has the condition C(Complete) and is applied no more., type: bool}
    deleting: {description: It is being deleted., type: bool}
    problems: {description: What keeps it from being healthy., type: list, elements: str}
    resources:
      description: The ManifestWork of each part, with its status and with the values of Secrets hidden.
      type: list
      elements: dict
checked:
  description: What was waited for, with V(auto) resolved.
  returned: success, and after a failed wait
  type: str
  choices: [none, applied, available, healthy]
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
from ..module_utils._commands.info import describe_works
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.WAIT,
    "cluster": {"type": "str"},
    "name": {"type": "str"},
    "label_selector": {"type": "str"},
}


def run(call: Call, report: Report) -> None:
    describe_works(call, report)


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
