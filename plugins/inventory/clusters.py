# Copyright: The hubspoke.k8s maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Spokes from a kubeconfig, the hub, Cluster API or Rancher."""

from __future__ import annotations

DOCUMENTATION = r"""
name: clusters
short_description: Spokes from a kubeconfig, the hub, Cluster API or Rancher
version_added: 0.1.0
author: The hubspoke.k8s maintainers
description:
  - Adds each cluster to the group C(spokes), with its connection in C(hubspoke_spoke).
  - Expressions can use the host variables C(hubspoke_cluster_name), C(hubspoke_cluster_id),
    C(hubspoke_cluster_namespace), C(hubspoke_cluster_labels) and C(hubspoke_cluster_state).
  - The state is Cluster API's phase, Rancher's state, or for a ManagedCluster V(Available), V(Unavailable), V(Unknown)
    or V(Deleting). It is empty for a context.
  - Reads any C(.yml) or C(.yaml) file whose O(plugin) names it. Relative paths start beside that file.
  - A failed listing, an unknown option or two clusters with one host name end the command with exit status 1.
  - No variable holds a credential. Hosts refer to this file instead, and tasks read it on the controller.
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: The name of this plugin.
    type: str
    required: true
    choices: [hubspoke.k8s.clusters]
  source:
    description: Where the clusters are listed.
    type: str
    required: true
    choices:
      kubeconfig: The contexts of O(kubeconfig).
      managed_clusters: The hub's ManagedClusters, each reached through the context of its name.
      capi: The hub's Cluster API Clusters, each reached through its kubeconfig Secret.
      rancher: Rancher's clusters, each reached through Rancher's proxy.
  hub:
    description:
      - The connection to the hub, with the keys of O(hubspoke.k8s.hub#module:hub). It sets C(hubspoke_hub).
      - Values may be vaulted or use lookups and extra variables.
    type: dict
  rancher:
    description:
      - The connection to Rancher, for O(source=rancher). It has the keys of
        O(hubspoke.k8s.push_registration#module:rancher), without C(cluster_id).
      - Values may be vaulted or use lookups and extra variables.
      - Without credentials, E(RANCHER_TOKEN), or E(RANCHER_USERNAME) and E(RANCHER_PASSWORD), are used if
        E(RANCHER_URL) is that URL.
    type: dict
  kubeconfig:
    description:
      - The path of the spokes' kubeconfig, or a list of paths, for the sources V(kubeconfig) and V(managed_clusters).
      - The default is E(KUBECONFIG), then C(~/.kube/config).
    type: raw
  namespaces:
    description: For the source V(capi), list only these namespaces.
    type: list
    elements: str
    default: []
  label_selector:
    description: Keep the clusters that match, spelt as for C(kubectl --selector) or as a dictionary of labels.
    type: raw
  names:
    description: Keep the clusters whose own name matches one of these shell patterns.
    type: list
    elements: str
    default: ["*"]
  exclude_names:
    description: Leave out the clusters whose own name matches one of these shell patterns.
    type: list
    elements: str
    default: []
  conditions:
    description: Keep the clusters for which all these expressions are true. One that fails is an error.
    type: list
    elements: str
    default: []
  hostname:
    description:
      - An expression for the host's name, which is the cluster's name on the hub. The default is its own name.
      - A name that is no DNS label becomes one, followed by eight digits of its SHA-256.
    type: str
"""

EXAMPLES = r"""
---
# Every context of a kubeconfig but the hub's
plugin: hubspoke.k8s.clusters
source: kubeconfig
kubeconfig: fleet.kubeconfig
exclude_names: [hub]
hub:
  kubeconfig: fleet.kubeconfig
  context: hub
---
# Cluster API's finished clusters, in groups such as env_prod
plugin: hubspoke.k8s.clusters
source: capi
hub:
  kubeconfig: hub.kubeconfig
label_selector: env in (prod,staging)
conditions:
  - hubspoke_cluster_state == 'Provisioned'
keyed_groups:
  - key: hubspoke_cluster_labels.env
    prefix: env
---
# Rancher's clusters but its own
plugin: hubspoke.k8s.clusters
source: rancher
rancher:
  url: https://rancher.example.com
  token: "{{ lookup('ansible.builtin.file', 'rancher.token') }}"
exclude_names: [local]
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from ansible.errors import AnsibleError, AnsibleParserError

from ..module_utils._kube.connection import hub_connection
from ..module_utils._kube.errors import HubspokeError, InputError
from ..module_utils._kube.resources import Object
from ..plugin_utils._ansible.inventory import ConstructedInventory
from ..plugin_utils._input.label_selector import requirements
from ..plugin_utils._input.validation import plain
from ..plugin_utils._inventory import connections, listing
from ..plugin_utils._inventory.listing import Found
from ..plugin_utils._inventory.names import host_name

_GROUP = "spokes"
_ONLY_FOR = {"namespaces": ("capi",), "rancher": ("rancher",), "kubeconfig": ("kubeconfig", "managed_clusters")}


class InventoryModule(ConstructedInventory):
    NAME = connections.PLUGIN

    def verify_file(self, path: str) -> bool:
        return path.endswith((".yml", ".yaml")) and bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._path = os.path.abspath(plain(path))
        document = connections.load(loader, self._path)
        if document is None:
            raise AnsibleParserError(f"The `plugin` of {path} is not {self.NAME}.")
        try:
            self._configure(document)
            self.inventory.add_group(_GROUP)
            for variables in self._selected(self._list(may_use_cache=cache)):
                self._add(variables)
        except Exception as error:
            # Ansible turns any Exception into a warning, and a playbook then succeeds on no hosts.
            kind = "" if isinstance(error, HubspokeError | AnsibleError) else f"{type(error).__name__}: "
            self.display.error(f"Inventory {path}: {kind}{error}", wrap_text=False)
            raise SystemExit(1) from None

    def _configure(self, document: Mapping[str, Any]) -> None:
        # First, because Ansible's own complaint about an option quotes its value.
        self._hub, self._rancher, self._kubeconfig = (
            connections.read(self.loader, self._path, document, name) for name in ("hub", "rancher", "kubeconfig")
        )
        if unknown := sorted(map(str, document.keys() - self.option_definitions.keys())):
            raise InputError(f"Unsupported option: {', '.join(unknown)}. See `ansible-doc -t inventory {self.NAME}`.")
        self.read_options(self._path)
        self._source = self.get_option("source")
        for name, sources in _ONLY_FOR.items():
            if name in document and self._source not in sources:
                raise InputError(f"`{name}` has no effect on the source {self._source}. Remove it.")
        if self._source == "rancher" and not self._rancher:
            raise InputError("The source rancher needs `rancher`, with its `url`.")
        if self._source == "kubeconfig" and not self._kubeconfig:
            paths = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
            self._kubeconfig = {"kubeconfig": [os.path.abspath(os.path.expanduser(one)) for one in paths if one]}
        if not isinstance(self._kubeconfig.get("kubeconfig", []), list) or self._kubeconfig.get("kubeconfig") == []:
            raise InputError("`kubeconfig` must be a path or a list of paths.")

    def _list(self, *, may_use_cache: bool) -> list[Found]:
        if self._source == "kubeconfig":
            return listing.contexts(self._kubeconfig["kubeconfig"])
        namespaces = plain(self.get_option("namespaces"))
        fetch: Callable[[], list[Found]]
        if self._source == "rancher":
            server, fetch = self._rancher["url"], partial(listing.rancher_clusters, self._rancher)
        else:
            hub = hub_connection(self._hub, os.environ)
            server, fetch = hub.server, partial(listing.managed_clusters, hub)
            if self._source == "capi":
                fetch = partial(listing.capi_clusters, hub, namespaces)
        if not self.get_option("cache"):
            return fetch()
        question = hashlib.sha256(json.dumps([self._source, server, namespaces]).encode()).hexdigest()[:16]
        key = f"{self.get_cache_key(self._path)}_{question}"
        found: list[Found] | None = plain(self.cache.get(key)) if may_use_cache else None
        if found is None:
            found = self.cache[key] = fetch()
        return found

    def _selected(self, clusters: list[Found]) -> Iterator[Object]:
        selector = plain(self.get_option("label_selector"))
        desired = requirements(selector) if selector else []
        for cluster in sorted(clusters, key=lambda one: (one["name"], one["id"])):
            is_named = self._matches(cluster, "names") and not self._matches(cluster, "exclude_names")
            if is_named and all(one.is_met(cluster["labels"]) for one in desired):
                variables = self._variables(cluster)
                if all(self._holds(condition, variables) for condition in self.get_option("conditions")):
                    yield variables

    def _matches(self, cluster: Found, option: str) -> bool:
        return any(fnmatchcase(cluster["name"], pattern) for pattern in self.get_option(option))

    def _holds(self, condition: str, variables: Object) -> bool:
        outcome = self._evaluate(condition, variables)
        if not isinstance(outcome, bool):
            raise InputError(f"The condition `{condition}` is neither true nor false. Write a comparison or a test.")
        return outcome

    def _evaluate(self, expression: str, variables: Object) -> object:
        try:
            return self.composed(expression, variables)
        except AnsibleError as error:
            raise InputError(f"`{expression}` fails for cluster {variables['hubspoke_cluster_id']}: {error}") from None

    def _variables(self, cluster: Found) -> Object:
        variables = {f"hubspoke_cluster_{name}": value for name, value in cluster.items()}
        variables["hubspoke_spoke"] = self._route(cluster["id"])
        if self._hub:
            variables["hubspoke_hub"] = connections.shown(self._hub, self._path)
        return dict(self.as_data(variables))

    def _route(self, identifier: str) -> Object:
        if self._source == "capi":
            return {"capi_cluster": identifier}
        if self._source == "rancher":
            return {"rancher": {**connections.shown(self._rancher, self._path), "cluster_id": identifier}}
        return {**self._kubeconfig, "context": identifier}

    def _host_name(self, variables: Object) -> str:
        expression, own = self.get_option("hostname"), variables["hubspoke_cluster_name"]
        name = self._evaluate(expression, variables) if expression else own
        if not name or not isinstance(name, str):
            raise InputError(f"Cluster {variables['hubspoke_cluster_id']} gets no text as its name. Check `hostname`.")
        host = host_name(plain(name))
        if self._source == "managed_clusters" and host != own:
            raise InputError(f"The ManagedCluster {own} cannot be the host {host}. Add it to `exclude_names`.")
        return host

    def _add(self, variables: Object) -> None:
        host = self._host_name(variables)
        earlier = self.inventory.hosts[host].vars if host in self.inventory.hosts else {}
        if "hubspoke_spoke" in earlier:
            raise InputError(
                f"Two clusters would be the host {host}: {variables['hubspoke_cluster_id']}, and "
                f"{earlier.get('hubspoke_cluster_id', 'one')} from {earlier.get('inventory_file')}. "
                "Set `hostname` to tell them apart, or filter one out."
            )
        self.inventory.add_host(host, _GROUP)
        for name, value in variables.items():
            self.inventory.set_variable(host, name, value)
        self.construct(host, variables)
