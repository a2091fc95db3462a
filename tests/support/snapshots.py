"""Capture the state of a namespace, to show that nothing in it was touched."""


def snapshot(spoke, namespace):
    """Return the specs, by uid, that must not change when a workload is adopted."""
    kinds = (f"/api/v1/namespaces/{namespace}/services", f"/api/v1/namespaces/{namespace}/pods")
    kinds += tuple(
        f"/apis/{api}/namespaces/{namespace}/{plural}"
        for api, plural in (("apps/v1", "deployments"), ("apps/v1", "replicasets"), ("batch/v1", "jobs"))
    )
    return {one["metadata"]["uid"]: one["spec"] for path in kinds for one in spoke.items(path)}
