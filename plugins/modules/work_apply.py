#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Apply a cluster's works to it, and prune."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_apply
short_description: Apply a cluster's works to it, and prune
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - The first half of a pass. Reads the cluster's works from the hub, applies what differs, prunes what is no longer
    listed, finishes deleted works, and writes the C(Applied) conditions back.
  - With O(wait) it also does the second half, M(hubspoke.k8s.work_status), from the same reads.
  - On an agent cluster it only waits for the klusterlet.
  - In check mode it plans for what earlier tasks of the run would have published.
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.scope
  - hubspoke.k8s.common.wait
  - hubspoke.k8s.common.rollout
  - hubspoke.k8s.common.policy
"""

EXAMPLES = r"""
- name: Run a whole pass
  hubspoke.k8s.work_apply:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
    wait: available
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
  description:
    - One entry per work, with C(name), C(cluster), C(project), C(generation), the names of its C(parts), the number
      of C(manifests), the flags C(applied), C(available), C(healthy), C(complete) and C(deleting), its
      C(revision), its C(health) (V(healthy), V(progressing), V(failed) or V(unknown)) and a list of C(problems).
  returned: when the works could be read
  type: list
  elements: dict
rolled_back:
  description: The revision that each work was put back on.
  returned: after a rollback
  type: dict
  sample: {shop: 2}
checked:
  description: What was waited for.
  returned: always
  type: str
  sample: available
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._manifest.changes import Report
from ..module_utils._work.commands import apply_works

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.SCOPE,
    **_options.WAIT,
    **_options.ROLLOUT,
    **_options.POLICY,
}


def run(call: Call, report: Report) -> None:
    apply_works(call, report)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
