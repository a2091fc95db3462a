#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Print the status of the fleet."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_report
short_description: Print the status of the fleet
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Prints one table of what this collection's roles found during the run, for all hosts of the play. It asks no server.
  - It knows nothing of modules that your own tasks call.
  - In a play with batches it waits for the last one, or for the one that failed.
  - Under the free and host_pinned strategies, each host prints its own row.
  - Hands the same data to AWX as M(ansible.builtin.set_stats) does, in one C(hubspoke_fleet_NAME) key per cluster.
attributes:
  check_mode:
    description: Writes O(plan) in place of O(path). Unless the run only collected status, it only
      says that nothing was written.
    support: full
  diff_mode:
    description: Returns no diff.
    support: none
options:
  path:
    description:
      - A file on the controller to write the report to, ending in C(.json), C(.html), C(.md) or C(.prom). This never
        counts as a change.
      - A relative path starts beside your own role or playbook, or else in the launch directory.
    type: str
  plan:
    description:
      - In check mode, a file to write the plan to, ending in C(.md), C(.json) or C(.html).
      - The roles keep what it needs if C(hubspoke_plan) is set.
    type: str
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Apply, and report even after a failure
  block:
    - name: Apply the works
      ansible.builtin.import_role:
        name: hubspoke.k8s.spoke_apply
  always:
    - name: Report on the fleet
      hubspoke.k8s.fleet_report:
        path: reports/fleet.html
      run_once: true
"""

RETURN = r"""
fleet:
  description: One entry per host of the play.
  returned: after the last batch, or the one that failed
  type: list
  elements: dict
  contains:
    name: {description: The cluster's name., type: str, sample: cluster1}
    state:
      description: How its run ended. V(skipped) is a cluster that no role reported on, as after a failed batch.
      type: str
      choices: [ok, failed, unreachable, skipped]
    checked: {description: What was waited for., type: str, choices: [none, applied, available, healthy]}
    error: {description: The message of its failure. Empty if there was none., type: str}
    causes:
      description: What failed it, then what else is wrong with its works.
      type: list
      elements: dict
      contains:
        work: {description: The work concerned. Empty for the cluster itself., type: str}
        text: {description: The cause., type: str}
    rolled_back: {description: The revision that each work was put back on., type: dict, sample: {shop: 2}}
    pauses:
      description: As in RV(hubspoke.k8s.work_status#module:pauses).
      type: list
      elements: dict
      version_added: 0.2.0
    deferred:
      description: When its windows next let it have the release. Empty unless one waits.
      type: str
      version_added: 0.2.0
    rollout:
      description: As in RV(hubspoke.k8s.work_status#module:rollout). Empty without stages.
      type: dict
      version_added: 0.2.0
    unpublished:
      description: The works of the sources that the hub lacks.
      type: list
      elements: str
      version_added: 0.2.0
    rollbacks:
      description: As in RV(hubspoke.k8s.work_status#module:rollbacks).
      type: list
      elements: dict
      version_added: 0.3.0
    held:
      description: The works that a rollback or a later commit keeps from getting what the sources say.
      type: list
      elements: str
      version_added: 0.3.0
    checks:
      description: As in RV(hubspoke.k8s.work_status#module:checks).
      type: list
      elements: dict
      version_added: 0.3.0
    stopped_rollouts:
      description: As in RV(hubspoke.k8s.work_status#module:stopped_rollouts).
      type: dict
      version_added: 0.3.0
    compared_project: {description: The project of the unpublished works., type: str, version_added: 0.3.0}
    works:
      description:
        - As in RV(hubspoke.k8s.work_status#module:works).
        - Only a status run has C(drifted) and C(foreign_fields).
      type: list
      elements: dict
"""

# The action plugin does all the work. Without imports or annotations, Ansible's checks take this file as documentation.
ARGUMENT_SPEC = {"path": {"type": "str"}, "plan": {"type": "str"}}
