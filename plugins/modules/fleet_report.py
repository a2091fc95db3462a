#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Print the status of the fleet."""

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_report
short_description: Print the status of the fleet
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Prints one table of what this collection's roles found during the run, for all hosts of the play. It asks no server.
  - In a play with batches it waits for the last one, or for the one that failed.
  - Hands the same data to AWX as M(ansible.builtin.set_stats) does, in one C(hubspoke_fleet_NAME) key per cluster.
attributes:
  check_mode:
    description: Writes no file. Unless the run only collected status, it only says that nothing was written.
    support: full
  diff_mode:
    description: Returns no diff.
    support: none
options:
  path:
    description:
      - A file on the controller to write the report to, ending in C(.json) or C(.html). This never counts as a change.
      - A relative path starts beside your own role or playbook, or else in the launch directory.
    type: str
"""

EXAMPLES = r"""
- name: Report on the fleet
  hubspoke.k8s.fleet_report:
    path: reports/fleet.html
  run_once: true
"""

RETURN = r"""
fleet:
  description:
    - One entry per cluster, with C(name), C(state) (V(ok), V(failed), V(unreachable) or V(skipped)), C(checked),
      C(error), C(causes) (each with C(work) and C(text)), C(rolled_back) (the restored revision by work),
      and C(works) as M(hubspoke.k8s.work_status) returns them.
  returned: once the run is over for every host
  type: list
  elements: dict
"""

from ..module_utils import _options

ARGUMENT_SPEC: _options.Spec = {"path": {"type": "str"}}
