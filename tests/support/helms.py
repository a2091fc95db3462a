"""Provide both major versions of Helm."""

from functools import cache
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries

MAJORS = (3, 4)
_VERSIONS = {3: "3.19", 4: "4"}


@cache
def directory(major: int) -> Path:
    """Return a directory that holds this major version of `helm`, installed on first use."""
    prefix = binaries.cache_directory() / f"helm-{_VERSIONS[major]}"
    binaries.install_once(prefix, [f"kubernetes-helm={_VERSIONS[major]}"])
    return prefix / "bin"
