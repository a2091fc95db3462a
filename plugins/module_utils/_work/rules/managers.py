"""Classify field managers. A client that names none is known by its User-Agent, up to the first slash."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache

from ..model.work import DEFAULT_MANAGER

Named = tuple[str, ...] | None  # the managers that the user names

KNOWN = "known"  # stands for the three lists below; docs/applying.md gives the source of each name
_KUBECTL = ("kubectl", "kubectl-*")
_CONSOLES = ("k9s", "k9s.exe", "node-fetch", "Freelens", "dashboard", "Mozilla")
_DEPLOYERS = (
    *("OpenAPI-Generator", "helm", "helm.exe", "argocd-controller", "argocd-application-controller"),
    *("kustomize-controller", "helm-controller", "Terraform", "HashiCorp", "terraform-provider-*"),
)
_KUBERNETES = (
    *("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"),
    "clusterrole-aggregation-controller",
)


class Role(Enum):
    """These are the kinds of field manager, which decide whose fields we take over."""

    EDITOR = auto()  # its fields are always taken over
    CONSOLE = auto()  # likewise, but the first release left them
    DEPLOYER = auto()  # its fields are taken over at adoption
    KUBERNETES = auto()
    WORK = auto()  # this work or another
    UNKNOWN = auto()


TOOLS = (Role.EDITOR, Role.CONSOLE, Role.DEPLOYER)


@lru_cache(maxsize=1024)
def role_of(manager: str, named: Named = None) -> Role:
    """Classify a field manager. The user's wildcards never match Kubernetes' own managers, or another work's."""

    def is_among(patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(manager, pattern) for pattern in patterns)

    if manager.startswith(DEFAULT_MANAGER):
        return Role.WORK
    if manager in _KUBERNETES:
        return Role.KUBERNETES
    if manager == "before-first-apply" or is_among(named or ()):
        return Role.EDITOR
    if named is not None and KNOWN not in named:
        return Role.UNKNOWN
    known = ((Role.EDITOR, _KUBECTL), (Role.CONSOLE, _CONSOLES), (Role.DEPLOYER, _DEPLOYERS))
    return next((role for role, patterns in known if is_among(patterns)), Role.UNKNOWN)
