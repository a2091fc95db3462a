"""Read what a chart consists of, however it was packed."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from typing import Any

import yaml

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._memo import cached_property
from .files import IGNORE_FILE, Files, SizeBudget, read_archive

MAX_NESTING = 10
# They say how the other files were chosen, which those show themselves.
_BOOKKEEPING = ("Chart.lock", "requirements.lock", IGNORE_FILE)


class Contents:
    """This holds a chart's files, metadata and subcharts."""

    def __init__(self, source: Files | bytes, size_budget: SizeBudget, place: str = "", depth: int = 0) -> None:
        """Read a chart from a directory's files or from an archive. `place` is its path in the outermost chart."""
        if depth > MAX_NESTING:
            raise InputError(f"its subcharts are nested more than {MAX_NESTING} levels deep.")
        if isinstance(source, bytes):
            source = read_archive(source, place.removesuffix("/") or "it", size_budget)
        self._place = place
        self.files: Files = {}
        nested: dict[str, Any] = {}
        for path, content in sorted(source.items()):
            top, _, below = path.partition("/")
            entry, _, rest = below.partition("/")
            if top != "charts":
                self.files[path] = content
            elif entry.startswith(("_", ".")):
                continue
            elif rest:
                nested.setdefault(f"{entry}/", {})[rest] = content
            elif entry.endswith(".tgz"):
                nested[entry] = content
        # By the name of an archive in charts/, or that of a directory with a slash.
        self.subcharts = {
            entry: Contents(inner, size_budget, f"{place}charts/{entry.removesuffix('/')}/", depth + 1)
            for entry, inner in nested.items()
        }

    @cached_property
    def metadata(self) -> Object:
        return self._mapping("Chart.yaml") | self._mapping("requirements.yaml")

    @property
    def dependencies(self) -> list[dict[str, str]]:
        return self._dependencies(self.metadata)

    @property
    def locked(self) -> list[dict[str, str]]:
        return self._dependencies(self._mapping("Chart.lock") | self._mapping("requirements.lock"))

    @property
    def digest(self) -> str:
        # Packing rewrites Chart.yaml, so only what it says counts.
        own = {
            path: hashlib.sha256(content).hexdigest()
            for path, content in self.files.items()
            if path not in ("Chart.yaml", *_BOOKKEEPING)
        }
        parts = [_filled(self._mapping("Chart.yaml")), own, sorted(one.digest for one in self.subcharts.values())]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    @property
    def crds(self) -> list[bytes]:
        return [
            content
            for chart in self.charts()
            for path, content in chart.files.items()
            if path.startswith("crds/") and os.path.splitext(path)[1].lower() in (".yaml", ".yml", ".json")
        ]

    def charts(self) -> Iterator[Contents]:
        """Yield this chart and all its subcharts, at any depth."""
        yield self
        for subchart in self.subcharts.values():
            yield from subchart.charts()

    def _mapping(self, name: str) -> Object:
        """Parse one of the chart's YAML files with every scalar as text, as a version must be."""
        try:
            content = self.files.get(name, b"")
            _check_extent(content, f"{self._place}{name}")
            value = yaml.load(content, yaml.CBaseLoader) or {}
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line = f" (line {mark.line + 1})" if mark else ""
            raise InputError(f"{self._place}{name} is not valid YAML{line}.") from None
        if not isinstance(value, dict):
            raise InputError(f"{self._place}{name} is not a mapping. Write `key: value` lines.")
        return value

    def _dependencies(self, holder: Object) -> list[dict[str, str]]:
        entries = _filled(holder).get("dependencies", [])
        if not (isinstance(entries, list) and all(isinstance(one, dict) and "name" in one for one in entries)):
            raise InputError(f"`dependencies` of {self._place}Chart.yaml or its lock must be a list, each with a name.")
        return [{key: str(one.get(key, "")) for key in ("name", "version", "repository", "alias")} for one in entries]


def _check_extent(content: bytes, name: str) -> None:
    """Refuse YAML that nests too deeply or whose aliases expand too far, since PyYAML limits neither."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(content, yaml.CBaseLoader):
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        if len(opened) > 50 or total > 100_000:
            raise InputError(f"{name} is nested too deeply or expands too far.")


def _filled(value: Any) -> Any:
    """Return a value without its empty, null and false fields."""
    if isinstance(value, dict):
        return {key: _filled(one) for key, one in value.items() if one and one not in ("null", "~", "false")}
    return [*map(_filled, value)] if isinstance(value, list) else value
