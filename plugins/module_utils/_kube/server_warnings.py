"""Parse the `Warning` headers of an API server, such as those about deprecated APIs and Pod Security."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .redaction import may_quote_secret, safe_warning
from .resources import Object

_HEADER = re.compile(r'(?:^|,\s*)299 \S+ "((?:[^"\\]|\\.)*)"')
_RESOURCE = re.compile(r"/(?:api|apis(?=/[^/]+/v))/((?:[^/]+/)??v[^/]+)/(?:namespaces/[^/]+/)?([^/?]+)")


@dataclass(frozen=True)
class ServerWarning:
    """This holds one warning of an API server, with the resource or object that it concerns."""

    text: str
    api_version: str
    plural: str
    written: Object | None  # the kind and metadata of the object sent; None for a read, which concerns the whole kind


def warnings_in(header: str, method: str, path: str, body: Any) -> Iterator[ServerWarning]:
    """Yield the warnings of a read or a whole-object write. Those of patches and deletions would only repeat them."""
    is_object = isinstance(body, dict) and "kind" in body and "metadata" in body
    if not (resource := _RESOURCE.match(path)) or not (is_object or method == "GET"):
        return
    written = {"kind": body["kind"], "metadata": body["metadata"]} if is_object else None
    sensitive = may_quote_secret(method, path, body)
    # http.client has decoded the server's UTF-8 as latin-1.
    for quoted in _HEADER.findall(header.encode("latin-1", "replace").decode(errors="replace")):
        text = safe_warning(re.sub(r"\\(.)", r"\1", quoted), sensitive=sensitive)
        yield ServerWarning(text, resource[1], resource[2], written)
