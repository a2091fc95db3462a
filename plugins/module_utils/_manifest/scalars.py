"""Type YAML scalars as kubectl does: by go-yaml v2's rules, which are neither YAML 1.1 nor 1.2, then through JSON."""

from __future__ import annotations

import base64
import math
import re
import struct
from decimal import Decimal

from .limits import ContentError

Scalar = str | bool | int | float | None

TAG_PREFIX = "tag:yaml.org,2002:"

_INT64 = range(-(2**63), 2**63)
_UINT64 = range(2**64)
_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
}
# The last form is go-yaml's own: it accepts a sign after a lower-case binary prefix.
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})|0b([-+][01]+)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9](?:_?[0-9])*+(?:[eE][-+]?[0-9](?:_?[0-9])*+)?")
_TAGGED_TYPES = {
    f"{TAG_PREFIX}bool": bool,
    f"{TAG_PREFIX}int": int,
    f"{TAG_PREFIX}float": float,
    f"{TAG_PREFIX}null": type(None),
}


def plain_scalar(text: str) -> Scalar:
    """Return the value of an unquoted, untagged scalar. Timestamps stay strings."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if text[0] == ".":
        digits, pattern = text, _FRACTION
    else:
        digits, pattern = text.replace("_", ""), _FLOAT
        if (integer := _integer(digits)) is not None:
            return integer
    if pattern.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def _integer(digits: str) -> int | None:
    match = _INTEGER.fullmatch(digits)
    if not match:
        return None
    old_octal, signed_binary = match.groups()
    number = int(signed_binary, 2) if signed_binary else int(digits, 8 if old_octal else 0)
    return number if number in _INT64 or (number in _UINT64 and "+" not in digits) else None


def tagged_scalar(text: str, tag: str) -> Scalar:
    """Return the value of a scalar with an explicit tag. Under a tag that go-yaml does not know, it is a string."""
    if tag == f"{TAG_PREFIX}binary":
        return _binary_text(text)
    if tag == "!vault":
        raise ContentError("a !vault value would be deployed encrypted. Put it in a variable and use `template`.")
    desired = _TAGGED_TYPES.get(tag)
    if desired is None:
        return text
    value = plain_scalar(text)
    if desired is float and type(value) is int and value in _INT64:
        return float(value)
    if type(value) is not desired:
        raise ContentError(f"a value does not fit its tag !!{tag.removeprefix(TAG_PREFIX)}. Correct or remove the tag.")
    return value


def _binary_text(text: str) -> str:
    try:
        return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True).decode()
    except ValueError:
        raise ContentError(
            "a !!binary value is not the base64 of UTF-8 text. Remove the tag and keep the base64 in a field "
            "meant for it, such as a ConfigMap's binaryData."
        ) from None


def json_number(number: int | float) -> int | float:
    """Return the number that kubectl sends: 64-bit precision, and whole floats written as integers."""
    if isinstance(number, int) and number in _INT64:
        return number
    if not abs(number) <= 1.7976931348623157e308:
        raise ContentError("a number is infinite or not a number, which JSON cannot hold. Quote it to make it text.")
    rounded = float(number)
    # Go writes the shortest digits that identify the float, padded with zeros, and exponents from 1e21.
    return int(Decimal(repr(rounded))) if rounded.is_integer() and abs(rounded) < 1e21 else rounded


def key_text(key: object) -> str:
    """Return the JSON key for a YAML key of any type."""
    if isinstance(key, str):
        return key
    if isinstance(key, bool):
        return "true" if key else "false"
    if isinstance(key, int) and int(key) in _INT64:
        return str(int(key))
    if isinstance(key, float):
        return _float_key(key)
    if key is None or isinstance(key, int):
        raise ContentError("a key is null or an integer beyond 64 bits. Quote it.")
    raise ContentError(
        "a key is a mapping or a list. Quote text that starts with {{, or use `template` to have it rendered."
    )


def _float_key(key: float) -> str:
    """Return Go's shortest %g form of the key as a 32-bit float."""
    single = _single_precision(key)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    candidates = (f"{single:.{places}e}" for places in range(9))
    shortest = next(text for text in candidates if _single_precision(float(text)) == single)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _single_precision(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
