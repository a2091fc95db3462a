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

Span = tuple[int, int]

_MAX_READ = 6000  # from each end: the place comes first, and the cause last
_MAX_SHOWN = 450
_WORD = re.compile(r"\w+")
_STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(r"\{\{(?:-?\s*/\*.*?\*/)?((?:" + _STRING + r"|[^}]|\}(?!\}))*+)\}\}", re.DOTALL)
_VERB = re.compile(r"%[-+# 0-9.\[\]]*[a-zA-Z%]")


def without_credentials(text: str) -> str:
    return re.sub(r"(://)(?:[^/\s]*@)?([^\s?\"]*)(?:\?[^\s\"]*)?", r"\1\2", text)


def redacted(
    error_text: str,
    chart: Contents,
    values: Sequence[bytes],
    looked_up: Sequence[Object],
    arguments: Sequence[str],
    file_names: Mapping[str, str],
) -> str:
    """Return helm's error with all that may be a value hidden.

    `file_names` has the user's name for each values file.
    """
    text = _spaced(error_text.partition("\nUse --debug flag")[0])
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
    shown = lead + _Redactor(text, _ChartText(chart, arguments), known).shown()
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

    def __init__(self, contents: Sequence[bytes], looked_up: Sequence[Object], error_text: str) -> None:
        scalars = [pair for content in contents for pair in _scalars(content)]
        self.keys = {text for text, is_key in scalars if is_key}
        plain = {text for text, is_key in scalars if not is_key} | set(_leaves(list(looked_up)))
        spelt = {_spaced(layer).lower() for text in plain for layer in _decodings(text)} - {""}
        self._all = "\0".join(spelt)
        self._words = set(_WORD.findall(self._all))
        lowered = "".join(character.lower()[0] for character in error_text)
        self._quoted = [span for text in spelt for span in _occurrences(text, lowered)]

    def enclose(self, start: int, end: int) -> bool:
        """Tell whether a part of the error message lies within a value that is quoted whole."""
        return any(first <= start and end <= last for first, last in self._quoted)

    def have(self, text: str) -> bool:
        text = text.lower()
        return self._words.issuperset(_WORD.findall(text)) and text in self._all


class _Redactor:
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


# List the fixed parts of what Helm, Go and a Kubernetes server say when a render fails, as regular expressions. A group
# is text that may be anything. Its name says what it must prove to be, or else it is hidden: own words of the chart's
# templates or of helm's arguments template the path of one of the chart's templates pointer a path in the values schema
# constants of the chart's schema keys names of options


_KIND = r"(?:string|bool|u?int(?:8|16|32|64)?|float(?:32|64)|nil|error|any|interface ?\{\})"
_NAMED = (
    r"(?:chartutil|common|chart|engine|util|releaseutil|time|json|semver|sprig|v2)\."
    r"(?:Values|Capabilities|KubeVersion|VersionSet|Metadata|files|SimpleHead|Time|Number|Version|certificate)"
)
_TYPE = rf"(?:\*|\[\]|map\[{_KIND}\])*(?:{_KIND}|{_NAMED})"
_JSON = r"(?:string|number|integer|boolean|bool|object|array|null)"
_QUOTED = r"'(?:[^'\\]|\\.)*'"
_CONSTANT = rf"(?:{_QUOTED}|[\w.<>-]+)"
_HEAD_FIELD = r"(?:SimpleHead)?\.?(?:apiVersion|kind|metadata(?:\.name|\.annotations)?)"

# Helm says these before it has looked at a value.
BEFORE_VALUES = (
    r"chart requires kubeVersion: ",
    r"(?:release name check failed: )?release name (?:\"|is invalid)",
    r"invalid (?:release name|kube version)",
    r"(?:cluster reachability check failed: )?[Kk]ubernetes cluster unreachable",
    r"could not get (?:server version|apiVersions) from Kubernetes",
    r"[Aa]n error occurred while checking for chart dependencies",
    r"(?:error unpacking subchart \S+ in \S+ )*(?:validation: |Chart\.yaml file is missing)",
    r"\w+ charts are not installable",
    r"unknown flag: |if any flags in the group |invalid argument \"[\w-]*\" for \"--",
    r"(?:decompressed )?chart file \S+ is larger",
    r"double-star |syntax error in pattern",
)

LOCATIONS = (
    r"(?:(?:execution|parse) error (?:at|in) \(|template: |YAML parse error on )?"
    r"(?P<template>(?<![\w./-])[\w.-]+/(?:charts/[\w.-]+/)*templates/[\w./@+-]*\w)(?::\d{1,6}){0,2}\)?:?",
)

PHRASES = (
    # Templates
    r'executing "(?P<own>[^"]*)" at',
    r"(?<= at )<(?P<own>.*?)>:(?= |$)",
    r"error calling (?P<own>\w+):",
    r"template: gotpl(?::\d{1,6}){0,2}:|gotpl(?::\d{1,6}){1,2}",
    rf"nil pointer evaluating {_TYPE}\.(?P<own>\w+)",
    rf"can't evaluate field (?P<own>\w+) in type(?: {_TYPE})?",
    rf"wrong type for value; expected {_TYPE}; got(?: {_TYPE})?",
    rf"(?:invalid value; expected|expected|can't index item of type|can't slice item of type|len of type) {_TYPE}",
    rf"interface conversion: {_TYPE} is {_TYPE}, not {_TYPE}",
    rf"(?:value has type|incompatible types for comparison:) {_TYPE}(?:; should be| and) {_TYPE}",
    r"wrong number of args for (?P<own>\w+): want (?:at least )?\d got \d",
    r'function "(?P<own>\w+)" not defined',
    r'undefined variable "(?P<own>[$\w]+)"',
    r'no template "(?P<own>[^"]*)" associated with template "gotpl"',
    r'template "(?P<own>[^"]*)" not defined',
    r"can't give argument to non-function (?P<own>\S+)",
    r"(?P<own>\w+) is not a method but has arguments",
    r"unexpected (?P<own>\S+) in (?:operand|command|input|define clause|template clause|if|range|with|end|else)",
    r"unexpected (?:EOF|\{\{(?:end|else)\}\}|right paren)|missing value for (?:if|range|with|command)",
    r"unclosed (?:action|comment|left paren)|unterminated (?:raw )?quoted string|bad character|bad number syntax",
    r"range can't iterate over|index of (?:untyped nil|nil pointer)|len of nil pointer|(?:slice )?index out of range",
    r"(?:incompatible types|invalid type) for comparison|map has no entry for key|assignment to entry in nil map",
    r"error during tpl function execution for|cannot parse template|unable to execute template",
    r"rendering template (?:has a nested reference name|failed):|runtime error:|integer divide by zero",
    r"invalid memory address or nil pointer dereference|slice bounds out of range",
    r"[Ii]nvalid [Ss]emantic [Vv]ersion|improper constraint:|error parsing regexp:|illegal base64 data",
    r"invalid character|looking for beginning of (?:value|object key string)|unexpected end of JSON input",
    # YAML
    r"error (?:converting YAML to JSON|unmarshaling JSON):|while decoding JSON:|cannot load values\.yaml:",
    r"yaml: (?:unmarshal errors: )?line \d{1,6}:|yaml:|json:|failed to parse|cannot unmarshal yaml document:",
    rf"cannot unmarshal {_JSON} into Go (?:value|struct field {_HEAD_FIELD}(?:\.(?P<own>\S+))?) of type(?: {_TYPE})?",
    r"did not find expected (?:key|node content|'-' indicator|',' or '[\]}]'|<document start>|comment or line break)",
    r"did not find expected (?:alphabetic or numeric character|whitespace or line break|hexdecimal number|tag URI)",
    r"could not find expected ':'|(?:mapping (?:values|keys)|block sequence entries) are not allowed in this context",
    r"found (?:character that cannot start any token|unexpected end of stream|unknown escape character)",
    r"found a tab character (?:that violates indentation|where an indentation space is expected)",
    r"found unexpected document indicator|control characters are not allowed|invalid map key:|unknown anchor",
    r"invalid (?:leading|trailing) UTF-8 octet|invalid Yaml document separator:|cannot decode !!\w{3,5}",
    # Lookups
    r'(?<=lookup: )[a-z0-9.]+(?: "(?P<own>[^"]*)")? is forbidden:',
    r'(?<=is forbidden: )User "[^"]*" cannot (?:get|list) resource "[a-z0-9]+" in API group "[a-z0-9.-]*"',
    r'in the namespace "(?P<own>[^"]*)"|at the cluster scope',
    r"unable to get apiresource from unstructured: (?P<own>\S+ Kind=\w+)",
    r"the server (?:could not find the requested resource|has asked for the client to provide credentials)",
    r"the server (?:is currently unable to handle the request|does not allow this method on the requested resource)",
    r"an error on the server|has prevented the request from succeeding|connection (?:refused|reset by peer)",
    r"context deadline exceeded|invalid (?:resource name|namespace)",
    # Schemas
    r"values don't meet the specifications of the schema\(s\) in the following chart\(s\):(?: (?P<own>[\w.-]+):)?",
    r"(?P<own>[\w.-]+):(?= - at ')",
    r"- at '(?P<pointer>[^']*)':",
    rf"got {_JSON}, want {_JSON}(?: or {_JSON})*",
    rf"(?:missing propert(?:y|ies)|value must be(?: one of)?) (?P<schema>{_CONSTANT}(?:, {_CONSTANT})*)",
    rf"does not match pattern (?P<schema>{_QUOTED})",
    rf"additional properties (?P<keys>{_QUOTED}(?:, {_QUOTED})*) not allowed",
    r"(?:(?:min|max)(?:imum|Length|Items|Properties)|exclusiveM(?:in|ax)imum|multipleOf): got",
    r", want (?P<schema>-?[\d.,]*\d)",
    r"is not valid (?P<schema>[\w-]+):?|'(?:anyOf|oneOf|allOf|not)' failed(?:, none matched)?|validation failed",
    # Schemas, as older releases of Helm 3 put it
    r"- (?P<own>[\w.()]+):(?= Invalid type| Must | Does not match| String length| Additional| \w+ is required)",
    rf"Invalid type\. Expected: {_JSON}, given: {_JSON}|(?P<schema>\w+) is required",
    r"Additional property (?P<keys>\S+) is not allowed",
)

# For the rarer messages. One of these is shown only if no value has it.
_WORDS = """
    access after allowed already and are argument arguments array at be because been before beginning between block
    bound bounds but by call called calling can can't cannot certificate character chart closing command compare
    comparison connect connection constant contain convert could create data decode decoding defined definition denied
    depth dial did directory document does duplicate duration empty encode end equal error escape evaluate exceeded
    exceeds execute exist expected expression failed field file find following for forbidden format found from
    function get given got greater has have illegal in index input integer internal into invalid is items key kind
    least length less limit line list literal load many map mapping marshal match matches maximum may method minimum
    missing more multiple must name namespace negative nested nil no not number numeric object of on one only open
    operand operator or out parse parsing path pattern permission pipeline pointer private property range read
    reference referenced release render repeat request required resource schema server should slice space string
    struct subchart such syntax table template than the time timeout to token too type unable unauthorized undefined
    unexpected unknown unmarshal unsupported valid validate value values variable version want was while with write
    wrong zero
"""
WORDS = frozenset(_WORDS.split())
