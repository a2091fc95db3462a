#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""List a project's releases on a cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_history
short_description: List a project's releases on a cluster
version_added: 0.2.0
author: The hubspoke.k8s maintainers
description:
  - Reads the releases that the hub keeps. The spoke need not answer.
  - With O(only), lists those that changed one of these works.
options:
  cluster:
    description: The spoke's name. If unset, the host's name in the inventory.
    type: str
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.only
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
seealso:
  - module: hubspoke.k8s.work_rollback
"""

EXAMPLES = r"""
- name: Find out who last changed the shop on cluster1
  hubspoke.k8s.work_history:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    only: [shop]
  register: history
"""

RETURN = r"""
releases:
  description: The newest first. A text that was not recorded is empty.
  returned: success
  type: list
  elements: dict
  contains:
    number: {description: Its number on this cluster., type: int}
    started: {description: When it was published., type: str, sample: "2026-03-01T09:30:00Z"}
    by: {description: Who ran it., type: str}
    version: {description: The version of the sources., type: str, sample: v1.4.0}
    commit: {description: Their commit., type: str}
    message: {description: That commit's subject., type: str}
    url: {description: The job that ran it., type: str}
    stage: {description: The stage that the cluster was in., type: str}
    skipped_stages: {description: It was made with C(hubspoke_skip_stages)., type: bool}
    works: {description: "The works that it added, changed or removed.", type: list, elements: str}
    pins:
      description: The commit or digest of each remote source, as in RV(hubspoke.k8s.work_publish#module:pins).
      type: list
      elements: dict
      version_added: 0.3.0
    state:
      description:
        - How it ended. V(open) has not been seen to end, and V(abandoned) was replaced before it was wholly published.
      type: str
      choices: [open, succeeded, failed, rolled-back, abandoned]
    cause:
      description: Why it failed, a line for each cause. It holds no Secret's value.
      type: str
      version_added: 0.3.0
    reached: {description: How far all its works have got., type: str, choices: [none, applied, available, healthy]}
    current: {description: The hub holds it now., type: bool}
timeline:
  description: The releases, rollbacks and pauses, the newest first.
  returned: success
  type: list
  version_added: 0.3.0
  elements: dict
  contains:
    at: {description: When it happened., type: str, sample: "2026-03-01T09:30:00Z"}
    event: {description: What happened., type: str, choices: [release, rollback, pause, resume]}
    release: {description: The release that was made or rolled back. 0 for a pause., type: int}
    by: {description: Who did it., type: str}
    works: {description: The works concerned. V(*) is all., type: list, elements: str}
    reason: {description: "Why it was done, or why a release failed.", type: str}
# Generated from tools/returns.yml: pauses failures reachable
pauses:
  description: The pauses that bear on the task.
  returned: when something is paused
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    work: {description: The work. V(*) is the whole cluster., type: str, sample: shop}
    by: {description: Who paused it., type: str}
    reason: {description: Why., type: str}
    since: {description: When., type: str, sample: "2026-03-01T09:30:00Z"}
    until: {description: When it ends. Empty if only resuming ends it., type: str}
    project: {description: The project that has set it and can end it., type: str, version_added: 0.3.0}
    own_works_only: {description: It bears on no other project., type: bool, version_added: 0.3.0}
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
from ..module_utils._commands.history import list_releases
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.PROJECT,
    **_options.ONLY,
    "cluster": _options.SPOKE["cluster"],
}


def run(call: Call, report: Report) -> None:
    list_releases(call, report)


def main() -> None:
    # Ansible sends along only what is imported, and the controller may make any of these queries.
    from ..module_utils._ansible import run_as_module
    from ..module_utils._commands import queries  # noqa: F401

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
