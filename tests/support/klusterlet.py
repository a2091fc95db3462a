"""Stand in for Open Cluster Management's agent: join a cluster, take over AppliedManifestWorks and write status."""

import hashlib

from support.site import CLUSTERS, RECORDS, works_path

AGENT_ID = "klusterlet-uid"


def _true(kind, **more):
    return {
        "type": kind,
        "status": "True",
        "reason": "StandIn",
        "message": "",
        "lastTransitionTime": "2024-01-01T00:00:00Z",
        **more,
    }


def join(site):
    site.hub.patch(f"{CLUSTERS}/{site.cluster}/status", {"status": {"conditions": [_true("ManagedClusterJoined")]}})


def record_path(site, work):
    return f"{RECORDS}/{hashlib.sha256(site.hub.url.encode()).hexdigest()}-{work}"


def serve(site, work):
    """Report a work as applied, and return the AppliedManifestWork that the klusterlet inherited, if any."""
    generation = site.work(work)["metadata"]["generation"]
    conditions = [_true(kind, observedGeneration=generation) for kind in ("Applied", "Available")]
    site.hub.patch(works_path(site.cluster, work) + "/status", {"status": {"conditions": conditions}})
    if site.spoke.get(record_path(site, work)):
        return site.spoke.patch(record_path(site, work), {"spec": {"agentID": AGENT_ID}})
    return None
