#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Serve all clusters of a play at once."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_run
short_description: Serve all clusters of a play at once
version_added: 0.3.0
author: The hubspoke.k8s maintainers
description:
  - The second of the two modules by which the role C(deploy) and the playbooks serve all clusters at once.
  - The first host to get here serves every host that M(hubspoke.k8s.fleet_prepare) has run for. Each host then returns
    its own result, which is that of M(hubspoke.k8s.work_deploy), M(hubspoke.k8s.work_apply),
    M(hubspoke.k8s.work_rollback) or M(hubspoke.k8s.work_status).
attributes:
  check_mode:
    description: Writes nothing.
    support: full
  diff_mode:
    description: Shows the changes to each cluster.
    support: full
options:
  operation:
    description: What to do, by the name of the playbook that does the same. Both tasks must have the same one.
    type: str
    required: true
    choices: [deploy, undeploy, retire, reconcile, rollback, status, take_over, doctor]
  all_hosts:
    description:
      - Only serve the clusters, in a task with C(run_once). A later task without this option returns the results.
      - Ansible then waits for one worker, and does not keep a processor busy while hosts queue for C(forks).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read each cluster's variables
  hubspoke.k8s.fleet_prepare:
    operation: reconcile

- name: Apply what the hub holds
  hubspoke.k8s.fleet_run:
    operation: reconcile
    all_hosts: true
  run_once: true

- name: Return each cluster's result
  hubspoke.k8s.fleet_run:
    operation: reconcile
  register: hubspoke_result
"""

RETURN = r"""
findings:
  description: The cluster's problems. Each has a C(text), and a C(level) that is V(error) or V(warning).
  returned: for O(operation=doctor), which needs check mode
  type: list
  elements: dict
stopped:
  description: A rollout has failed before it reached this cluster, or has rolled it back.
  returned: when that is so
  type: bool
"""

# The action plugin does all the work. Without imports or annotations, Ansible's checks take this file as documentation.
ARGUMENT_SPEC = {
    "operation": {
        "type": "str",
        "required": True,
        "choices": ["deploy", "undeploy", "retire", "reconcile", "rollback", "status", "take_over", "doctor"],
    },
    "all_hosts": {"type": "bool", "default": False},
}
