"""Build one YAML document as plain JSON from libyaml's events, since PyYAML's own composer has no depth limit."""

from __future__ import annotations

from typing import Any

from .._kube.errors import HubspokeError
from .json_values import check_repeated_key, plain_copy
from .limits import MAX_DEPTH, Budget, ContentError, too_deep
from .scalars import TAG_PREFIX, json_number, key_text, plain_scalar, tagged_scalar

_UNFINISHED = object()


def yaml_value(text: str, budget: Budget, *, is_strict: bool = True) -> Any:
    """Return a YAML document's value, or None if it is empty. A ContentError's line counts from the start of `text`."""
    try:
        import yaml
        from yaml.cyaml import CBaseLoader
    except ImportError:
        raise HubspokeError("Reading YAML needs PyYAML with libyaml. Install its wheel: pip install PyYAML") from None

    content = text.encode()
    builder = _Builder(CBaseLoader(content), budget, is_strict=is_strict)
    try:
        return builder.document()
    except ContentError as error:
        raise ContentError(str(error), builder.line) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error) from None
    except yaml.reader.ReaderError as error:
        raise ContentError(
            "there is a control character. Remove it or escape it; if the file is UTF-16, save it as UTF-8.",
            content.count(b"\n", 0, error.position) + 1,
        ) from None
    except UnicodeError:
        raise ContentError("a tag is not valid UTF-8. Remove it.", builder.line) from None


def _syntax_error(error: Any) -> ContentError:
    if "nesting depth" in error.problem:  # newer libyaml has its own limit, and scans ahead of our count
        return ContentError(str(too_deep()), error.problem_mark.line + 1)
    # libyaml's descriptions are fixed phrases, so they cannot leak the content.
    cause = " ".join(filter(None, (error.problem, error.context)))
    # An unclosed quote or a missing colon is noticed late; the mistake is where the token began.
    began_earlier = error.context in ("while scanning a quoted scalar", "while scanning a simple key")
    mark = error.context_mark if began_earlier else error.problem_mark
    return ContentError(
        f"not valid YAML or JSON ({cause}). Check quotes, brackets, and for tabs or no-break spaces.",
        mark.line + 1,
    )


class _Builder:
    def __init__(self, parser: Any, budget: Budget, *, is_strict: bool) -> None:
        from yaml import events

        self._events = events
        self._next = parser.get_event
        self._budget = budget
        self._is_strict = is_strict
        self._anchors: dict[str, Any] = {}
        self._at: Any = None

    @property
    def line(self) -> int:
        return int(self._at.start_mark.line) + 1 if self._at else 1

    def document(self) -> Any:
        self._next()  # the stream's start
        if type(self._next()) is self._events.StreamEndEvent:
            return None
        value = self._value(self._next(), 0)
        if not self._is_strict:
            return value
        self._next()  # the document's end
        self._at = self._next()
        if type(self._at) is not self._events.StreamEndEvent:
            raise ContentError("kubectl would ignore this second document. Start it with a plain `---` line.")
        return value

    def _value(self, event: Any, depth: int) -> Any:
        value = self._node(event, depth)
        return json_number(value) if type(value) in (int, float) else value

    def _node(self, event: Any, depth: int) -> Any:
        """Build one node. Numbers stay as YAML typed them, because a key spells them differently from a value."""
        self._at = event
        kind = type(event)
        if kind is self._events.ScalarEvent:
            value: Any = event.value
            if event.tag:
                value = tagged_scalar(value, event.tag)
            elif not event.style:
                value = plain_scalar(value)
            if event.anchor:
                self._anchors[event.anchor] = [value]
            return value
        if kind is self._events.AliasEvent:
            return self._alias(event.anchor, depth)
        if depth >= MAX_DEPTH:
            raise too_deep()
        # The name is taken where the node starts, so a later anchor of the same name inside it wins.
        slot: list[Any] = [_UNFINISHED]
        if event.anchor:
            self._anchors[event.anchor] = slot
        slot[0] = self._mapping(depth + 1) if kind is self._events.MappingStartEvent else self._sequence(depth + 1)
        return slot[0]

    def _alias(self, anchor: str, depth: int) -> Any:
        if anchor not in self._anchors:
            raise ContentError(
                "an alias has no anchor earlier in its document. Add one, or quote text starting with *."
            )
        (value,) = self._anchors[anchor]
        if value is _UNFINISHED:
            raise ContentError("an alias refers to a value that contains it. Move it out of that value.")
        return value if type(value) in (int, float) else plain_copy(value, self._budget, depth)

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not self._events.SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        written: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not self._events.MappingEndEvent:
            key = self._node(event, depth)
            if key == "<<" and self._is_merge_key(event):
                # Unlike the YAML specification, go-yaml lets a merge override the keys above it.
                mapping.update(self._merged(depth))
                continue
            if type(key) is not str:
                key = key_text(key)
            value = self._value(self._next(), depth)
            if key in written and self._is_strict:
                self._at = event
                check_repeated_key(written[key], value)
            mapping[key] = written[key] = value
        return mapping

    def _is_merge_key(self, event: Any) -> bool:
        return type(event) is self._events.ScalarEvent and (event.implicit[0] or event.tag == f"{TAG_PREFIX}merge")

    def _merged(self, depth: int) -> dict[str, Any]:
        event = self._next()
        value = self._node(event, depth)
        merged: dict[str, Any] = {}
        for source in reversed(value) if type(event) is self._events.SequenceStartEvent else [value]:
            if not isinstance(source, dict):
                raise ContentError("a merge key (<<) needs a mapping or a list of mappings. Correct it, or quote it.")
            merged.update(source)
        return merged
