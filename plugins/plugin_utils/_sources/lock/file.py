"""Read and write the lock file."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

import yaml

from ....module_utils._kube.errors import InputError
from ....module_utils._manifest.files import read_file
from ..entries import shown_path
from .model import Pin, RemoteSource

FORMAT = 1
MAX_BYTES = 1 << 20
_HEADER = "# The playbook hubspoke.k8s.lock writes this file. Commit it with the project.\n"
_REMEDY = "Restore it from version control, or delete it and run the playbook hubspoke.k8s.lock."
_CONFLICT = re.compile(r"(?m)^(?:<{7}|>{7}|={7}|\|{7})(?:\s|$)")
_LATER_FORMAT = re.compile(r"(?m)^format: *([0-9]{1,9})\s*$")
_SHA256 = "sha256:[0-9a-f]{64}"


class _Keys(NamedTuple):
    """These are the file's words for the fields of one kind of pin."""

    url: str
    ref: str
    revision: str
    pattern: str  # of the revision


_KINDS: dict[Literal["git", "oci", "chart", "url"], _Keys] = {
    "git": _Keys("git", "ref", "commit", "[0-9a-f]{40}|[0-9a-f]{64}"),
    "oci": _Keys("oci", "ref", "digest", _SHA256),
    "chart": _Keys("repository", "ref", "digest", _SHA256),
    "url": _Keys("url", "request", "checksum", _SHA256),
}


class _DamagedError(Exception):
    """The file is not what `as_text` writes. The text says where, and quotes nothing."""


def as_text(pins: Iterable[Pin]) -> str:
    """Give each pin a paragraph, in the order of their URLs, so that an update changes only its own lines."""
    ordered = sorted(pins, key=lambda pin: (pin.source.url, pin))
    entries = [yaml.safe_dump([_entry(pin)], sort_keys=False, width=MAX_BYTES) for pin in ordered]
    return f"{_HEADER}format: {FORMAT}\nsources:{'' if entries else ' []'}\n" + "\n".join(entries)


def _entry(pin: Pin) -> dict[str, str]:
    source, keys = pin.source, _KINDS[pin.source.kind]
    asked = {"chart": source.chart, keys.url: source.url, keys.ref: source.ref, "semver": source.semver}
    found = {"version": pin.version, keys.revision: pin.revision}
    return {key: text for key, text in (asked | found).items() if text or key == keys.url}


def text_in(path: str) -> str:
    """Return the file's text, without a byte order mark and with plain line ends."""
    if os.path.isdir(path):
        raise InputError(f"`hubspoke_lock` (`lock`) names the directory {shown_path(path)}. Name a file.")
    if not os.path.exists(path):
        raise InputError(f"The lock file {shown_path(path)} does not exist. Run the playbook hubspoke.k8s.lock.")
    if len(content := read_file(path)) > MAX_BYTES:
        raise InputError(f"The lock file {shown_path(path)} is over the limit of 1 MiB. Check `hubspoke_lock`.")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"The lock file {shown_path(path)} is not UTF-8 text. {_REMEDY}") from None


def pins_in(text: str, path: str) -> list[Pin]:
    name = f"The lock file {shown_path(path)}"
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise InputError(
            f"{name} has a merge conflict at line {line}. Take either side, and run the playbook hubspoke.k8s.lock."
        )
    if (stated := _LATER_FORMAT.search(text)) and int(stated[1]) > FORMAT:
        raise InputError(f"{name} has format {stated[1]}, and this version reads {FORMAT}. Upgrade hubspoke.k8s.")
    try:
        return _pins(yaml.compose(text, yaml.BaseLoader))  # nodes keep `1.10` as text, and show a repeated key
    except _DamagedError as error:
        cause = str(error)
    except yaml.MarkedYAMLError as error:
        cause = f"line {error.problem_mark.line + 1 if error.problem_mark else 1} is not valid YAML"
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        cause = "it is not valid YAML"
    raise InputError(f"{name} is damaged: {cause}. {_REMEDY}")


def _pins(document: yaml.Node | None) -> list[Pin]:
    top = _mapping(document) if isinstance(document, yaml.MappingNode) else {}
    if top.keys() != {"format", "sources"} or top["format"].value != str(FORMAT):
        raise _DamagedError(f"it must have `format: {FORMAT}` and `sources`, and nothing else")
    if not isinstance(top["sources"], yaml.SequenceNode):
        raise _DamagedError("`sources` must be a list")
    pins: dict[RemoteSource, Pin] = {}
    for node in top["sources"].value:
        pin = _pin(node)
        if pins.setdefault(pin.source, pin) is not pin:
            raise _DamagedError(f"{_place(node)} pins a source for the second time")
    return list(pins.values())


def _place(node: yaml.Node) -> str:
    return f"the entry at line {node.start_mark.line + 1}"


def _mapping(node: yaml.Node) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _DamagedError(f"{_place(node)} is not a dictionary")
    found = {key.value: value for key, value in node.value if isinstance(key, yaml.ScalarNode)}
    if len(found) != len(node.value):
        raise _DamagedError(f"{_place(node)} repeats a key")
    return found


def _pin(node: yaml.Node) -> Pin:
    entry = {key: value.value for key, value in _mapping(node).items()}
    if not all(isinstance(text, str) and text.isprintable() for text in entry.values()):
        raise _DamagedError(f"{_place(node)} has a value that is not one line of text")
    kind = next((kind for kind, keys in _KINDS.items() if keys.url in entry), None)
    if kind is None:
        raise _DamagedError(f"{_place(node)} has none of {', '.join(keys.url for keys in _KINDS.values())}")
    keys = _KINDS[kind]
    asked = (entry.pop(key, "") for key in (keys.url, "chart", keys.ref, "semver"))
    pin = Pin(RemoteSource(kind, *asked), entry.pop(keys.revision, ""), entry.pop("version", ""))
    if not re.fullmatch(keys.pattern, pin.revision):
        raise _DamagedError(f"{_place(node)} lacks a whole `{keys.revision}`")
    if entry or pin.version.startswith("-"):
        raise _DamagedError(f"{_place(node)} has {'an unknown key' if entry else 'an invalid `version`'}")
    return pin


def write(path: str, text: str) -> None:
    """Replace the file in one step, through a link if it is one."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".hubspoke-{os.urandom(8).hex()}")
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(draft, "x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"The lock file {shown_path(path)} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)
