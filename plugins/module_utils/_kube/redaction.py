"""Make server errors safe to print: near a Secret, only text known to hold no value is kept."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .errors import ApiError, Cause
from .resources import Object

MASK = "********"
DECRYPTED = "hubspoke.k8s/decrypted"  # annotates an object that is no Secret, but holds a decrypted value
_WITHHELD = "(the server's full text is withheld: it may quote a Secret)"
_LONGEST_VALUE = 120
_LONGEST_MESSAGE = 4000

_SECRET_PATH = re.compile(r"/api/v1/(namespaces/[^/]+/)?secrets([/?]|$)")
_NAME = r"[\w.:@/-]+"
_FIELD = r"[\w.\[\]/-]{1,300}"
_DENIAL = re.compile(
    rf"ValidatingAdmissionPolicy '{_NAME}'( with binding '{_NAME}')? denied request"
    rf'|admission webhook "{_NAME}" denied the request|failed calling webhook "{_NAME}"'
)
# What our own policy and OCM's webhook say about a work.
_WORK_RULES = (
    rf"user {_NAME} cannot manipulate the Manifestwork with executor {_NAME} in namespace {_NAME}"
    r"|executor service account can not be nil|(generateName must not|name must) be set in manifest"
)
# Whole messages that hold names only.
_SAFE_MESSAGES = "|".join(
    (
        rf'{_NAME} "{_NAME}" (not found|already exists)',
        rf'{_NAME}( "{_NAME}")? is forbidden: User "[^"\n]*" cannot \w+ resource "{_NAME}" in API group "[\w.-]*"'
        rf' (in the namespace "{_NAME}"|at the cluster scope)',
        rf'{_NAME} "{_NAME}" is forbidden: unable to create new content in namespace {_NAME} because it is being \w+',
        rf'{_NAME} "{_NAME}" is forbidden: exceeded quota: {_NAME}(, (requested|used|limited): [\w./=,-]+)+',
        rf'Operation cannot be fulfilled on {_NAME} "{_NAME}": (the object has been modified; please apply your changes'
        r" to the latest version and try again|Precondition failed|the UID in the precondition|the ResourceVersion in)",
        r"404 page not found|service unavailable|the server could not find the requested resource",
        r"Request entity too large: limit is \d+|etcdserver: [a-z ]+$",
        r"Too many requests|Timeout: request did not complete",
    )
)
_SAFE_WARNINGS = (
    r"tls: (private key (type )?does not match public key( type)?|failed to parse private key"
    r"|failed to find any PEM data in (certificate|key) input)"
)
_SAFE_PHRASES = (
    r"field is immutable( when `immutable` is set)?|(?<!\")\bimmutable\b"
    r"|illegal base64 data|field not declared in schema"
    r"|may not be more than \d+ (bytes|characters)|must have at most \d+ (bytes|items)"
    r"|must be no more than \d+ (bytes|characters)|must be of type (string|integer|boolean|object|array)"
    r"|a valid config key must consist of alphanumeric characters, '-', '_' or '\.'"
    r"|a lowercase RFC 1123 (subdomain|label) must consist of lower case alphanumeric characters"
    r"|a valid label must be an empty string or consist of alphanumeric characters"
    r"|cannot unmarshal (number|string|bool|array|object) into Go struct field [\w.]+ of type [\w.\[\]]+"
    rf'|(unknown|duplicate) field "{_FIELD}"'
)
_TYPE_FAULT = (
    r"(?m)(?:\): |^  )(\.[\w./\[\]-]{1,300}: "
    r"(?:expected (?:string|map|list|boolean|numeric)|field not declared in schema))"
)
_CAUSE_TYPES = {
    "FieldValueInvalid": "Invalid value",
    "FieldValueTypeInvalid": "Invalid type",
    "FieldValueRequired": "Required value",
    "FieldValueForbidden": "Forbidden",
    "FieldValueDuplicate": "Duplicate value",
    "FieldValueNotFound": "Not found",
    "FieldValueNotSupported": "Unsupported value",
    "FieldValueTooLong": "Too long",
    "FieldValueTooMany": "Too many",
    "FieldManagerConflict": "conflict",
    "NamespaceTerminating": "the namespace is being terminated",
}


def scrub(text: str, secrets: Iterable[str]) -> str:
    """Mask every occurrence of the given strings."""
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), MASK, text) if longest_first else text


def may_quote_secret(method: str, path: str, body: Any) -> bool:
    if _SECRET_PATH.match(path) or _holds_secret(body):
        return True
    # A refused patch or deletion of a work can quote the stored manifests, which the request does not show.
    shown = isinstance(body, dict) and isinstance(body.get("spec"), dict) and "workload" in body["spec"]
    return method != "GET" and "/manifestworks/" in path and not shown


def api_error(code: int, status: Object, *, sensitive: bool, secrets: Iterable[str] = ()) -> ApiError:
    """Build the error for a Status. `secrets` are the connection's credentials, which a proxy might echo."""
    masked = tuple(secrets)
    message, reason = scrub(str(status.get("message") or ""), masked), str(status.get("reason") or "")
    causes = tuple(
        Cause(str(item.get("field", "")), str(item.get("reason", "")), scrub(str(item.get("message", "")), masked))
        for item in (status.get("details") or {}).get("causes") or ()
    )
    if sensitive:
        return _redacted(code, reason if re.fullmatch("([A-Z][a-z]+){1,5}", reason) else "", message, causes)
    shortened = tuple(Cause(cause.field, cause.reason, _without_dump(cause.message)) for cause in causes)
    for cause, short in zip(causes, shortened, strict=True):
        message = message.replace(cause.message, short.message)
    return ApiError(_clipped(message) or f"HTTP {code} {reason}".strip(), code, reason, shortened)


def safe_warning(text: str, *, sensitive: bool) -> str:
    if not sensitive or re.fullmatch(_SAFE_WARNINGS, text):
        return _clipped(text)
    author = re.match(rf"Validation failed for ValidatingAdmissionPolicy '{_NAME}' with binding '{_NAME}'", text)
    return f"{author[0]} {_WITHHELD}" if author else _WITHHELD


def _holds_secret(body: Any) -> bool:
    pending = [body]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            # A reference to a Secret, such as a resourceIdentifier, has a kind too, but no content.
            if str(value.get("kind")).lower() in ("secret", "secretlist") and value.keys() & {
                "metadata",
                "data",
                "stringData",
                "items",
            }:
                return True
            if DECRYPTED in value:
                return True
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value
    return False


def _redacted(code: int, reason: str, message: str, causes: tuple[Cause, ...]) -> ApiError:
    if denial := _DENIAL.search(message):  # a policy or webhook writes all the rest, causes included
        kept = (Cause("", "", "immutable"),) if any("immutable" in cause.message for cause in causes) else ()
        rule = re.match(rf": ({_WORK_RULES})$", message[denial.end() :])
        return ApiError(denial[0] + (rule[0] if rule else f" {_WITHHELD}"), code, reason, kept)
    safe_causes = tuple(_safe_cause(cause) for cause in causes)
    if safe := re.match(_SAFE_MESSAGES, message):
        return ApiError(safe[0], code, reason, safe_causes)
    subject = re.match(rf'{_NAME} "{_NAME}" is (invalid|forbidden)|Apply failed with \d+ conflicts?', message)
    findings = [": ".join(filter(None, (cause.field, cause.message))) for cause in safe_causes]
    if message.startswith("failed to create typed"):
        findings += re.findall(_TYPE_FAULT, message)
    detail = "; ".join(filter(None, findings)) or _safe_phrases(message)
    summary = ": ".join(filter(None, (subject[0] if subject else reason or f"HTTP {code}", detail)))
    return ApiError(f"{_clipped(summary)} {_WITHHELD}", code, reason, safe_causes)


def _safe_cause(cause: Cause) -> Cause:
    field = cause.field if re.fullmatch(_FIELD, cause.field) else ""
    reason = cause.reason if cause.reason in _CAUSE_TYPES else ""
    if reason == "FieldManagerConflict" and (owner := re.match(r'conflict with "[^"\n]{1,128}"', cause.message)):
        return Cause(field, reason, owner[0])
    return Cause(field, reason, _safe_phrases(_without_dump(cause.message)) or _CAUSE_TYPES.get(reason, ""))


def _safe_phrases(text: str) -> str:
    return ", ".join(dict.fromkeys(match[0] for match in re.finditer(_SAFE_PHRASES, text)))


def _without_dump(message: str) -> str:
    """Drop the value from `Invalid value: VALUE: why` when it is a whole structure or very long."""
    prefix = "Invalid value: "
    if not message.startswith(prefix):
        return message
    rest, depth = message[len(prefix) :], 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*"|[\[{(]|[\]})]|: ', rest):
        depth += (token[0] in "[{(") - (token[0] in "]})")
        if token[0] == ": " and depth == 0:
            structure = rest[: token.start()].endswith("}")
            return rest[token.end() :] if structure or token.start() > _LONGEST_VALUE else message
    return message


def _clipped(message: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]} ... {message[-half:]}"
