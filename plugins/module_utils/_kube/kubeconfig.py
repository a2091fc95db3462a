"""Read and merge kubeconfig files by kubectl's rules."""

from __future__ import annotations

import base64
import gc
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from .._memo import shared
from .errors import InputError
from .resources import Object

_MAX_DEPTH = 100
_LOCAL_SETTINGS = {
    "cluster": ("certificate-authority",),
    "user": ("exec", "auth-provider", "tokenFile", "client-certificate", "client-key"),
}
_FastLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_FastLoader):
    """Load YAML with a limit on nesting, which would otherwise overflow the C loader's stack."""

    depth = 0

    def descend_resolver(self, parent: object, index: object) -> None:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise RecursionError

    def ascend_resolver(self) -> None:
        self.depth -= 1


# As in kubectl, a name that looks like a date or a time of day stays text.
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":bool", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"-?(0|[1-9]\d*)$"), "-0123456789")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?\d+\.\d+$"), "-0123456789")


def read_file(path: str, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "not a valid path")
        # A key or a whole kubeconfig pasted in place of its path must not be echoed.
        shown = "" if "\n" in path or "{" in path or len(path) > 400 else f" {path}"
        raise InputError(f"Cannot read {what}{shown}: {reason}. Give the path of a readable file.") from None


@dataclass(frozen=True)
class Entry:
    """Give typed access to the settings of a kubeconfig's cluster, user or context, or of a part of one."""

    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    where: str = ""
    file: str = ""  # empty for an inline kubeconfig
    name: str = ""

    def value(self, key: str, kind: type) -> Any:
        value = self.settings.get(key)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            expected = {str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}[kind]
            raise InputError(f"{key} of {self.where} must be {expected}.")
        return value

    def text(self, key: str) -> str:
        return str(self.value(key, str))

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(str(item) for item in self.value(key, list))

    def part(self, key: str) -> Entry:
        return Entry(self.value(key, dict), self.where, self.file, self.name)

    def parts(self, key: str) -> list[Entry]:
        return [Entry({key: item}, self.where, self.file).part(key) for item in self.value(key, list)]

    def path(self, key: str) -> str:
        """Return a setting as an absolute path. A relative one starts at the file that holds the entry."""
        path = self.text(key)
        return os.path.abspath(os.path.join(os.path.dirname(self.file), path)) if path else ""

    def content(self, key: str) -> bytes:
        """Return the bytes of `KEY-data`, or of the file that `KEY` names."""
        if encoded := self.text(f"{key}-data"):
            try:
                return base64.b64decode("".join(encoded.split()), validate=True)
            except ValueError:
                raise InputError(f"{key}-data of {self.where} is not valid base64.") from None
        return read_file(self.path(key), f"the {key} of {self.where},") if self.text(key) else b""


@dataclass(frozen=True)
class Kubeconfig:
    """This holds the contexts, clusters and users of one or more merged kubeconfig files."""

    source: str
    current_context: str
    contexts: dict[str, Entry]
    clusters: dict[str, Entry]
    users: dict[str, Entry]

    def context_names(self) -> str:
        names = sorted(self.contexts)
        return (", ".join(names[:20]) or "none") + (f" and {len(names) - 20} more" if len(names) > 20 else "")

    def select(self, name: str) -> tuple[Entry, Entry]:
        """Return the cluster and the user of a context. As in kubectl, an undefined user has no credentials."""
        if name not in self.contexts:
            raise InputError(f"There is no context {name!r} in {self.source}. Its contexts: {self.context_names()}.")
        context = self.contexts[name]
        cluster = context.text("cluster")
        if cluster not in self.clusters:
            raise InputError(f"Context {name!r} names the cluster {cluster!r}, which is not in {self.source}.")
        return self.clusters[cluster], self.users.get(context.text("user"), Entry())


def load_inline(document: Mapping[str, Any]) -> Kubeconfig:
    source = "the inline kubeconfig"
    return _merge([Entry(document, source)], source)


def load_files(paths: Sequence[str]) -> Kubeconfig:
    """Merge files: the first to define a name wins, and missing ones are skipped unless all are missing."""
    present = [path for path in paths if os.path.exists(path)] or paths[:1]

    def load() -> Kubeconfig:
        documents = [Entry(parse_file(path), f"kubeconfig {path}", path) for path in present]
        return _merge(documents, "kubeconfig " + ", ".join(present))

    return shared.once(("kubeconfig", *present), load)


def load_untrusted(content: bytes, source: str) -> Kubeconfig:
    """Load a kubeconfig that someone else wrote: it may run nothing, read nothing, and is never quoted."""
    document = Entry(_document(content, source, aliases=False), source)
    for kind, settings in _LOCAL_SETTINGS.items():
        for item in document.parts(f"{kind}s"):
            for setting in settings:
                if item.part(kind).settings.get(setting) not in (None, ""):
                    raise InputError(
                        f"Refusing {source}: its `{setting}` would run a program, read a file or call a service from "
                        "this machine. Store one that embeds its certificates and its token or key."
                    )
    config = _merge([document], source)
    contexts, clusters, users = (
        {name: replace(entry, where=source) for name, entry in entries.items()}
        for entries in (config.contexts, config.clusters, config.users)
    )
    return Kubeconfig(source, "", contexts, clusters, users)


def parse_file(path: str) -> Object:
    return _document(read_file(path, "kubeconfig"), path)


def _document(content: bytes, name: str, *, aliases: bool = True) -> Object:
    collecting = gc.isenabled()
    gc.disable()  # scanning the growing tree would double the time for a fleet's file
    try:
        document = _parse(content, name, aliases)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        # A value that does not fit its tag raises built-in errors. Any of the messages may quote a credential.
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise InputError(f"Cannot read {name}: the kubeconfig is not valid YAML or JSON{place}.") from None
    finally:
        if collecting:
            gc.enable()
    if not isinstance(document, dict | None):
        raise InputError(f"{name} is not a kubeconfig: expected a mapping with clusters, users and contexts.")
    return document or {}


def _parse(content: bytes, name: str, aliases: bool) -> object:
    try:
        return json.loads(content)
    except ValueError:
        # A few nested aliases expand to gigabytes.
        if not aliases and _has_alias(content):
            raise InputError(f"Refusing {name}: it uses YAML aliases. Store it with them written out.") from None
        return next(yaml.load_all(content, _Loader), None)  # kubectl reads the first document only


def _has_alias(content: bytes) -> bool:
    depth = 0
    for event in yaml.parse(content, _FastLoader):
        if isinstance(event, yaml.AliasEvent):
            return True
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:  # the scanner's time grows with the square of the depth
            raise RecursionError
    return False


def _merge(documents: Sequence[Entry], source: str) -> Kubeconfig:
    def named(kind: str) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for document in documents:
            for item in document.parts(f"{kind}s"):
                name = item.text("name")
                if name not in entries:
                    where = f"{kind} {name!r} in {document.where}"
                    entries[name] = Entry(item.value(kind, dict), where, document.file, name)
        return entries

    current = next(filter(None, (document.text("current-context") for document in documents)), "")
    return Kubeconfig(source, current, named("context"), named("cluster"), named("user"))
