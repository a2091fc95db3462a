"""Read a directory of Lua health checks in Argo CD's layout."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...module_utils._kube.errors import InputError
from ...module_utils._manifest.files import read_file

_SCRIPT = "health.lua"
_LAYOUT = f"Scripts go in GROUP/KIND/{_SCRIPT}, or for the core group in KIND/{_SCRIPT}."


def read_health_scripts(directory: str) -> dict[str, str]:
    """Return the text of each health script, keyed by its GROUP/KIND directory."""
    try:
        scripts = {place: _text(os.path.join(directory, place, _SCRIPT)) for place in _places(directory)}
    except OSError as error:
        raise InputError(
            f"`health_scripts`: {error.filename} cannot be read ({error.strerror}). Name a directory on the controller."
        ) from None
    if not scripts:
        raise InputError(f"`health_scripts`: {directory} holds no script. {_LAYOUT}")
    for place in scripts:
        if "." in place.rpartition("/")[2]:
            raise InputError(f"`health_scripts`: {directory}/{place}/{_SCRIPT} is for no kind. {_LAYOUT}")
    return scripts


def _places(directory: str) -> Iterator[str]:
    for outer in _subdirectories(directory):
        for place in (outer, *(f"{outer}/{inner}" for inner in _subdirectories(os.path.join(directory, outer)))):
            if _SCRIPT in os.listdir(os.path.join(directory, place)):
                yield place


def _subdirectories(directory: str) -> list[str]:
    with os.scandir(directory) as entries:
        return sorted(entry.name for entry in entries if entry.is_dir() and not entry.name.startswith("."))


def _text(path: str) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"`health_scripts`: {path} is not UTF-8 text. Save it as UTF-8.") from None
