"""Ask a server what an account may do."""

from __future__ import annotations

from .client import Client
from .resources import Object


def is_allowed(client: Client, kind: str, spec: Object) -> bool:
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec}
    path = f"/apis/authorization.k8s.io/v1/{kind.lower()}s"
    answer = client.request("POST", path, review, query={"dryRun": "All"})
    return bool((answer.get("status") or {}).get("allowed"))
