#!/usr/bin/python
# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Publish a work for one cluster on the hub."""

from __future__ import annotations

DOCUMENTATION = r"""
module: manifestwork
short_description: Publish a work for one cluster on the hub
version_added: 0.1.0
author: The hubspoke.k8s maintainers (!UNKNOWN)
description:
  - Reads manifests on the controller, validates them and stores them as a ManifestWork in the cluster's namespace on
    the hub. M(hubspoke.k8s.work_apply), or a klusterlet, then delivers them.
  - If the sources hold only ManifestWorks, those for this cluster or for no namespace are published as they are.
  - Relative paths are looked up beside your role or playbook, then in the launch directory.
options:
  name:
    description: The work's name, of at most 188 characters. Optional if the sources hold only ManifestWorks.
    type: str
  state:
    description: V(absent) deletes the work. The next pass removes its objects.
    type: str
    choices: [present, absent]
    default: present
  labels:
    description: Labels for the ManifestWork itself.
    type: dict
  namespace:
    description: For namespaced manifests that name none.
    type: str
    default: default
  create_namespace:
    description: Add O(namespace) to the work as a C(CreateOnly) Namespace.
    type: bool
    default: false
  cluster_scoped_kinds:
    description:
      - Custom kinds, as C(Kind.group), that must not get O(namespace).
      - Needed only on an agent cluster, for kinds whose CRD is in none of the works published together.
    type: list
    elements: str
  manifests:
    description: Manifests given inline, as a list of dictionaries or as YAML text. Ansible templates them.
    type: raw
  src:
    description:
      - A file or directory, or a list of them, read as C(kubectl apply --recursive) would and never templated.
        Files may be encrypted with Ansible Vault.
    type: raw
  template:
    description: A Jinja template, or a list of them, rendered with the host's variables.
    type: raw
  url:
    description:
      - A URL, or a dictionary of C(url), C(token), C(checksum), C(ca_cert), C(allow_http_token) and C(timeout), or a
        list of either. Each is fetched once per run, and never templated.
      - An error status, an HTML page, a truncated or empty answer or a wrong checksum publishes nothing.
    type: raw
  kustomize:
    description:
      - A directory, or a dictionary of C(path), C(load_restrictor) and C(timeout), or a list of either.
      - Built by C(kustomize), or else by C(kubectl kustomize).
    type: raw
  helm:
    description:
      - A dictionary of C(chart_ref), C(chart_repo_url), C(chart_version), C(release_name), C(release_namespace),
        C(release_values), C(values_files), C(kube_version), C(api_versions) and C(timeout), or a list of them.
      - Rendered by C(helm template), with its CRDs. The release's name and namespace default to the work's.
      - Install and upgrade hooks become ordinary objects. Test, delete and rollback hooks are dropped.
    type: raw
  patches:
    description:
      - A list of dictionaries of C(target), C(patch) and optionally C(type), applied in order after all sources.
      - C(patch) is a merge patch (a dictionary) or a JSON patch (a list). One that matches nothing is an error.
      - C(target) takes C(kind), C(name), C(namespace), C(group), C(version), C(api_version) and C(label_selector).
    type: raw
  delete_option:
    description: The work's C(spec.deleteOption), as Open Cluster Management spells it.
    type: dict
  manifest_configs:
    description: The work's C(spec.manifestConfigs).
    type: list
    elements: dict
  executor:
    description: The work's C(spec.executor).
    type: dict
  preflight:
    description: When the work is already applied and changes, dry-run the changes and write none if one is refused.
    type: bool
    default: true
  recreate:
    description: Delete an object and create it again when an immutable field changes, instead of failing.
    type: bool
    default: false
  delete_data:
    description: Let pruning and deletion remove Namespaces, CRDs, PersistentVolumes and their claims too.
    type: bool
    default: false
  depends_on:
    description: Works of the same cluster that must be healthy before this one is applied or changed.
    type: list
    elements: str
  size_limit:
    description: The most bytes of manifests in one ManifestWork. The default is that of Open Cluster Management.
    type: int
    default: 512000
extends_documentation_fragment:
  - hubspoke.k8s.common
  - hubspoke.k8s.common.spoke
  - hubspoke.k8s.common.verify_spoke
  - hubspoke.k8s.common.project
  - hubspoke.k8s.common.history
"""

EXAMPLES = r"""
- name: Publish the shop for cluster1
  hubspoke.k8s.manifestwork:
    hub:
      kubeconfig: hub.kubeconfig
    cluster: cluster1
    name: shop
    namespace: shop
    create_namespace: true
    src: manifests/shop/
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
generations:
  description: The generation of each work that is now published.
  returned: success
  type: dict
  sample: {shop: 3}
replaced:
  description: For each work that changed, the revision that it had before, or 0 if it is new.
  returned: success
  type: dict
removed:
  description: The works that were deleted. The next pass removes their objects.
  returned: success
  type: list
  elements: str
"""

from ..module_utils import _options
from ..module_utils._call import Call
from ..module_utils._manifest.changes import Report
from ..module_utils._work.commands import publish_works

ARGUMENT_SPEC: _options.Spec = {
    **_options.HUB,
    **_options.SPOKE,
    **_options.VERIFY_SPOKE,
    **_options.PROJECT,
    **_options.HISTORY,
    **_options.WORK,
}


def run(call: Call, report: Report) -> None:
    publish_works(call, report)


if __name__ == "__main__":
    from ..module_utils._adapter import run_as_module

    run_as_module(run)
