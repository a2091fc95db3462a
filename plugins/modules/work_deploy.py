#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Register a cluster, publish its works and run a pass, in one task."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_deploy
short_description: Register a cluster, publish its works and run a pass, in one task
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Does what M(hubspoke.k8s.managed_cluster), M(hubspoke.k8s.work_publish) and M(hubspoke.k8s.work_apply) do in turn,
    in about half the time. The deploy playbook uses it.
options:
  reclaim:
    description: Bind the spoke to this hub and name anew, after one of the two was rebuilt.
    type: bool
    default: false
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.history
  - hubspoke.k8s.common.listed
  - hubspoke.k8s.common.wait
  - hubspoke.k8s.common.rollout
  - hubspoke.k8s.common.policy
"""

EXAMPLES = r"""
- name: Deploy this host's share of hubspoke_works
  hubspoke.k8s.work_deploy:
    hub:
      kubeconfig: hub.kubeconfig
    spoke:
      kubeconfig: fleet.kubeconfig
    wait: healthy
"""

RETURN = r"""
objects:
  description:
    - One entry per object, with C(api_version), C(kind), C(namespace), C(name), C(work), C(outcome) and C(reason).
    - The outcome is V(created), V(configured), V(unchanged), V(deleted), V(kept) or V(failed).
  returned: always
  type: list
  elements: dict
counts:
  description: How many objects had each outcome.
  returned: always
  type: dict
  sample: {created: 2, unchanged: 33}
works:
  description: As M(hubspoke.k8s.work_apply) returns them.
  returned: when the works could be read
  type: list
  elements: dict
checked:
  description: What was waited for.
  returned: when the pass ran
  type: str
rolled_back:
  description: The revision that each work was put back on.
  returned: after a rollback
  type: dict
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._manifest.changes import Report
from ..module_utils._work.commands import deploy_works

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.PROJECT,
    **_options.HISTORY,
    **_options.LISTED,
    **_options.WAIT,
    **_options.ROLLOUT,
    **_options.POLICY,
    "reclaim": {"type": "bool", "default": False},
}


def run(call: Call, report: Report) -> None:
    deploy_works(call, report)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
