"""Redact helm's error messages, so that they show no value.

A chart can encode a value in ways that no list foresees. So all is hidden but what is known to come from elsewhere:
fixed phrases, and stretches of the chart's own text.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import yaml

from ....module_utils._kube.resources import Object
from ....module_utils._manifest.secrets import HIDDEN
from .contents import Contents
from .phrases import BEFORE_VALUES, LOCATIONS, PHRASES, WORDS

Span = tuple[int, int]

_MAX_READ = 6000  # from each end: the place comes first, and the cause last
_MAX_SHOWN = 450
_WORD = re.compile(r"\w+")
_STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(r"\{\{(?:-?\s*/\*.*?\*/)?((?:" + _STRING + r"|[^}]|\}(?!\}))*+)\}\}", re.DOTALL)
_VERB = re.compile(r"%[-+# 0-9.\[\]]*[a-zA-Z%]")


def without_credentials(text: str) -> str:
    return re.sub(r"(://)(?:[^/\s]*@)?([^\s?\"]*)(?:\?[^\s\"]*)?", r"\1\2", text)


def censored(
    complaint: str,
    chart: Contents,
    values: Sequence[bytes],
    looked_up: Sequence[Object],
    arguments: Sequence[str],
    file_names: Mapping[str, str],
) -> str:
    """Return helm's error with all that may be a value hidden.

    `file_names` has the user's name for each values file.
    """
    text = _spaced(complaint.partition("\nUse --debug flag")[0])
    if re.match("|".join(BEFORE_VALUES), text):
        return without_credentials(text)
    lead = ""
    for path, name in file_names.items():
        if text.startswith(start := f"failed to parse {path}:"):
            lead, text = f"failed to parse {name}:", text.removeprefix(start)
    if len(text) > 2 * _MAX_READ:
        text = f"{text[:_MAX_READ]}\0{text[-_MAX_READ:]}"
    defaults = [one.files.get("values.yaml", b"") for one in chart.charts()]
    known = _Values([*values, *defaults], looked_up, text)
    shown = lead + _Censor(text, _ChartText(chart, arguments), known).shown()
    return shown if len(shown) <= 2 * _MAX_SHOWN else f"{shown[:_MAX_SHOWN]} ... {shown[-_MAX_SHOWN:]}"


class _ChartText:
    """Collect the text that the chart's authors wrote, apart from its default values."""

    def __init__(self, chart: Contents, arguments: Sequence[str]) -> None:
        self.templates: set[str] = set()
        self.stretches: set[str] = set()
        self.constants: set[str] = set()
        self.names = {"charts", "templates", "gotpl", "root", "Kind"}
        self.words = set(_WORD.findall(" ".join(arguments)))
        for one in chart.charts():
            self.names |= {str(one.metadata.get("name")), *(entry["alias"] for entry in one.dependencies)}
            with suppress(ValueError, RecursionError):
                self.constants.update(_leaves(json.loads(one.files.get("values.schema.json", b"{}")), with_keys=True))
            self.words.update(key for key, is_key in _scalars(one.files.get("values.yaml", b"")) if is_key)
            for path, content in one.files.items():
                if path.startswith("templates/"):
                    self.templates.add(path.removeprefix("templates/"))
                    self._read(content.decode(errors="replace"))
        self.words.update(_WORD.findall(" ".join([*self.names, *self.templates, *self.constants])))

    def _read(self, template: str) -> None:
        pieces = _ACTION.split(template)
        texts = [line for text in pieces[::2] for line in text.splitlines() if " " in line.strip() or ":" in line]
        for action in pieces[1::2]:
            self.words.update(_WORD.findall(action))
            is_message = re.search(r"\b(?:fail|required)\b", action)
            for literal in re.findall(_STRING, action):
                text = literal[1:-1] if literal[0] == "`" else _unescaped(literal[1:-1])
                # A lone word elsewhere is more likely a default or a choice, and so a value.
                if is_message or re.search(r"\s", text):
                    texts += _VERB.split(text)
        self.stretches.update(_spaced(text) for text in texts if re.search(r"[^\W\d_]{2}", text))


class _Values:
    """Collect the known values. One may look like the chart's text or Helm's, and is then hidden all the same."""

    def __init__(self, contents: Sequence[bytes], looked_up: Sequence[Object], complaint: str) -> None:
        scalars = [pair for content in contents for pair in _scalars(content)]
        self.keys = {text for text, is_key in scalars if is_key}
        plain = {text for text, is_key in scalars if not is_key} | set(_leaves(list(looked_up)))
        spelt = {_spaced(layer).lower() for text in plain for layer in _decodings(text)} - {""}
        self._all = "\0".join(spelt)
        self._words = set(_WORD.findall(self._all))
        lowered = "".join(character.lower()[0] for character in complaint)
        self._quoted = [span for text in spelt for span in _occurrences(text, lowered)]

    def enclose(self, start: int, end: int) -> bool:
        """Tell whether a part of the error message lies within a value that is quoted whole."""
        return any(first <= start and end <= last for first, last in self._quoted)

    def have(self, text: str) -> bool:
        text = text.lower()
        return self._words.issuperset(_WORD.findall(text)) and text in self._all


class _Censor:
    def __init__(self, text: str, chart: _ChartText, values: _Values) -> None:
        self._text, self._chart, self._values = text, chart, values
        # What follows is whatever the chart gave to `fail` or `required`, so it has no fixed phrases.
        self._is_charts_own = text.startswith("execution error at (")

    def shown(self) -> str:
        spans = [*self._phrases(LOCATIONS), *self._stretches(), *self._paths()]
        if not self._is_charts_own:
            spans += [*self._phrases(PHRASES), *self._common_words()]
        parts, position = [], 0
        for start, end in sorted(spans):
            if end > position:
                parts += [self._gap(position, start), self._text[max(start, position) : end]]
                position = end
        return "".join([*parts, self._gap(position, len(self._text))])

    def _gap(self, start: int, end: int) -> str:
        gap = self._text[start:end]
        core = gap.strip()
        first = start + gap.find(core)
        if not core or (re.fullmatch(r"""[-:;,.'"() ]{1,3}""", core) and not self._has_value(first, len(core))):
            return gap
        return gap.replace(core, HIDDEN + (core[-1] if core.endswith(('":', "':", '",', "',")) else ""))

    def _has_value(self, start: int, length: int) -> bool:
        return any(self._values.enclose(place, place + 1) for place in range(start, start + length))

    def _phrases(self, patterns: Iterable[str]) -> Iterator[Span]:
        for pattern in patterns:
            for match in re.finditer(rf"(?:(?<!\w)|(?!\w))(?:{pattern})(?:(?!\w)|(?<!\w))", self._text):
                kind = match.lastgroup
                if self._values.enclose(*match.span()):
                    continue
                if not kind:
                    yield match.span()
                    continue
                proven = list(self._proven(kind, match[kind], match.start(kind)))
                if proven or kind != "template":
                    yield from [(match.start(), match.start(kind)), *proven, (match.end(kind), match.end())]

    def _proven(self, kind: str, text: str, start: int) -> Iterator[Span]:
        chart, whole = self._chart, (start, start + len(text))
        if kind == "own":
            is_written = chart.words.issuperset(_WORD.findall(text)) and not self._values.enclose(*whole)
            if is_written and not (re.search(r"[\s\"]", text) and self._values.have(text)):
                yield whole
        elif kind == "template":
            owners, _, path = text.partition("/templates/")
            if path in chart.templates and chart.names.issuperset(owners.split("/")):
                yield whole
        else:
            for item in re.finditer(r"[^/]+|/" if kind == "pointer" else r"'(?:[^'\\]|\\.)*'|, |[^\s']+(?<!,)", text):
                if item[0] in ("/", ", ") or self._is_name(kind, item[0].removeprefix("'").removesuffix("'")):
                    yield start + item.start(), start + item.end()

    def _is_name(self, kind: str, text: str) -> bool:
        if kind == "pointer":
            return text in self._chart.words or text in self._chart.constants or bool(re.fullmatch(r"\d{1,2}", text))
        if kind == "keys":
            return text in self._values.keys and bool(re.fullmatch(r"[A-Za-z][\w.-]{0,39}", text))
        return not self._chart.constants.isdisjoint((text, _unescaped(text), text.replace(",", "")))

    def _stretches(self) -> Iterator[Span]:
        for stretch in self._chart.stretches:
            if stretch in self._text and not (stretch.count(" ") < 2 and self._values.have(stretch)):
                yield from (span for span in _occurrences(stretch, self._text) if not self._values.enclose(*span))

    def _paths(self) -> Iterator[Span]:
        """Yield the spans of value paths such as auth.password, which charts put into their messages."""
        for match in re.finditer(r"(?<![^\s'\"(])\.?[A-Za-z]\w+(?:\.[A-Za-z]\w+)+(?![^\s'\"):,=])", self._text):
            if self._chart.words.issuperset(_WORD.findall(match[0])) and not self._values.have(match[0]):
                yield match.span()

    def _common_words(self) -> Iterator[Span]:
        """Yield the spans of common English words, except within quotes or brackets, where Go puts data."""
        for match in re.finditer(r'"(?:[^"\\]|\\.)*"|\[.*\]|(?<!\S)([A-Za-z\']+)[:,;]?(?!\S)', self._text):
            if match[1] and match[1].lower() in WORDS and not self._values.have(match[1]):
                yield match.span()


def _occurrences(part: str, text: str) -> Iterator[Span]:
    """Yield the spans at which `part` occurs in the text without cutting a word in two."""
    start = text.find(part)
    while start >= 0:
        end = start + len(part)
        if not any(place and re.fullmatch(r"[^\W_]{2}", text[place - 1 : place + 1]) for place in (start, end)):
            yield start, end
        start = text.find(part, end)


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: " " if match[1] in "nrt" else match[1], text)


def _scalars(content: bytes) -> Iterator[tuple[str, bool]]:
    """Yield each scalar of a YAML text, with whether it is a key."""
    is_key = False
    with suppress(yaml.YAMLError):  # Helm's error is then about that
        for token in yaml.scan(content, yaml.CBaseLoader):
            if isinstance(token, yaml.ScalarToken):
                yield token.value, is_key
            if not isinstance(token, yaml.TagToken | yaml.AnchorToken):
                is_key = isinstance(token, yaml.KeyToken)


def _leaves(value: object, with_keys: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value.values(), *(value if with_keys else ())]
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item, with_keys)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _decodings(text: str) -> Iterator[str]:
    """Yield the text, and each further text that it is the base64 of."""
    with suppress(ValueError):
        while text:
            yield text
            text = base64.b64decode(text, validate=True).decode()
