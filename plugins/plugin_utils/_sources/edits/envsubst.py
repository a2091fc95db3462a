"""Expand `${...}` in a text as Flux does, whose syntax is neither a shell's nor that of any Python library.

`flux envsubst` would cost a process for each cluster, take Secrets in its environment, and not tell which variables an
object uses. No error quotes the text or a value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ....module_utils._kube.errors import InputError
from ....module_utils._manifest.limits import MAX_BYTES

Lookup = Callable[[str], str | None]

_MAX_NESTING = 20
_START = re.compile(r"\$[${]")
_HEAD = re.compile(r"#(\w+)(?=\})|(\w+)(:[-=?+]|[:=]|[,^]{1,2}|/[/#%]?|##?|%%?|(?=\}))")
_DEFAULTS = (":-", ":=", ":?", ":+", "=")
_ESCAPE = r"\$(\$)|\\([/\\])"
_WORD = re.compile(r"(?:(?!\$\{)[^}])+")
_OFFSET = re.compile(r"(?:(?!\$\{)[^:}])+")
_SOUGHT = re.compile(rf"(?:{_ESCAPE}|(?!\$\{{)[^/])++")
_REPLACEMENT = re.compile(rf"(?:{_ESCAPE}|(?!\$\{{)[^}}])++")
_IN_CLASS = r"(\\.|[^-\]\\])"
_RANGE = re.compile(rf"{_IN_CLASS}(?:-{_IN_CLASS})?", re.DOTALL)
_GLOB = re.compile(rf"[*?]|\[(\^?+)((?:{_RANGE.pattern})++)\]|\\.|[^\[\\]", re.DOTALL)


class UndefinedError(InputError):
    """A variable has neither a value nor a default."""


class _Expression(NamedTuple):
    name: str
    operator: str
    arguments: list[str | _Expression]


def expanded(text: str, lookup: Lookup, undefined: Callable[[str], None]) -> str:
    """Expand a text. An expression with an undefined variable stays as written, and `undefined` gets the name."""
    pieces, position, size = [], 0, len(text)
    while start := _START.search(text, position):
        pieces.append(text[position : start.start()])
        if start[0] == "$$":
            piece, position = "$", start.end()
        else:
            parser = _Parser(text, start.end())
            expression, position = parser.expression(), parser.position
            try:
                piece = _value(expression, lookup)
            except UndefinedError as error:
                undefined(str(error))
                piece = text[start.start() : position]
        pieces.append(piece)
        _limit(size := size + len(piece))
    return "".join([*pieces, text[position:]])


class _Parser:
    def __init__(self, text: str, position: int) -> None:
        self._text, self.position = text, position

    def expression(self, depth: int = 1) -> _Expression:
        """Read what follows `${`."""
        if depth > _MAX_NESTING:
            raise InputError(f"`${{...}}` is nested more than {_MAX_NESTING} levels deep. Flatten it")
        measured, name, operator = self._take(_HEAD).groups()
        expression = _Expression(measured or name, operator or "", [])
        expression.arguments.extend(self._arguments(expression.operator, depth))
        self._take(r"\}")
        return expression._replace(operator="length") if measured else expression

    def _arguments(self, operator: str, depth: int) -> Iterator[str | _Expression]:
        if operator in _DEFAULTS:
            while not self._is_at("}"):
                yield self._argument(_WORD, depth)
        elif operator == ":":
            yield self._argument(_OFFSET, depth)
            if not self._is_at("}"):
                self._take(":+")
                yield self._argument(_WORD, depth)
        elif operator.startswith("/"):
            yield self._argument(_SOUGHT, depth)
            self._take("/+")
            if not self._is_at("}"):
                yield self._argument(_REPLACEMENT, depth)
        elif operator.startswith(("#", "%")):
            yield self._argument(_WORD, depth)

    def _argument(self, pattern: re.Pattern[str], depth: int) -> str | _Expression:
        if self._is_at("${"):
            self.position += 2
            return self.expression(depth + 1)
        text = self._take(pattern)[0]
        return re.sub(_ESCAPE, r"\1\2", text) if pattern in (_SOUGHT, _REPLACEMENT) else text

    def _is_at(self, text: str) -> bool:
        return self._text.startswith(text, self.position)

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str]:
        if not (match := re.compile(pattern).match(self._text, self.position)):
            raise InputError("a `${` begins no valid expression. Correct it, or write `$${` for the text `${`")
        self.position = match.end()
        return match


def _value(expression: _Expression, lookup: Lookup) -> str:
    arguments = [one if isinstance(one, str) else _value(one, lookup) for one in expression.arguments]
    value, operator = lookup(expression.name), expression.operator
    if operator in _DEFAULTS:
        _limit(sum(map(len, arguments)))
        return value or "".join(arguments)
    if value is None:
        raise UndefinedError(expression.name)
    if operator == "length":
        return str(len(value.encode(errors="surrogateescape")))
    if operator == ":":
        return _substring(value, arguments)
    if operator.startswith("/"):
        return _replaced(value, operator, *arguments)
    if operator.startswith("#"):
        return _trimmed(value, arguments[0], is_longest=operator == "##")
    if operator.startswith("%"):
        return _trimmed(value[::-1], arguments[0][::-1], is_longest=operator == "%%")[::-1]
    if operator in ("^", "^^", ",", ",,"):
        end, change = len(value) if operator[1:] else 1, str.upper if operator[0] == "^" else str.lower
        # Go maps one letter to one, so ß stays.
        return "".join(new if len(new := change(old)) == 1 else old for old in value[:end]) + value[end:]
    return value


def _substring(value: str, arguments: list[str]) -> str:
    if not all(re.fullmatch(r"[-+]?[0-9]{1,18}", one) for one in arguments):
        return value
    content, (start, *length) = value.encode(errors="surrogateescape"), map(int, arguments)
    if length and length[0] < 0:
        raise InputError("a substring has a negative length, which Flux cannot take either. Correct it")
    return content[start:][: length[0] if length else None].decode(errors="surrogateescape")


def _replaced(value: str, operator: str, sought: str, replacement: str | None = None) -> str:
    if operator in ("/", "//"):
        count = value.count(sought) if operator == "//" else 1
        _limit(len(value) + count * len(replacement or ""))
        return value.replace(sought, replacement or "", count)
    if replacement is not None and operator == "/#" and value.startswith(sought):
        return replacement + value.removeprefix(sought)
    if replacement is not None and operator == "/%" and value.endswith(sought):
        return value.removesuffix(sought) + replacement
    return value


def _trimmed(value: str, glob: str, *, is_longest: bool) -> str:
    """Remove a prefix that is not empty. A malformed pattern matches nothing."""
    tokens = list(_GLOB.finditer(glob))
    if sum(len(one[0]) for one in tokens) != len(glob):
        return value
    first, *others = "".join(map(_as_regex, tokens)).split("\0")
    # Atomic groups keep many stars from taking exponential time.
    middle = "".join(f"(?>.*?{one})" for one in others[:-1])
    pattern = re.compile(first + middle + "".join(f".*{one}" for one in others[-1:]), re.DOTALL)
    ends = range(1, len(value) + 1)
    return value[next((end for end in ends[:: -1 if is_longest else 1] if pattern.fullmatch(value, 0, end)), 0) :]


def _as_regex(token: re.Match[str]) -> str:
    """Translate one element of a pattern. A star becomes NUL."""
    if not token[2]:
        return {"*": "\0", "?": "."}.get(token[0]) or _literal(token[0])
    pairs = ((low, high or low) for low, high in _RANGE.findall(token[2]))
    ranges = "".join(f"{_literal(low)}-{_literal(high)}" for low, high in pairs if low[-1] <= high[-1])
    return f"[{token[1]}{ranges}]" if ranges else "." if token[1] else "(?!)"


def _literal(escaped: str) -> str:
    return f"\\U{ord(escaped[-1]):08x}"


def _limit(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it expands beyond the limit of {MAX_BYTES >> 20} MiB. Shorten the values")
