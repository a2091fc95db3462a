"""Reading a work's sources on the controller. What they hold never passes through Ansible's templating."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ansible.parsing.vault import is_encrypted

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.document import Document
from ...module_utils._manifest.download import shown_url
from ...module_utils._manifest.files import manifest_files, read_file
from ...module_utils._manifest.reading import inline_documents
from ...module_utils._options import Spec
from .._input.validation import validated
from .context import Context
from .helm.charts import Chart
from .helm.options import HELM
from .helm.orders import Order
from .helm.values import Values
from .kustomize import KUSTOMIZE, kustomized
from .parsing import parse_once
from .patches import Patches
from .urls import URL, url_content

TEMPLATE: Spec = {
    "path": {"type": "raw", "required": True},
    "variable_start_string": {"type": "str"},
    "variable_end_string": {"type": "str"},
}


_T = TypeVar("_T")


class Material(NamedTuple):
    """What a work's sources hold. Its charts are rendered later, when the cluster can be asked."""

    documents: list[Document]
    orders: list[Order]
    patches: Patches


class Sources:
    """Faults are collected, not raised, so that one run shows them all."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.faults: list[str] = []
        self.paths: list[str] = []

    def read(self, options: Object, work: str) -> Material:
        readers: dict[str, Callable[[Any], list[Document]]] = {
            "src": self._files,
            "template": self._template,
            "url": self._url,
            "kustomize": self._kustomize,
        }
        known_faults = len(self.faults)
        documents = []
        if options["manifests"]:
            origin = f"`manifests` of {work}"
            documents += self._required(origin, partial(inline_documents, _as_list(options["manifests"]), origin))
        for option, reader in readers.items():
            for number, source in enumerate(_as_list(options[option]), start=1):
                name = source if option in ("src", "template") and _is_path(source) else f"entry {number}"
                documents += self._required(f"`{option}` of {work} ({name})", partial(reader, source))
        orders = [
            one
            for source in _as_list(options["helm"])
            for one in self._collecting(partial(self._helm, options, source))
        ]
        patches = Patches(_as_list(options["patches"]), work, options["namespace"], self._context.environ)
        if len(self.faults) == known_faults:  # a patch would miss the objects of a source that failed
            documents = self._collecting(partial(patches.applied, documents))
            self.faults += [] if orders or len(self.faults) > known_faults else patches.faults()
        return Material(documents, orders if len(self.faults) == known_faults else [], patches)

    def _required(self, origin: str, read: Callable[[], list[Document]]) -> list[Document]:
        known_faults = len(self.faults)
        documents = self._collecting(read)
        if not documents and len(self.faults) == known_faults:
            self.faults.append(f"{origin} holds no manifests; to remove a work, set `state: absent`")
        return documents

    def _collecting(self, read: Callable[[], list[_T]]) -> list[_T]:
        try:
            return read()
        except InputError as error:
            self.faults += str(error).splitlines()
            return []

    def _path(self, source: object, option: str, subdirectory: str) -> str:
        if not _is_path(source):
            raise InputError(f"`{option}` must be a path, or a list of paths; content belongs in `manifests`")
        self.paths.append(self._context.paths.find(str(source), subdirectory))
        return self.paths[-1]

    def _files(self, source: object) -> list[Document]:
        paths = manifest_files(self._path(source, "src", "files"))
        return [document for path in paths for document in self._collecting(partial(self._file, path))]

    def _file(self, path: str) -> list[Document]:
        return parse_once(self._decrypted(path), _shown(path))

    def _decrypted(self, path: str) -> bytes:
        content = read_file(path)
        return self._context.decrypted(path) if is_encrypted(content[:64]) else content

    def _url(self, source: object) -> list[Document]:
        options = _entry("url", URL, source)
        return parse_once(url_content(self._context, options), shown_url(options["url"]), is_third_party=True)

    def _kustomize(self, source: object) -> list[Document]:
        options = _entry("kustomize", KUSTOMIZE, source)
        if "://" in options["path"]:
            raise InputError("`kustomize` takes a directory. List a remote base in its kustomization.yaml.")
        directory = self._path(options["path"], "kustomize", "files")
        origin = f"kustomization {_shown(directory)}"
        text = kustomized(self._context, directory, options, origin)
        return parse_once(text.encode(errors="surrogateescape"), f"{origin} (rendered)")

    def _helm(self, work: Object, source: object) -> list[Order]:
        options = _entry("helm", HELM, source)
        chart = Chart(options, self._context.paths, self._context.environ)
        release, namespace = options["release_name"] or work["name"], options["release_namespace"] or work["namespace"]
        if not release:
            raise InputError(f"{chart.origin}: set `release_name`, or the work's `name`.")
        if work["renamed_from"] and not options["release_name"]:
            raise InputError(
                f"{chart.origin}: its release is named after the work, so a rename would replace its objects. "
                f"Set `release_name: {work['renamed_from']}`."
            )
        files = [self._decrypted(self._path(path, "values_files", "files")) for path in options["values_files"] or []]
        return [Order(chart, Values(files, options["release_values"] or {}), options, release, namespace)]

    def _template(self, source: object) -> list[Document]:
        options = _entry("template", TEMPLATE, source)
        path = self._path(options.pop("path"), "template", "templates")
        read_file(path)  # for its checks and its errors
        text = self._context.rendered(path, {name: text for name, text in options.items() if text}, _shown(path))
        origin = f"{_shown(path)} (rendered)"
        return parse_once(text.encode(), origin) if isinstance(text, str) else inline_documents(_as_list(text), origin)


def _entry(option: str, spec: Spec, source: object) -> Object:
    """A string stands for the first of the options."""
    first = next(iter(spec))
    given = {first: source} if isinstance(source, str) else source
    if not isinstance(given, dict):
        raise InputError(f"Each entry of `{option}` must be a string, or a dictionary of: {', '.join(spec)}.")
    try:
        options = validated(spec, given)
    except InputError as error:
        raise InputError(f"`{option}`: {error}") from None
    if not options[first]:
        raise InputError(f"`{option}`: `{first}` is empty.")
    return options


def _is_path(source: object) -> bool:
    """A manifest given in place of its path must not be echoed as a missing file."""
    return (
        isinstance(source, str) and source != "" and "\n" not in source and not source.lstrip().startswith(("{", "["))
    )


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _shown(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative
