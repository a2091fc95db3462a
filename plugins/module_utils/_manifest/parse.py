"""Turn a file's content, or inline values, into documents the way kubectl does."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from .._kube.errors import InputError
from .document import Document
from .json_values import json_value, plain_copy
from .limits import Budget, ContentError, check_size
from .third_party import without_ignored_metadata, without_repeats
from .yaml_values import yaml_value

_MAX_FAULTS = 20
_HELM_HEADING = re.compile(rb"(?:\A|\n)---\r?\n# Source: (?:\S+/)?(?:templates|crds)/")
_JSON_SPACE = re.compile(r"[ \t\r\n]*")
# YAML ends a line, and so a comment, at three Unicode characters too.
_CONTENT_LINE = re.compile(r"(?:^|[\x85\u2028\u2029])[ \t]*[^# \t\n]", re.MULTILINE)


def read_documents(content: bytes | str, origin: str, *, is_third_party: bool = False) -> list[Document]:
    """Return the objects of a YAML or JSON stream, lists unwrapped. One InputError reports all bad documents.

    What would be a slip in the user's own file is let through in a third party's, and in Helm's output.
    """
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    is_third_party = is_third_party or (b"# Source: " in raw and _HELM_HEADING.search(raw) is not None)
    reader = _Reader(is_strict=not is_third_party)
    reader.add_text(content, origin)
    documents = reader.result()
    return without_repeats(list(map(without_ignored_metadata, documents))) if is_third_party else documents


def inline_documents(values: Sequence[object], origin: str) -> list[Document]:
    """Return the objects among `values`, each of which is a mapping or a YAML or JSON stream."""
    reader = _Reader()
    for number, value in enumerate(values, 1):
        if isinstance(value, str | bytes):
            reader.add_text(value, f"{origin}, item {number}")
        else:
            reader.add_value(value, f"{origin}, item {number}")
    return reader.result()


class _Reader:
    """Collect the documents and the faults of one source."""

    def __init__(self, *, is_strict: bool = True) -> None:
        self._is_strict = is_strict
        self._documents: list[Document] = []
        self._faults: list[str] = []
        self._budget = Budget()

    def result(self) -> list[Document]:
        if self._faults:
            raise InputError("\n".join(self._faults))
        return self._documents

    def add_value(self, value: object, origin: str) -> None:
        try:
            plain = plain_copy(value, self._budget)
        except ContentError as error:
            self._fault(origin, None, str(error))
        else:
            self._add_document(plain, origin, None)

    def add_text(self, content: bytes | str, origin: str) -> None:
        check_size(len(content), origin)
        raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        check_size(len(raw), origin)
        try:
            text = raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            self._fault(origin, line, "the text is not UTF-8 (it may be UTF-16 or Latin-1). Save it as UTF-8.")
            return
        count, end = self._add_json(text, origin)
        self._add_yaml(text[end:], origin, count, text.count("\n", 0, end) + 1)

    def _add_json(self, text: str, origin: str) -> tuple[int, int]:
        """Read the leading JSON documents; return their count and where YAML takes over."""
        count, end, line = 0, 0, 1
        start = _skip_space(text, 0)
        if not text.startswith("{", start):
            return 0, 0
        previous = 0
        while start < len(text):
            line += text.count("\n", previous, start)
            place = f"{origin}, document {count + 1}"
            try:
                value, end = json_value(text, start, is_strict=self._is_strict)
            except json.JSONDecodeError as error:
                # As in kubectl: flow-style YAML starts with a brace too, but two JSON documents settle it.
                if count < 2:
                    return count, end
                self._fault(place, max(line, error.lineno), f"not valid JSON ({error.msg}). Correct the syntax.")
                break
            except ContentError as error:
                self._fault(place, line + _lines_before(error, text[start:]), str(error))
                break
            self._add_document(value, place, line)
            count += 1
            previous, start = start, _skip_space(text, end)
        return count, len(text)

    def _add_yaml(self, text: str, origin: str, count: int, first_line: int) -> None:
        for index, (line, separator_rest, body) in enumerate(_split(text, first_line)):
            content = _CONTENT_LINE.search(body)
            if index == 0 and not content:
                continue
            count += 1
            place = f"{origin}, document {count}"
            if separator_rest.strip()[:1] not in ("", "#"):
                self._fault(place, line - 1, "only a comment may follow `---`. Move the rest to the next line.")
            elif content:
                try:
                    value = yaml_value(body, self._budget, is_strict=self._is_strict)
                except ContentError as error:
                    self._fault(place, line + (error.line or 1) - 1, str(error))
                else:
                    self._add_document(value, place, line + body.count("\n", 0, content.start()))

    def _add_document(self, value: object, origin: str, line: int | None) -> None:
        if value is not None:
            self._add_object(value, origin, line)

    def _add_object(self, value: object, origin: str, line: int | None) -> None:
        if not isinstance(value, dict):
            remedy = "Separate objects with `---` or wrap them in a List" if isinstance(value, list) else "Remove it"
            self._fault(origin, line, f"not a Kubernetes object, which is a mapping with a kind. {remedy}.")
            return
        kind = value.get("kind")
        if "items" not in value and kind != "List":
            self._documents.append(Document(origin, value))
        elif not (isinstance(kind, str) and kind.endswith("List")):
            self._fault(
                origin, line, "kubectl takes anything with `items` for a list. Set `kind: List`, or remove `items`."
            )
        elif "items" not in value or not isinstance(value["items"], list | None):
            self._fault(origin, line, "a List needs `items`, a list of objects. Check its spelling and indentation.")
        else:
            for number, item in enumerate(value["items"] or (), 1):
                if kind != "List" and isinstance(item, dict) and not (item.get("kind") or item.get("apiVersion")):
                    item.update(apiVersion=value.get("apiVersion"), kind=kind.removesuffix("List"))
                self._add_object(item, f"{origin}, item {number}", line)

    def _fault(self, origin: str, line: int | None, message: str) -> None:
        if len(self._faults) == _MAX_FAULTS:
            raise InputError("\n".join([*self._faults, f"There are more faults than these {_MAX_FAULTS}."]))
        self._faults.append(f"{origin}, line {line}: {message}" if line else f"{origin}: {message}")
        if self._budget.exhausted:
            raise InputError("\n".join(self._faults))


def _split(text: str, line: int) -> Iterator[tuple[int, str, str]]:
    """Yield each document's first line number, the rest of its `---` line, and its body.

    kubectl cuts at these lines before it parses, and ends every line with a newline, even the last.
    """
    first, *others = ("\n" + text.removesuffix("\n")).split("\n---")
    yield line, "", first[1:] + "\n"
    line += first.count("\n")
    for piece in others:
        separator_rest, _, body = piece.partition("\n")
        yield line + 1, separator_rest, body + "\n"
        line += piece.count("\n") + 1


def _skip_space(text: str, start: int) -> int:
    match = _JSON_SPACE.match(text, start)
    return match.end() if match else start


def _lines_before(fault: ContentError, json_text: str) -> int:
    """Find the line of a refused JSON value with the YAML parser, since the JSON decoder gives no position."""
    try:
        yaml_value(json_text, Budget())
    except ContentError as located:
        if located.line and str(located) == str(fault):
            return located.line - 1
    return 0
