"""Find and read the manifest files that a path names."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable

from .._kube.errors import InputError
from .limits import MAX_BYTES, check_size

_EXTENSIONS = (".yaml", ".yml", ".json")
_SETTINGS_OF_SOPS = (".sops.yaml", ".sops.yml")
_OPTION_FOR_MARKER = {
    "kustomization.yaml": "kustomize",
    "kustomization.yml": "kustomize",
    "Kustomization": "kustomize",
    "Chart.yaml": "helm",
}


def manifest_files(path: str, check_link: Callable[[str, bool], object] = lambda *_: None) -> list[str]:
    """List the one file that a path names, or a directory's manifests in the order of `kubectl apply -R -f`.

    `check_link` gets each link in the directory, and whether it is about to be followed.
    """
    try:
        files = _walk(path, check_link) if stat.S_ISDIR(os.stat(path).st_mode) else [path]
    except (OSError, ValueError) as error:
        raise _unreadable(getattr(error, "filename", path), error) from None
    if not files:
        raise InputError(f"{path}: the directory holds no .yaml, .yml or .json file. Check the path.")
    return files


def read_file(path: str) -> bytes:
    """Return the content of a regular file within the size limit."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a regular file. Save the manifests to a file and name that.")
        check_size(status.st_size, path)
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    check_size(len(content), path)  # it may have grown meanwhile
    return content


def _walk(root: str, check_link: Callable[[str, bool], object]) -> list[str]:
    files = []
    seen = {os.path.realpath(root)}
    pending = _entries(root)
    while pending:
        entry = pending.pop()
        is_directory = os.path.isdir(entry.path)
        is_manifest = entry.name.lower().endswith(_EXTENSIONS) and entry.name not in _SETTINGS_OF_SOPS
        desired = _is_entered(entry) if is_directory else is_manifest
        if entry.is_symlink():
            check_link(entry.path, desired)
        if not desired or (real := os.path.realpath(entry.path)) in seen:
            continue
        seen.add(real)
        if is_directory:
            pending += _entries(entry.path)
        else:
            files.append(entry.path)
    return files


def _is_entered(directory: os.DirEntry[str]) -> bool:
    if directory.name.startswith("."):
        return False
    # kubectl follows no link to a directory, but a mounted ConfigMap's subdirectories are links into ..data.
    return not directory.is_symlink() or os.readlink(directory.path).startswith("..data/")


def _entries(directory: str) -> list[os.DirEntry[str]]:
    """List a directory in reverse order of name, for popping. Refuse a kustomization or a chart."""
    with os.scandir(directory) as listing:
        entries = sorted(listing, key=lambda entry: os.fsencode(entry.name), reverse=True)
    for entry in entries:
        if option := _OPTION_FOR_MARKER.get(entry.name):
            raise InputError(
                f"{directory}: the directory holds a {entry.name}, so its files are not plain manifests. "
                f"Give it to the `{option}` option instead."
            )
    return entries


def _unreadable(path: str, error: OSError | ValueError) -> InputError:
    cause = error.strerror if isinstance(error, OSError) else "not a valid path"
    return InputError(f"{path}: cannot be read ({cause}). Check the path and its permissions.")
