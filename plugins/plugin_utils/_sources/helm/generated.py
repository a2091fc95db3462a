"""Keep the values that a chart generates, which are whatever differs between two renders of the same input."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ....module_utils._kube.resources import Object
from ....module_utils._manifest.document import Document
from ....module_utils._manifest.identity import SECRET, dig, identify
from ....module_utils._manifest.sameness import is_same
from ....module_utils._manifest.secrets import without_string_data

_LINE = re.compile(r"[^\n]*-----BEGIN .*?-----END [^\n]*|[^\n]+|\n", re.DOTALL)  # a key or certificate is one
_WORD = re.compile(r"[\w+/.$-]+")


class Generated:
    """Compute `documents`: the first render's, with the known manifests' values in place of the generated ones."""

    def __init__(self, first: Sequence[Document], second: Sequence[Document], known: Sequence[Object]) -> None:
        self._known = known
        self.lost: list[str] = []  # objects with a generated value that is mixed with text which has changed
        self.documents = list(first)
        if [one.body.get("kind") for one in first] == [one.body.get("kind") for one in second]:
            self.documents = [
                Document(one.origin, self._kept(one.body, two.body)) for one, two in zip(first, second, strict=True)
            ]
            if any(self._has_new_data(one, two) for one, two in zip(self.documents, first, strict=True)):
                self.documents = list(map(_with_new_checksums, self.documents, first))

    def _kept(self, first: Object, second: Object) -> Object:
        if first == second:
            return first
        if identify(first) != identify(second):  # even its name is generated
            alike = (one for one in self._known if identify(one)[:2] == identify(first)[:2])
            merged = ((self._merged(first, second, one, []), one) for one in alike)
            return next((kept for kept, one in merged if is_same(kept, one)), first)
        lost: list[str] = []
        kept = self._merged(first, second, known, lost) if (known := counterpart(first, self._known)) else first
        self.lost += [str(identify(first))] * bool(lost)
        return kept

    def _merged(self, first: Object, second: Object, known: Object, lost: list[str]) -> Object:
        if identify(first)[:2] != SECRET:
            return dict(_merged(first, second, known, lost))
        plain = _plain(known)
        merged = dict(_merged({**first, "data": None}, {**second, "data": None}, {**known, "stringData": plain}, lost))
        own = [_plain({"data": one.get("data")}) for one in (first, second)]
        kept = _merged(own[0], own[1], plain, lost)
        data = {
            key: base64.b64encode(text.encode("latin-1", "replace")).decode()
            for key, text in kept.items()
            if text != own[0][key]
        }
        del merged["data"]
        return merged | ({"data": {**first["data"], **data} if data else first["data"]} if "data" in first else {})

    def _has_new_data(self, kept: Document, first: Document) -> bool:
        known = counterpart(kept.body, self._known)
        return kept.body != first.body and known is not None and data_of(known) != data_of(kept.body)


def counterpart(manifest: Object, known: Sequence[Object]) -> Object | None:
    """Find the known manifest of the same object, allowing for a kind that has turned out to have no namespace."""
    identity = identify(manifest)
    return next((one for one in known if identify(one) in (identity, identity._replace(namespace=""))), None)


def data_of(manifest: Object) -> Object:
    return (without_string_data(manifest) if identify(manifest)[:2] == SECRET else manifest).get("data") or {}


def _plain(secret: Object) -> dict[str, str]:
    """Decode a Secret's values, byte for byte. A Secret that is not well-formed is refused later."""
    try:
        return {
            key: base64.b64decode(text or "").decode("latin-1")
            for key, text in data_of({**secret, "apiVersion": "v1", "kind": "Secret"}).items()
        }
    except (ValueError, TypeError, AttributeError):
        return {}


def _with_new_checksums(kept: Document, first: Document) -> Document:
    """Take the pod template's metadata from the new render, so that its checksums restart pods for changed data."""
    if dig(first.body, "spec", "template", "metadata", "annotations") is None:
        return kept
    spec = kept.body["spec"]
    template = {**spec["template"], "metadata": first.body["spec"]["template"]["metadata"]}
    return Document(kept.origin, {**kept.body, "spec": {**spec, "template": template}})


def _merged(first: Any, second: Any, known: Any, lost: list[str]) -> Any:
    if first == second or not type(first) is type(second) is type(known):
        return first
    if isinstance(first, dict):
        return {key: _merged(item, second.get(key), known.get(key), lost) for key, item in first.items()}
    if isinstance(first, list):
        if len(first) != len(second):
            return first
        pairs = enumerate(zip(first, second, strict=True))
        return [_merged(one, two, _item_like(one, two, index, known), lost) for index, (one, two) in pairs]
    if not isinstance(first, str):
        return known
    if (text := _merged_text(first, second, known)) is None:
        lost.append(first)
    return first if text is None else text


def _item_like(first: Any, second: Any, index: int, known: list[Any]) -> Any:
    if (name := dig(first, "name")) is not None and name == dig(second, "name"):
        return next((one for one in known if dig(one, "name") == name), None)
    return known[index] if index < len(known) else None


def _merged_text(first: str, second: str, known: str) -> str | None:
    """Replace each line that differs between two renders by the known line with the same text around the difference."""
    ones, twos, unused = (_LINE.findall(text) for text in (first, second, known))
    if len(ones) != len(twos) or not any(one == two and one.strip() for one, two in zip(ones, twos, strict=True)):
        return known if _fits(first, second, known) else None
    unused = [line for line in unused if line not in ones]
    merged = []
    for one, two in zip(ones, twos, strict=True):
        line = one if one == two else next((line for line in unused if _fits(one, two, line)), None)
        if line is None:
            return None
        unused = unused[unused.index(line) + 1 :] if one != two else unused
        merged.append(line)
    return "".join(merged)


def _fits(first: str, second: str, known: str) -> bool:
    ones, twos, theirs = (
        _WORD.findall(re.sub(r"-----BEGIN .*?-----END", "", text, flags=re.DOTALL)) for text in (first, second, known)
    )
    if len(ones) == len(twos) == len(theirs):
        return all(one == word for one, two, word in zip(ones, twos, theirs, strict=True) if one == two)
    return all(_starts_alike(ones[::step], twos[::step], theirs[::step]) for step in (1, -1))


def _starts_alike(ones: list[str], twos: list[str], theirs: list[str]) -> bool:
    common = [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(ones, twos, strict=False))]
    return theirs[: len(common)] == common
