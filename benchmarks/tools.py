"""The contenders. Each delivers the arena's manifests to every spoke, as its users would."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from .arena import Arena

_HERE = Path(__file__).resolve().parent
_CACHE = _HERE.parent / ".cache"
_PEER = _CACHE / "kubernetes-core"


@dataclass(frozen=True)
class Tool:
    title: str
    deliver: Callable[[Arena], None]
    install: Callable[[], None] | None = None


def _play(arena: Arena, programs: Path, playbook: str | Path, variables: object, **environment: str) -> None:
    options = [f"--inventory={arena.sandbox.inventory}", f"--forks={arena.forks}"]
    arena.run([programs / "ansible-playbook", playbook, *options, "--extra-vars", json.dumps(variables)], **environment)


def _hubspoke(arena: Arena) -> None:
    variables = {"hubspoke_works": [{"name": "bench", "src": str(arena.manifests)}]}
    programs, collections = Path(sys.executable).parent, str(_CACHE / "collections")
    _play(arena, programs, "hubspoke.k8s.deploy", variables, ANSIBLE_COLLECTIONS_PATH=collections)


def _kubernetes_core(arena: Arena) -> None:
    variables = {"manifests": str(arena.manifests)}
    # It keeps its discovery cache in the temporary directory.
    environment = {"ANSIBLE_PIPELINING": "true", "TMPDIR": str(arena.home)}
    _play(arena, _PEER / "bin", _HERE / "kubernetes_core.yml", variables, **environment)


def _install_kubernetes_core() -> None:
    """It ships in PyPI's `ansible`; the libraries under it are the releases that we run on."""
    same_libraries = [f"{name}=={version(name)}" for name in ("ansible-core", "cryptography")]
    if not (_PEER / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", _PEER], check=True)
    subprocess.run([_PEER / "bin" / "pip", "install", "--quiet", "ansible", "kubernetes", *same_libraries], check=True)


def _kubectl(arena: Arena) -> None:
    arena.kubectl_everywhere("apply", "--server-side", "--filename", arena.manifests)


TOOLS = {
    "hubspoke": Tool("`hubspoke.k8s.deploy`", _hubspoke),
    "kubernetes.core": Tool("`kubernetes.core.k8s`, server-side apply", _kubernetes_core, _install_kubernetes_core),
    "kubectl": Tool("`kubectl apply --server-side`, in parallel", _kubectl),
}
