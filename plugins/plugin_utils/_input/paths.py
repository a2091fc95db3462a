"""Resolve a user's relative path: beside their own role or playbook, then in the launch directory."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ...module_utils._options import CERTIFICATE_OPTIONS

_OUR_DIRECTORIES = tuple(f"{Path(__file__).resolve().parents[3] / part}{os.sep}" for part in ("playbooks", "roles"))


def is_inside_collection(path: str) -> bool:
    """Tell whether a path is in our own playbooks or roles. A checkout's examples and tests count as users' files."""
    return (os.path.realpath(path) + os.sep).startswith(_OUR_DIRECTORIES)


class UserPaths:
    """Look up a user's relative paths in their own role and playbook directories, then in the launch directory."""

    def __init__(self, directories: Iterable[str]) -> None:
        own = [
            os.path.abspath(directory) for directory in directories if directory and not is_inside_collection(directory)
        ]
        self.directories = list(dict.fromkeys([*own, os.getcwd()]))

    def find(self, path: str, subdirectory: str = "files") -> str:
        """Return the first candidate path that exists, or else the very first, so that an error names a place."""
        path = os.path.expanduser(path)
        candidates = [
            os.path.join(directory, between, path) for directory in self.directories for between in ("", subdirectory)
        ]
        return os.path.normpath(next(filter(os.path.exists, candidates), candidates[0]))

    def destination(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.directories[0], os.path.expanduser(path)))

    def in_connection(self, connection: dict[str, object]) -> dict[str, object]:
        resolved: dict[str, object] = {
            name: self.find(path)
            for name in CERTIFICATE_OPTIONS
            if isinstance(path := connection.get(name), str) and path
        }
        if isinstance(rancher := connection.get("rancher"), dict):
            resolved["rancher"] = self.in_connection(rancher)
        kubeconfig = connection.get("kubeconfig")
        if isinstance(kubeconfig, str) and not ("\n" in kubeconfig or kubeconfig.startswith("{")):
            kubeconfig = kubeconfig.split(os.pathsep)
        if isinstance(kubeconfig, list):
            return {**connection, **resolved, "kubeconfig": [self.find(str(path)) for path in kubeconfig if path]}
        return {**connection, **resolved}
