#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write the state of a cluster's objects to its works on the hub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_status
short_description: Write the state of a cluster's objects to its works on the hub
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - The second half of a pass. Reads the objects of the cluster's applied works and updates the works' status.
    It never writes to the spoke. It reports a change when it updated a status.
  - On an agent cluster it only reads what the klusterlet wrote.
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.scope
  - hubspoke.k8s.common.wait
"""

EXAMPLES = r"""
- name: Refresh the status of cluster1
  hubspoke.k8s.work_status:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
"""

RETURN = r"""
works:
  description:
    - One entry per work, with C(name), C(cluster), C(project), C(generation), the names of its C(parts), the number
      of C(manifests), the flags C(applied), C(available), C(healthy), C(complete) and C(deleting), its
      C(revision), its C(health) (V(healthy), V(progressing), V(failed) or V(unknown)) and a list of C(problems).
    - C(drifted) lists the objects that were touched or removed since they were applied.
  returned: when the works could be read
  type: list
  elements: dict
checked:
  description: What was waited for.
  returned: always
  type: str
  sample: available
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._manifest.changes import Report
from ..module_utils._work.commands import observe_works

ARGUMENT_SPEC: _options.Spec = {**_options.HUB, **_options.SPOKE, **_options.SCOPE, **_options.WAIT}


def run(call: Call, report: Report) -> None:
    observe_works(call, report)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
