#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read a host's variables for the fleet runner."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_prepare
short_description: Read a host's variables for the fleet runner
version_added: 0.3.0
author: The hubspoke.k8s maintainers
description:
  - The first of the two modules by which the role C(deploy) and the playbooks serve all clusters at once.
  - It templates the host's C(hubspoke_*) variables, and keeps them for M(hubspoke.k8s.fleet_run). It asks no server.
  - It never fails. A fault in the variables is the result of M(hubspoke.k8s.fleet_run).
attributes:
  check_mode:
    description: Writes nothing.
    support: full
  diff_mode:
    description: Returns no diff.
    support: none
options:
  operation:
    description: What to do, by the name of the playbook that does the same. Both tasks must have the same one.
    type: str
    required: true
    choices: [deploy, undeploy, retire, reconcile, rollback, status, take_over, doctor]
  all_hosts:
    description:
      - Read the variables of every host, in a task with C(run_once). That is quicker than a task for each host.
      - All hosts get the first one's keywords, such as C(environment) and C(check_mode).
      - It reads none if the task has a C(when), if the hosts' connection variables differ or are not local, or if their
        templates are slow. Then RV(prepared) is V(false), and each host needs a task of its own.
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
  register: hubspoke_result
"""

RETURN = r"""
changed:
  description: Always V(false).
  returned: always
  type: bool
prepared:
  description: Whether the variables of all hosts have been read.
  returned: with O(all_hosts)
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
