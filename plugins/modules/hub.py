#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Set up an API server as a hub, or undo that."""

from __future__ import annotations

DOCUMENTATION = r"""
module: hub
short_description: Set up an API server as a hub, or undo that
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Installs the ManifestWork and ManagedCluster CRDs and an admission policy that refuses bad works, and fixes the
    hub's C(hubHash). CRDs that someone else installed are left as they are.
options:
  state:
    description: V(absent) removes what this module installed, but nothing while the hub holds a cluster or a work.
    type: str
    choices: [present, absent]
    default: present
  hub_hash:
    description:
      - The prefix of every AppliedManifestWork's name. It can be set only the first time.
      - If unset, the SHA-256 of the server's URL. A future klusterlet needs that of the URL which it will use.
    type: str
extends_documentation_fragment:
  - hubspoke.k8s.common
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
seealso:
  - module: hubspoke.k8s.managed_cluster
"""

EXAMPLES = r"""
- name: Set up the hub
  hubspoke.k8s.hub:
    hub:
      kubeconfig: hub.kubeconfig

- name: Undo that, once no cluster or work is left
  hubspoke.k8s.hub:
    hub:
      kubeconfig: hub.kubeconfig
    state: absent
"""

RETURN = r"""
hub_hash:
  description: The hub's C(hubHash).
  returned: when O(state=present)
  type: str
# Generated from tools/returns.yml: objects counts failures reachable
objects:
  description: What happened to each object, or in check mode what would.
  returned: success, and as far as it got after a failure
  type: list
  elements: dict
  contains:
    api_version: {description: The object's API group and version., type: str, sample: apps/v1}
    kind: {description: Its kind., type: str, sample: Deployment}
    namespace: {description: Its namespace. Empty if it has none., type: str, sample: shop}
    name: {description: Its name., type: str, sample: frontend}
    work: {description: The work that it belongs to. Empty if there is none., type: str, sample: shop}
    outcome:
      description: What happened to it. V(kept) is left alone on purpose.
      type: str
      choices: [created, configured, unchanged, deleted, kept, failed]
    reason: {description: Why., type: str, sample: differed from its manifest}
    code:
      description:
        - The reason, where a program may act on it, and otherwise empty.
        - V(adopted) existed before the work took it over, V(expired) outlived its time to live, V(foreign) belongs to
          someone else, V(hook) was run as a hook, V(in-use) is kept until a rollout ends, V(promoted) was taken
          over by M(hubspoke.k8s.promote), and V(withheld) was not written, over the fault of another.
      type: str
      version_added: 0.2.0
      choices: ["", adopted, expired, foreign, hook, in-use, promoted, withheld]
counts:
  description: How many objects had each outcome. An outcome that none had is left out.
  returned: success, and as far as it got after a failure
  type: dict
  sample: {created: 2, unchanged: 33}
failures:
  description: Each thing that went wrong. C(msg) is made of their texts.
  returned: when the task failed after its options were accepted
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    work: {description: The work concerned. Empty for the cluster itself., type: str, sample: shop}
    object: {description: The object concerned. Empty if there is none., type: str, sample: ConfigMap shop/a}
    text: {description: The cause., type: str}
reachable:
  description: Always V(false). It tells an outage from other failures.
  returned: when a server did not answer
  type: bool
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._hub.setup import set_up_hub, tear_down_hub
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {**_options.HUB, **_options.STATE, "hub_hash": {"type": "str"}}


def run(call: Call, report: Report) -> None:
    if call["state"] == "present":
        set_up_hub(call.hub, call["hub_hash"] or "", report, check=call.check)
    else:
        tear_down_hub(call.hub, report, check=call.check)


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
