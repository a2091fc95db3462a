"""List what a kustomization, or the configuration of a built-in plugin, makes Kustomize read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object

# A resource or a plugin is a file or a directory. A secret is a file that becomes a part of a Secret.
Role = Literal["resource", "plugin", "secret", "file"]

_FILES = ("crds", "configurations", "patchesstrategicmerge", "path", "paths", "targetfilepath")
_WITH_PATH = ("patches", "patchesjson6902", "replacements", "openapi")
_PLUGINS = ("generators", "transformers", "validators")


class Reference(NamedTuple):
    """A reference is a path or a URL as it is written, or the text of an inline patch or plugin."""

    text: str
    role: Role


def fields_of(value: Any) -> Object:
    """Return a mapping with its keys in lower case, because Kustomize takes them in any."""
    fields = {key.casefold(): item for key, item in value.items()} if isinstance(value, dict) else {}
    if fields and len(fields) < len(value):
        raise InputError("two of its fields differ only in case. Keep one.")
    return fields


def values_of(fields: Object, *names: str) -> list[Any]:
    """Return what some fields hold, with each list unpacked."""
    found = (fields[name] for name in names if fields.get(name) not in (None, ""))
    return [item for one in found for item in (one if isinstance(one, list) else [one]) if item is not None]


def text_of(value: Any) -> str:
    if not isinstance(value, str | None):
        raise InputError("a path, or a chart's name or version, is not a string. Check the indentation, or quote it.")
    return value or ""


def references_of(fields: Object) -> Iterator[Reference]:
    def named(holder: Object, role: Role, *names: str) -> Iterator[Reference]:
        return (Reference(text_of(one), role) for one in values_of(holder, *names))

    def generated(generator: Object, role: Role) -> Iterator[Reference]:
        yield from named(generator, role, "envs", "env")
        yield from (Reference(one.text.split("=", 1)[-1], role) for one in named(generator, role, "files"))

    yield from named(fields, "resource", "resources", "bases", "components")
    yield from named(fields, "plugin", *_PLUGINS)
    yield from named(fields, "file", *_FILES)
    yield from generated(fields, "secret" if fields.get("kind") == "SecretGenerator" else "file")
    for entry in values_of(fields, *_WITH_PATH):
        yield from named(fields_of(entry), "file", "path")
    for entry in values_of(fields, "secretgenerator"):
        yield from generated(fields_of(entry), "secret")
    for entry in values_of(fields, "configmapgenerator"):
        yield from generated(fields_of(entry), "file")


def charts_of(fields: Object) -> list[Object]:
    """Return the charts, each with the settings that they share."""
    if fields.get("kind") == "HelmChartInflationGenerator":
        return [fields]
    if fields.get("helmchartinflationgenerator"):
        raise InputError("`helmChartInflationGenerator` is not supported. List the charts in `helmCharts`.")
    shared = fields_of(fields.get("helmglobals"))
    homes = {name: shared.get(name) for name in ("charthome", "confighome")}
    return [fields_of(one) | homes for one in values_of(fields, "helmcharts")]


def copies_values(fields: Object) -> bool:
    """Tell whether it may copy a value from one object to another."""
    return bool(values_of(fields, "replacements", "vars"))
