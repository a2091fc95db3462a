"""Apply the `images` option by Kustomize's rules, without a process for each cluster and chart."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.document import Document

_TAG_AND_DIGEST = r"(:[a-zA-Z0-9_.{}-]*)?(@[a-zA-Z0-9]+([.+_-][a-zA-Z0-9]+)*:[a-zA-Z0-9_.{}-]*)?\Z"
_PARTS = re.compile(r"((?:[^/]+/)?[^:@]*)(?::([^@]*))?(?:@(.*))?", re.DOTALL)  # a registry may have a port
_LISTS = ("containers", "initContainers")
# Kustomize visits these after all containers. None stands for each item of a list.
_PATHS = [
    (*pod, *field)
    for pod in (("spec",), ("spec", "template", "spec"))
    for field in (*((name, None, "image") for name in _LISTS), ("volumes", None, "image", "reference"))
]


class Image:
    """Replace the name, tag or digest of the images that one entry of `images` matches."""

    def __init__(self, entry: Object, origin: str) -> None:
        if not isinstance(entry["new_tag"], str | None):
            raise InputError(
                f"{origin}: put `new_tag` in quotes, or end its expression with `| string`; "
                "YAML reads 1.10 as the number 1.1."
            )
        if not (entry["name"] and (entry["new_name"] or entry["new_tag"] or entry["digest"])):
            raise InputError(f"{origin}: it changes nothing. Give it a `name`, and `new_name`, `new_tag` or `digest`.")
        try:
            self._pattern = re.compile(f"^{entry['name']}{_TAG_AND_DIGEST}", re.ASCII)
        except (re.error, RecursionError, OverflowError):
            raise InputError(
                f"{origin}: `name` is not a regular expression, as which it is read. Correct it."
            ) from None
        self._entry = entry

    def applied(self, documents: Sequence[Document]) -> list[Document]:
        return [
            one if (body := self._in_object(one.body)) is one.body else Document(one.origin, body) for one in documents
        ]

    def _in_object(self, body: Object) -> Object:
        if body.get("kind") != "CustomResourceDefinition":
            body = self._in_containers(body)
            for path in _PATHS:
                body = self._at(body, path)
        return body

    def _in_containers(self, value: Any, key: object = None) -> Any:
        if not isinstance(value, dict | list):
            return value
        value = _mapped(value, self._in_containers)
        return self._at(value, (None, "image")) if key in _LISTS else value

    def _at(self, value: Any, path: Sequence[str | None]) -> Any:
        if not path:
            return self._replaced(value) if isinstance(value, str) else value
        if not isinstance(value, list if path[0] is None else dict):
            return value
        return _mapped(value, lambda item, key: self._at(item, path[1:]) if key == path[0] else item)

    def _replaced(self, image: str) -> str:
        if not (self._pattern.search(image) and (parts := _PARTS.fullmatch(image))):
            return image
        entry, (name, tag, digest) = self._entry, parts.groups()
        if entry["new_tag"] or entry["digest"]:
            tag, digest = entry["new_tag"], entry["digest"]
        return f"{entry['new_name'] or name}{f':{tag}' if tag else ''}{f'@{digest}' if digest else ''}"


def _mapped(value: Object | list[Any], change: Callable[[Any, str | None], Any]) -> Any:
    """Change each item, and copy the container only if one is new: clusters share what they have read."""
    if isinstance(value, dict):
        fields = {key: change(item, key) for key, item in value.items()}
        return value if all(fields[key] is item for key, item in value.items()) else fields
    items = [change(item, None) for item in value]
    return value if all(new is old for new, old in zip(items, value, strict=True)) else items
