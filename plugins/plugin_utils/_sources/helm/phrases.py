"""List the fixed parts of what Helm, Go and a Kubernetes server say when a render fails, as regular expressions.

A group is text that may be anything. Its name says what it must prove to be, or else it is hidden:

own       words of the chart's templates or of helm's arguments
template  the path of one of the chart's templates
pointer   a path in the values
schema    constants of the chart's schema
keys      names of options
"""

from __future__ import annotations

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
