#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read works and their status from the hub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: manifestwork_info
short_description: Read works and their status from the hub
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Lists ManifestWorks, with the values of Secrets hidden. It asks only the hub, and so shows what the last pass or
    the klusterlet wrote.
options:
  cluster:
    description: Only the works of this cluster. Those of all clusters if unset.
    type: str
  name:
    description: Only the work with this name.
    type: str
  label_selector:
    description: Only works that match this selector, written as for kubectl.
    type: str
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.wait
"""

EXAMPLES = r"""
- name: Wait until the shop is available wherever it is published
  hubspoke.k8s.manifestwork_info:
    hub:
      kubeconfig: hub.kubeconfig
    name: shop
    wait: available
"""

RETURN = r"""
works:
  description:
    - One entry per work, with C(name), C(cluster), C(project), C(generation), the names of its C(parts), the number
      of C(manifests), the flags C(applied), C(available), C(healthy), C(complete) and C(deleting), its
      C(revision), its C(health) (V(healthy), V(progressing), V(failed) or V(unknown)) and a list of C(problems).
    - C(resources) holds the ManifestWork of each part.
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
from ..module_utils._work.info import describe_works

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.WAIT,
    "cluster": {"type": "str"},
    "name": {"type": "str"},
    "label_selector": {"type": "str"},
}


def run(call: Call, report: Report) -> None:
    describe_works(call, report)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
