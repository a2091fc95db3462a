#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write the state of a cluster's objects to its works on the hub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_status
short_description: Write the state of a cluster's objects to its works on the hub
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Reads the objects of the cluster's applied works and updates the works' status. This is the second half of a sync.
    It never writes to the spoke. It reports a change when it updated a status.
  - On an agent cluster it only reads what the klusterlet wrote.
options:
  compare_project:
    description:
      - Read the sources of this project, and tell whether the hub holds what they say.
      - A source that cannot be read is a warning.
    type: str
    version_added: 0.2.0
  variable:
    description: The name of the variable that lists its works, as for M(hubspoke.k8s.work_publish).
    type: str
    version_added: 0.2.0
    default: hubspoke_works
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.scope
  - hubspoke.k8s.common.wait
  - hubspoke.k8s.common.sync
  - hubspoke.k8s.common.only
  - hubspoke.k8s.common.repositories
attributes:
  check_mode:
    support: full
    details: Reads the spoke once, and writes no status.
  diff_mode:
    support: none
seealso:
  - module: hubspoke.k8s.work_apply
  - module: hubspoke.k8s.manifestwork_info
"""

EXAMPLES = r"""
- name: Refresh the status of cluster1
  hubspoke.k8s.work_status:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
  register: status

- name: Show what was changed by hand
  ansible.builtin.debug:
    msg: "{{ status.works | map(attribute='drifted') | flatten }}"
"""

RETURN = r"""
# Generated from tools/returns.yml: works works.paused works.synced works.drifted
# works.drift
# works.foreign_fields checked failures reachable
# pauses unpublished rollout
# checks rollbacks stopped_rollouts compared_project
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
    paused:
      description: It is paused, or its cluster is.
      type: bool
      version_added: 0.2.0
    synced:
      description: The hub holds what the sources say.
      returned: if they were compared
      type: bool
      version_added: 0.2.0
    drifted:
      description: The objects that were touched or removed since they were applied.
      returned: except on an agent cluster
      type: list
      elements: str
    drift:
      description: What has happened to each of those objects.
      returned: except on an agent cluster
      type: list
      version_added: 0.3.0
      elements: dict
      contains:
        object: {description: The object., type: str, sample: Deployment shop/web}
        missing: {description: It was deleted., type: bool}
        fields: {description: The paths that a sync would put back., type: list, elements: str, sample: [spec.replicas]}
    foreign_fields:
      description: The fields that other field managers have added to its objects, and that a sync leaves.
      returned: except on an agent cluster
      type: list
      version_added: 0.2.0
      elements: dict
      contains:
        object: {description: The object., type: str, sample: Deployment shop/web}
        manager: {description: The field manager., type: str, sample: portal}
        fields: {description: Their paths. No value is returned., type: list, elements: str, sample: [spec.paused]}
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
unpublished:
  description: The works of the sources that the hub lacks.
  returned: if they were compared
  type: list
  version_added: 0.2.0
  elements: str
rollout:
  description: Where the cluster stands in a rollout with C(hubspoke_stages).
  returned: when it is in a stage
  type: dict
  version_added: 0.2.0
  contains:
    stage: {description: The stage's name., type: str, sample: canary}
    position: {description: "The stage's place among them, from 0.", type: int}
    phase:
      description:
        - V(proved) has been healthy with the release for the stage's whole soak.
        - V(nothing new) is healthy, and the release changes only clusters of later stages.
      type: str
      choices: [pending, deploying, soaking, proved, nothing new, failed, deferred, paused, taken-back]
    since: {description: "When it became healthy, or failed. Empty if unknown.", type: str}
    stop: {description: "Why the rollout stopped. Empty if it did not.", type: str}
checks:
  description: The last value of each check of the current release, or of the one that this run has rolled back.
  returned: if the release has checks
  type: list
  version_added: 0.3.0
  elements: dict
  contains:
    name: {description: The check's name., type: str, sample: errors}
    state:
      description: V(pending) has not run. V(unknown) got no usable answer the last time.
      type: str
      choices: [pending, passed, failed, unknown]
    value: {description: What it found., type: str, sample: 0.2 is above 0.01}
    at: {description: When. Empty if it has not run., type: str}
    project: {description: The project., type: str}
    release: {description: The release that was checked., type: int}
rollbacks:
  description: The rollbacks that no later release has followed, or that keep the sources from the cluster.
  returned: if there are any
  type: list
  version_added: 0.3.0
  elements: dict
  contains:
    project: {description: The project., type: str}
    release: {description: The release that was rolled back., type: int}
    version: {description: The version of its sources., type: str}
    works: {description: The works that went back., type: list, elements: str}
    held: {description: Those for which the sources still have that release., type: list, elements: str}
    by: {description: Who rolled it back., type: str}
    at: {description: When., type: str}
    reason: {description: Why., type: str}
    cause: {description: "Why the release failed, if it did.", type: str}
stopped_rollouts:
  description: By project, why its rollout has stopped. The hub notes that on one of the rollout's clusters.
  returned: if there are any
  type: dict
  version_added: 0.3.0
compared_project:
  description: The project whose sources were compared with the hub.
  returned: if they were compared
  type: str
  version_added: 0.3.0
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._commands.works import observe_works
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.REPOSITORIES,
    **_options.HUB,
    **_options.SPOKE,
    **_options.SCOPE,
    **_options.WAIT,
    **_options.SYNC,
    **_options.ONLY,
    "compare_project": {"type": "str"},
    "variable": _options.LISTED["variable"],
}


def run(call: Call, report: Report) -> None:
    observe_works(call, report)


def main() -> None:
    # Ansible sends along only what is imported, and the controller may make any of these queries.
    from ..module_utils._ansible import run_as_module
    from ..module_utils._commands import queries  # noqa: F401

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
