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
attributes:
  check_mode:
    description: Says that nothing was written.
    support: full
  diff_mode:
    description: Returns no diff.
    support: none
options: {}
"""

EXAMPLES = r"""
- name: Report on the fleet
  hubspoke.k8s.fleet_report:
  run_once: true
"""

RETURN = r"""
fleet:
  description:
    - One entry per cluster, with C(name), C(state) (V(ok), V(failed), V(unreachable) or V(skipped)), C(checked),
      C(error) and C(works) as M(hubspoke.k8s.work_status) returns them.
  returned: once the run is over for every host
  type: list
  elements: dict
"""
