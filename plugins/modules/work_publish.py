#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Publish all the works that a variable places on a cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: work_publish
short_description: Publish all the works that a variable places on a cluster
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Takes a list of works, each with C(clusters) and the options of M(hubspoke.k8s.manifestwork), and publishes those
    that select this host. An entry is templated only for the hosts that it selects.
  - All are read and validated before any is published, and they are published in an order that lets an object move
    from one to another without being deleted.
options:
  wait:
    description: What the sync will wait for, so that a work whose health a klusterlet cannot report is refused now.
    type: str
    choices: [auto, none, applied, available, healthy]
  state:
    description: V(absent) ignores the list and deletes all of the project's works for the cluster.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.verify_spoke
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.store
  - hubspoke.k8s.common.history
  - hubspoke.k8s.common.redeploy
  - hubspoke.k8s.common.rendering
  - hubspoke.k8s.common.rollout
  - hubspoke.k8s.common.listed
  - hubspoke.k8s.common.only
  - hubspoke.k8s.common.budget
  - hubspoke.k8s.common.windows
  - hubspoke.k8s.common.orphan
  - hubspoke.k8s.common.release_info
  - hubspoke.k8s.common.secrets
  - hubspoke.k8s.common.repositories
attributes:
  check_mode:
    support: full
    details: A later M(hubspoke.k8s.work_apply) plans for what this task would have published.
  diff_mode:
    support: partial
    details: Only on an agent cluster. On others, M(hubspoke.k8s.work_apply) shows the change of each object.
seealso:
  - module: hubspoke.k8s.manifestwork
  - module: hubspoke.k8s.work_apply
  - module: hubspoke.k8s.work_deploy
"""

EXAMPLES = r"""
- name: Publish this host's share of the works, and delete those that are no longer listed
  hubspoke.k8s.work_publish:
    hub:
      kubeconfig: hub.kubeconfig
    prune: true
  vars:
    hubspoke_works:
      - name: shop
        clusters: prod:&eu
        namespace: shop
        create_namespace: true
        src: manifests/shop/

- name: Delete all the works of a project
  hubspoke.k8s.work_publish:
    hub: "{{ hubspoke_hub }}"
    project: preview
    state: absent
"""

RETURN = r"""
# Generated from tools/returns.yml: objects counts generations replaced removed release failures reachable
# pauses deferred
# held pins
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
generations:
  description: The generation of each work that is now published.
  returned: success
  type: dict
  sample: {shop: 3}
replaced:
  description: For each work that changed, the revision that it had before, or 0 if it is new.
  returned: success
  type: dict
  sample: {shop: 2}
removed:
  description: The works that were deleted. The next sync removes their objects.
  returned: success
  type: list
  elements: str
release:
  description: The number of the project's current release on the cluster. 0 if none is recorded.
  returned: success
  type: int
  version_added: 0.2.0
  sample: 4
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
deferred:
  description: When the cluster may next get the release. In check mode, the changes are shown all the same.
  returned: when O(windows) hold a new release back
  type: str
  version_added: 0.2.0
  sample: "2026-03-02T22:00:00+01:00"
held:
  description: The works that a rollback or a later commit has kept from getting their new content.
  returned: if there are any
  type: list
  version_added: 0.3.0
  elements: str
pins:
  description:
    - What each remote source stood for. Each entry has C(work), C(kind) (V(git), V(oci), V(chart) or V(url)), C(url),
      C(chart), the C(ref) or C(semver) that was asked for, the C(version) that it led to, and the commit or digest as
      C(revision).
    - A C(url) source is listed only under a lock.
  returned: when the works were published, or in check mode would be
  type: list
  version_added: 0.3.0
  elements: dict
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._commands.works import publish_works
from ..module_utils._manifest.changes import Report

ARGUMENT_SPEC: _options.Spec = {
    **_options.REPOSITORIES,
    **_options.HUB,
    **_options.SPOKE,
    **_options.SECRETS,
    **_options.VERIFY_SPOKE,
    **_options.PROJECT,
    **_options.STORE,
    **_options.HISTORY,
    **_options.REDEPLOY,
    **_options.RENDERING,
    **_options.ROLLOUT,
    **_options.LISTED,
    "wait": _options.WAIT["wait"],
    **_options.STATE,
    **_options.ONLY,
    **_options.BUDGET,
    **_options.WINDOWS,
    **_options.ORPHAN,
    **_options.RELEASE_INFO,
}


def run(call: Call, report: Report) -> None:
    publish_works(call, report)


def main() -> None:
    # Ansible sends along only what is imported, and the controller may make any of these queries.
    from ..module_utils._ansible import run_as_module
    from ..module_utils._commands import queries  # noqa: F401

    run_as_module(ARGUMENT_SPEC, run)


if __name__ == "__main__":
    main()
