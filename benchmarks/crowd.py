"""Fill a real hub with very many clusters, each a copy of one that a real deploy has reached."""

from __future__ import annotations

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.live import LiveStateReader
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.drift import generation_mark
from ansible_collections.hubspoke.k8s.plugins.module_utils._call import Call
from ansible_collections.hubspoke.k8s.plugins.module_utils._hub.api import CLUSTERS, WORKS
from ansible_collections.hubspoke.k8s.plugins.module_utils._hub.binding import read_binding
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.discovery import Discovery
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.resources import NAMESPACES, SECRETS, Resource
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.applied_work import LAST_APPLIED
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.request import ClusterRequest, SyncMode
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.scope import ALL_WORKS
from ansible_collections.hubspoke.k8s.plugins.module_utils._publish.read import list_works
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.access import HUB
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import url
from ansible_collections.hubspoke.k8s.plugins.module_utils._spoke.applied_works import list_applied_works

from .arena import Fleet
from .replay import replayed
from .tools import Job
from .workload import Object


class Crowd:
    """Copy one deployed cluster many times on the hub, and replay its spoke for each copy."""

    def __init__(self, job: Job) -> None:
        """Take as the model the one spoke that `job` has been deployed to."""
        self._arena, ((self._model, kubeconfig),) = job.arena, job.fleet.kubeconfigs.items()
        self._hub_options = json.loads(job.fleet.inventory.read_text())["all"]["vars"]["hubspoke_hub"]
        options = {"hub": self._hub_options, "spoke": {"kubeconfig": str(kubeconfig)}, "cluster": self._model}
        cluster = Call(options, True, False, {}, print).cluster
        works = list_works(cluster)
        (self._work,), spoke = works.values(), cluster.spoke
        state_reader = LiveStateReader(
            spoke, Discovery(spoke), read_binding(cluster), list_applied_works(spoke), ClusterRequest()
        )
        self._spoke_view = state_reader.live_state(works, ALL_WORKS, SyncMode.APPLY)
        self._originals: list[tuple[Resource, Object]] = [
            (NAMESPACES, cluster.hub.request("GET", NAMESPACES.path(name=self._model))),
            (CLUSTERS, cluster.registration or {}),
            *((SECRETS, secret) for secret in cluster.store_of("").listed.values()),
            (WORKS, self._work.body),
        ]
        self._notes: dict[str, dict[str, str]] = {}

    @contextmanager
    def fleet(self, clusters: int) -> Iterator[Fleet]:
        names = [f"replayed-{number}" for number in range(clusters)]
        new = [name for name in names if name not in self._notes]
        with ThreadPoolExecutor(4) as pool:
            self._notes |= zip(new, map(self._notes_for, pool.map(self._copy, new)), strict=True)
        server, directory = self._arena.sandbox.servers()[self._model], self._arena.home / self._arena.unique("crowd")
        with replayed(server, self._notes) as port:
            spoke = {"host": url(port) + "/{{ inventory_hostname }}", "ca_cert": str(server.ca_file), "api_key": "any"}
            variables = {"hubspoke_hub": self._hub_options, "hubspoke_spoke": spoke}
            directory.mkdir()
            inventory = directory / "inventory.json"
            inventory.write_text(json.dumps({"spokes": {"vars": variables, "hosts": dict.fromkeys(names)}}))
            yield Fleet(inventory, {})

    def _copy(self, name: str) -> str:
        """Copy the model cluster's hub objects under a new name, and return the uid of its work."""
        hub = self._arena.apis[HUB]
        for resource, original in self._originals:
            metadata = {key: original["metadata"].get(key) for key in ("name", "labels", "annotations", "finalizers")}
            metadata |= {"namespace": name} if resource.namespaced else {"name": name}
            namespace = name if resource.namespaced else ""
            made = hub.request(
                "POST", f"{resource.path(namespace)}?fieldManager=hubspoke", original | {"metadata": metadata}
            )
            if resource in (CLUSTERS, WORKS):
                path = resource.path(namespace, metadata["name"], "status")
                hub.request("PATCH", f"{path}?fieldManager=hubspoke", {"status": original["status"]})
        return str(made["metadata"]["uid"])

    def _notes_for(self, uid: str) -> dict[str, str]:
        """Compute a copy's AppliedManifestWork annotations, whose fingerprints are keyed with its work's uid."""
        live_state, drift, self._work.uid = self._spoke_view.live_state, self._spoke_view.drift, uid
        found = ((resource, live_state.objects[resource.key]) for resource in live_state.active_resources)
        marks = sorted(mark for resource, obj in found for mark in drift.marks(resource, obj, obj))
        last_applied = replace(
            live_state.applied_works[self._work.name].last_applied,
            applied=generation_mark(self._work),
            fingerprints=marks,
        )
        return {LAST_APPLIED: json.dumps(last_applied.as_stored())}
