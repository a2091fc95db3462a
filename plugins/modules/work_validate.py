#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Validate the works that a variable places on a cluster, without any cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_validate
short_description: Validate the works that a variable places on a cluster, without any cluster
version_added: 0.2.0
author: The hubspoke.k8s maintainers
description:
  - Reads the sources of the works that select this host, compiles them as M(hubspoke.k8s.work_publish) does, and
    reports all their faults at once.
  - It runs on the controller, needs no credentials for the hub or the spoke, and writes nothing. A source that is a
    URL or a remote chart is still downloaded.
  - What only a server can tell, such as a misspelt field, takes M(hubspoke.k8s.work_deploy) in check mode.
attributes:
  check_mode:
    description: Does the same, since it writes nothing.
    support: full
  diff_mode:
    description: Returns no diff.
    support: none
options:
  cluster:
    description: The spoke's name. If unset, the host's name in the inventory.
    type: str
  variable:
    description: The name of the variable that lists the works, without braces, as for M(hubspoke.k8s.work_publish).
    type: str
    default: hubspoke_works
extends_documentation_fragment:
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.only
  - hubspoke.k8s.common.request
  - hubspoke.k8s.common.repositories
seealso:
  - module: hubspoke.k8s.work_publish
"""

EXAMPLES = r"""
- name: Validate this host's share of the works
  hubspoke.k8s.work_validate:
  vars:
    hubspoke_works:
      - name: shop
        clusters: prod:&eu
        namespace: shop
        src: manifests/shop/
"""

RETURN = r"""
validated:
  description: How many manifests each work has.
  returned: success
  type: dict
  sample: {shop: 35}
# Generated from tools/returns.yml: failures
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
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._manifest.changes import Report
from ..module_utils._model.scope import Scope
from ..module_utils._options import names_in
from ..module_utils._publish.offline import compile_offline
from ..module_utils._publish.placement import unmatched_terms

ARGUMENT_SPEC: _options.Spec = {
    **_options.REPOSITORIES,
    "cluster": _options.SPOKE["cluster"],
    "variable": _options.LISTED["variable"],
    **_options.PROJECT,
    **_options.ONLY,
}


def run(call: Call, report: Report) -> None:
    prepared = call.prepared.desired_state
    for term in unmatched_terms(prepared):
        if term.is_unknown_name:
            outlook = " Unless the hub does, the work will be refused." if term.excludes else ""
            report.warn(f"{term.place}, which the inventory does not know.{outlook}")
    compiled = compile_offline(prepared, call["cluster"])
    named = (work for work in compiled.present if Scope(only=names_in(call["only"])).admits(*work.names))
    report.values["validated"] = {work.name: len(work.manifests) for work in named}


def main() -> None:
    from ..module_utils._ansible import run_as_module

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
