"""Complete a chart directory's dependencies, in memory.

`helm dependency build` would write to the directory, refuse a repository that was never added, and update the rest.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ... import _run_store
from .contents import MAX_NESTING, Contents
from .files import Files, SizeBudget, read_directory


@dataclass(frozen=True)
class Missing:
    """This names a chart dependency that is not in `charts/` yet."""

    name: str
    version: str
    repository: str


@dataclass
class Directory:
    """This holds a chart with its `file://` dependencies in place, and what is left to download."""

    files: Files
    summary: Object
    is_complete: bool  # as it lies on disk
    missing: dict[str, Missing] = field(default_factory=dict)  # by the path that the archive is to have
    repositories: set[str] = field(default_factory=set)  # of all dependencies, missing or not


def assembled(path: str, size_budget: SizeBudget, check: Callable[[str], object], depth: int = 0) -> Directory:
    """Read a chart directory and its `file://` dependencies. `check` refuses a path that must not be followed."""
    if depth > MAX_NESTING:
        raise InputError(f"the `file://` dependencies of {path} form a circle. Check their Chart.yaml.")
    files = read_directory(path, size_budget, check)
    summary = summarized(files)
    outdated = tuple(f"charts/{entry}" for entry in summary["outdated"])
    kept = {name: content for name, content in files.items() if not name.startswith(outdated)}
    directory = Directory(kept, summary, not summary["missing"], repositories=set(summary["repositories"]))
    for one in (Missing(*entry) for entry in summary["missing"]):
        place = f"charts/{hashlib.sha256(repr(one).encode()).hexdigest()[:12]}"
        if not one.repository.startswith("file://"):
            directory.missing[f"{place}.tgz"] = one
            continue
        source = os.path.normpath(os.path.join(path, one.repository.removeprefix("file://")))
        inner = assembled(source, size_budget, check, depth + 1)
        name, version = inner.summary["name"], inner.summary["version"]
        if name != one.name or not satisfies(version, one.version):
            raise InputError(f"it depends on {one.name} {one.version}, but {source} is {name} {version}.")
        directory.files |= {f"{place}/{name}": content for name, content in inner.files.items()}
        directory.missing |= {f"{place}/{name}": missing for name, missing in inner.missing.items()}
        directory.repositories |= inner.repositories
    return directory


def summarized(source: Files | bytes) -> Object:
    """Return a chart's name, version, digest and missing dependencies. The same bytes are parsed once per run."""
    key = hashlib.sha256()
    for name, content in sorted(source.items()) if isinstance(source, dict) else [("", source)]:
        key.update(b"%s\0%d\0" % (os.fsencode(name), len(content)))
        key.update(content)
    summary: Object = _run_store.once("chart-summary", key.digest(), partial(_summary, source))
    return summary


def _summary(source: Files | bytes) -> Object:
    chart = Contents(source, SizeBudget())
    declared = chart.dependencies
    missing = [
        Missing(one["name"], _locked_version(chart, one), one["repository"])
        for one in declared
        if one["repository"] and not any(_serves(subchart, one) for subchart in chart.subcharts.values())
    ]
    return {
        "name": str(chart.metadata.get("name", "")),
        "version": str(chart.metadata.get("version", "")),
        "digest": chart.digest,
        "repositories": [one["repository"] for one in declared if one["repository"][:7] not in ("", "file://")],
        "missing": [(one.name, one.version, one.repository) for one in dict.fromkeys(missing)],
        "outdated": [
            entry
            for entry, subchart in chart.subcharts.items()
            if any(one.name == subchart.metadata.get("name") for one in missing)
            and not any(_serves(subchart, one) for one in declared)
        ],
    }


def _serves(subchart: Contents, dependency: dict[str, str]) -> bool:
    name, version = subchart.metadata.get("name"), str(subchart.metadata.get("version"))
    return name == dependency["name"] and satisfies(version, dependency["version"])


def _locked_version(chart: Contents, dependency: dict[str, str]) -> str:
    """Return a dependency's locked version if Chart.yaml still allows it and it is no directory, or else its range."""
    if not dependency["repository"].startswith("file://"):
        for one in chart.locked:
            if one["name"] == dependency["name"] and satisfies(one["version"], dependency["version"]):
                return one["version"]
    return dependency["version"]


# Decide, without starting helm, whether a dependency's version is in the range that Chart.yaml asks for.


_VERSION = r"v?([\dxX*]+(?:\.[\dxX*]+){0,2})(?:-([\w.-]+))?(?:\+[\w.-]+)?"
_TERM = re.compile(rf"(!=|[<>]=?|=[<>]?|~>?|\^)?\s*{_VERSION}")


def satisfies(version: str, constraint: str) -> bool:
    """Tell whether a version meets a constraint.

    A pre-release counts as its release, unless a term names one. What cannot be read passes, for Helm to judge.
    """
    own = re.fullmatch(_VERSION, version)
    if not own or _TERM.sub("", constraint).strip(" ,|-"):
        return True
    numbers = (*_numbers(own[1]), 0, 0, 0)[:3]
    return any(
        all(_holds(numbers, own[2] or "", *term) for term in _TERM.findall(alternative))
        for alternative in re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", constraint).split("||")
    )


def _holds(numbers: tuple[int, ...], suffix: str, operator: str, bound_text: str, bound_suffix: str) -> bool:
    bound = _numbers(bound_text)
    own, other = (numbers[: len(bound)], _rank(suffix)), (bound, _rank(bound_suffix))
    is_exact = len(bound) == 3 and (bound_suffix or operator in ("", "=", "!="))
    order = (own > other) - (own < other) if is_exact else (own[0] > bound) - (own[0] < bound)
    if operator.startswith("~"):
        return order >= 0 and numbers[: len(bound[:2])] == bound[:2]
    if operator == "^":
        fixed = next((place + 1 for place, number in enumerate(bound) if number), len(bound))
        return order >= 0 and numbers[:fixed] == bound[:fixed]
    return order != 0 if operator == "!=" else "<=>"[order + 1] in (operator or "=")


def _numbers(text: str) -> tuple[int, ...]:
    """Return the numbers of a version up to its first wildcard."""
    return tuple(map(int, re.findall(r"\d{1,20}", re.split(r"[xX*]", text)[0])))


def _rank(suffix: str) -> tuple[bool, list[tuple[bool, int, str]]]:
    return not suffix, [(not part.isdigit(), len(part) * part.isdigit(), part) for part in suffix.split(".")]
