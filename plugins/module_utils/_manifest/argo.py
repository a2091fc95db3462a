"""Read Argo CD's sync options. Its sync waves are in `order`, and its hooks in `hooks`."""

from __future__ import annotations

from .._kube.resources import Object
from .hooks import listed_in

NO_PRUNE = frozenset({"Prune=false", "Prune=confirm"})  # nobody is there to confirm
NO_DELETE = frozenset({"Delete=false", "Delete=confirm"})
FORCE = "Force=true"
_HONOURED = {"Prune=false", "Delete=false", FORCE, "ServerSideApply=true"}


def sync_options(obj: Object) -> frozenset[str]:
    return frozenset(listed_in(obj, "argocd.argoproj.io/sync-options"))


def unhonoured_options(manifest: Object) -> list[str]:
    return sorted(sync_options(manifest) - _HONOURED)
