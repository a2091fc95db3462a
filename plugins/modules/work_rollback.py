#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Put works of a cluster back on an earlier revision."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_rollback
short_description: Put works of a cluster back on an earlier revision
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Publishes an earlier revision again, as a new one, and runs a pass, which prunes what the later revision added.
  - The next deployment publishes the sources again, so correct those too.
options:
  works:
    description: The works to roll back. If unset, those of the project that its latest deployment changed.
    type: list
    elements: str
  revision:
    description: The revision to restore, for one work. The previous one if unset.
    type: int
  staged:
    description: Whether the run goes batch by batch, which makes O(wait=auto) mean V(healthy).
    type: bool
    default: false
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.history
  - hubspoke.k8s.common.wait
"""

EXAMPLES = r"""
- name: Go back to revision 2 of the shop
  hubspoke.k8s.work_rollback:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    spoke:
      kubeconfig: fleet.kubeconfig
    works: [shop]
    revision: 2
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
rolled_back:
  description: The revision that each work was put back on.
  returned: after a rollback
  type: dict
  sample: {shop: 2}
works:
  description: As M(hubspoke.k8s.work_apply) returns them.
  returned: when the works could be read
  type: list
  elements: dict
checked:
  description: What was waited for.
  returned: when the pass ran
  type: str
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._manifest.changes import Report
from ..module_utils._work.commands import roll_back_works

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.PROJECT,
    **_options.HISTORY,
    **_options.WAIT,
    "staged": _options.ROLLOUT["staged"],
    "works": _options.SCOPE["works"],
    "revision": {"type": "int"},
}


def run(call: Call, report: Report) -> None:
    roll_back_works(call, report)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
