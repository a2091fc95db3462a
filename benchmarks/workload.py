"""The manifests that every tool delivers, as one file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

_SERVICES = 11


def bundle(paths: Sequence[Path]) -> str:
    """The given files and directories, in order; without any, a generated shop of 35 objects."""
    if not paths:
        return yaml.safe_dump_all(_shop())
    files = [file for path in paths for file in (sorted(path.rglob("*.y*ml")) if path.is_dir() else [path])]
    return "\n---\n".join(file.read_text(encoding="utf-8") for file in dict.fromkeys(files))


def _shop() -> Iterator[dict[str, Any]]:
    for name in ("settings", "features"):
        yield _object("v1", "ConfigMap", name, data={f"key{number}": "value" for number in range(20)})
    for name in (f"service{number}" for number in range(_SERVICES)):
        container = {
            "name": "server",
            "image": f"registry.example/shop/{name}:1.0",
            "ports": [{"containerPort": 8080}],
            "env": [{"name": f"PEER_{peer}", "value": f"service{peer}:80"} for peer in range(4)],
            "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        pod = {"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}}
        yield _object("v1", "ServiceAccount", name)
        yield _object("apps/v1", "Deployment", name, spec={"selector": {"matchLabels": {"app": name}}, "template": pod})
        yield _object("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})


def _object(api_version: str, kind: str, name: str, **fields: object) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
