"""Provide the objects that the tools deliver: read from the user's files, or generated."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents

Object = dict[str, Any]
CRD = "CustomResourceDefinition"
# kubectl reads these as a boolean or a number, and PyYAML would not quote them all.
_AMBIGUOUS = re.compile(r"[yYnN]|[-+.0-9][-+.\w]*")


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = '"' if _AMBIGUOUS.fullmatch(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def write(objects: list[Object], path: Path) -> Path:
    """Write one YAML file that every tool reads alike. A bare `=`, which kubernetes.core refuses, comes out quoted."""
    path.write_text(yaml.dump_all(objects, Dumper=_Dumper), encoding="utf-8")
    return path


def read(path: Path) -> list[Object]:
    """Read the user's manifests, without any APIService: with no pod behind it, it would break discovery."""
    files = sorted(path.rglob("*.y*ml")) if path.is_dir() else [path]
    objects = [one.body for file in files for one in read_documents(file.read_bytes(), str(file))]
    if not objects:
        raise SystemExit(f"{path} holds no manifests.")
    return [one for one in objects if one["kind"] != "APIService"]


def containers(manifest: Object) -> list[Object]:
    return list(manifest["spec"]["template"]["spec"]["containers"]) if manifest["kind"] == "Deployment" else []


def with_new_image(objects: list[Object]) -> list[Object]:
    changed = copy.deepcopy(objects)
    next(container for one in changed for container in containers(one))["image"] = "registry.example/changed:2.0"
    return changed


def multiplied(objects: list[Object], times: int) -> list[Object]:
    return [
        {**one, "metadata": {**one["metadata"], "name": f"{one['metadata']['name']}-{number}"}}
        for number in range(times)
        for one in objects
    ]


def one_of_each_kind(objects: list[Object]) -> list[Object]:
    return list({one["kind"]: one for one in objects}.values())


def config_maps(count: int, prefix: str = "settings") -> list[Object]:
    data = {f"key{number}": "value" for number in range(20)}
    return [_object("v1", "ConfigMap", f"{prefix}-{number}", data=data) for number in range(count)]


def small() -> list[Object]:
    """Generate a shop of 35 objects."""
    return [*config_maps(2), *services(11)]


def large() -> list[Object]:
    """Generate an operator's bundle: ten big CRDs, their resources, roles and services."""
    field = {"type": "string", "description": "What this field is for, at the length that operators use. " * 3}
    spec = {"type": "object", "properties": {f"field{number}": dict(field) for number in range(1200)}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    objects = list(services(30))
    for number in range(10):
        kind, plural = f"Widget{number}", f"widget{number}s"
        definition = {
            "group": "bench.example",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        rules = [{"apiGroups": ["bench.example"], "resources": [plural], "verbs": ["get"]}]
        objects += [
            _object("apiextensions.k8s.io/v1", CRD, f"{plural}.bench.example", spec=definition),
            _object("rbac.authorization.k8s.io/v1", "ClusterRole", plural, rules=rules),
            _object("bench.example/v1", kind, "sample", spec={"field0": "value"}),
        ]
    return objects


def services(count: int, prefix: str = "service") -> Iterator[Object]:
    for name in (f"{prefix}{number}" for number in range(count)):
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


def _object(api_version: str, kind: str, name: str, **fields: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
