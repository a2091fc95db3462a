"""Implement the functions that OCM and Kubernetes add to CEL.

The library has no opaque types, so a quantity, URL, address or version is a map from that word to a canonical text.
"""

from __future__ import annotations

import ipaddress
import math
import re
from collections.abc import Callable
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache
from typing import Any, cast
from urllib.parse import SplitResult, parse_qs, quote, urlsplit

from .errors import missing_library
from .isolation import untimed

Tagged = dict[str, str]

# parse_quantity takes more than Kubernetes does, such as 1K, 1_000 and NaN.
_QUANTITY = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[KMGTPE]i|[eE][+-]?[0-9]{1,3}|[numkMGTPE]?)")
_NUMBER = r"(?:0|[1-9][0-9]*)"
_PRERELEASE = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}(?:\.{_NUMBER}){{2}}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?)(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)


def _has_conditions(status: Any) -> bool:
    return isinstance(status, dict) and isinstance(status.get("conditions"), list) and bool(status["conditions"])


def _positions(items: list[Any], desired: Any) -> list[int]:
    is_bool = isinstance(desired, bool)  # To Python, true equals 1.
    return [index for index, item in enumerate(items) if item == desired and isinstance(item, bool) == is_bool] or [-1]


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    if re.search(r"\[:\^?[a-z]+:\]", pattern):  # Python would read these as plain characters.
        raise ValueError("find and findAll do not support classes such as [:digit:]")
    found = [match[0] for match in re.finditer(pattern, text, re.ASCII)]
    return found if limit < 0 else found[:limit]


def _untag(value: Tagged, tag: str) -> str:
    if set(value) != {tag}:
        raise ValueError(f"expected the result of {tag}()")
    return value[tag]


def _accepts(parse: Callable[..., Any]) -> Callable[..., bool]:
    def accepts(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts


@cache
def _quantity_parser() -> Callable[[str], Decimal]:
    try:
        with untimed():
            from kubernetes.utils.quantity import parse_quantity
    except ImportError:
        raise missing_library("quantity()", "kubernetes") from None
    return cast("Callable[[str], Decimal]", parse_quantity)


def _quantity(text: str) -> Tagged:
    if not _QUANTITY.fullmatch(text):
        raise ValueError("the string is no quantity")
    with localcontext(prec=len(text) + 19):  # exact, even when multiplied by Ei
        amount = Fraction(_quantity_parser()(text))
    # Kubernetes rounds away from zero to nine decimal places.
    return {"quantity": str(Fraction(math.ceil(abs(amount) * 10**9), 10**9) * _sign(amount, 0))}


def _amount(value: Tagged | int) -> Fraction:
    return Fraction(value if isinstance(value, int) else _untag(value, "quantity"))


def _as_integer(value: Tagged) -> int:
    amount = _amount(value)
    if amount.denominator != 1 or not -(2**63) <= amount < 2**63:
        raise ValueError("cannot convert the quantity to an integer")
    return int(amount)


def _semver(text: str, normalize: bool = False) -> Tagged:
    if normalize and (short := re.fullmatch(r"v?([0-9]+)(?:\.([0-9]+)(?:\.([0-9]+)(.*))?)?", text)):
        text = ".".join(str(int(part or 0)) for part in short.groups()[:3]) + (short[4] or "")
    version = _SEMVER.fullmatch(text)
    if not version:
        raise ValueError("the string is no semantic version")
    return {"semver": version[1]}


def _precedence(version: Tagged) -> tuple[list[int], bool, list[tuple[bool, int | str]]]:
    release, _, prerelease = _untag(version, "semver").partition("-")
    labels = [(not label.isdigit(), int(label) if label.isdigit() else label) for label in prerelease.split(".")]
    return list(map(int, release.split("."))), not prerelease, labels


def _sign(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


def _compare(left: Tagged, right: Tagged) -> int:
    rank = _precedence if "semver" in left else _amount
    return _sign(rank(left), rank(right))


def _url(text: str) -> Tagged:
    parts = urlsplit(text)
    _ = parts.port  # Raises unless it is a number.
    if not (parts.scheme or text.startswith("/")) or " " in parts.netloc or not text.isprintable():
        raise ValueError("the string is no absolute URL or path")
    return {"url": text}


def _url_parts(url: Tagged) -> SplitResult:
    return urlsplit(_untag(url, "url"))


def _host(url: Tagged) -> str:
    return _url_parts(url).netloc.rpartition("@")[2]


def _address(value: Tagged | str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(value if isinstance(value, str) else _untag(value, "ip"))
    if isinstance(address, ipaddress.IPv6Address) and (address.scope_id or address.ipv4_mapped):
        raise ValueError("an address with a zone, or an IPv4-mapped one, is not allowed")
    return address


def _interface(value: Tagged | str) -> ipaddress.IPv4Interface | ipaddress.IPv6Interface:
    address, _, length = (value if isinstance(value, str) else _untag(value, "cidr")).partition("/")
    if not re.fullmatch(_NUMBER, length):
        raise ValueError("the string is no CIDR")
    return ipaddress.ip_interface(f"{_address(address)}/{length}")


def _contains_cidr(outer: Tagged, inner: Tagged | str) -> bool:
    network, part = _interface(outer).network, _interface(inner).network
    return part.network_address in network and part.prefixlen >= network.prefixlen


def _is_link_local_multicast(ip: Tagged) -> bool:
    packed = _address(ip).packed
    return packed[:3] == b"\xe0\0\0" if len(packed) == 4 else (packed[0], packed[1] & 0xF) == (0xFF, 2)


def _is_global_unicast(ip: Tagged) -> bool:
    address = _address(ip)
    is_special = address.is_unspecified or address.is_loopback or address.is_multicast or address.is_link_local
    return not is_special and address.packed != b"\xff" * 4


# Name, parameter types, result type. A leading dot makes a method of the first parameter.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "hasConditions DYN BOOL": _has_conditions,
    ".isSorted LIST BOOL": lambda items: items == sorted(items),
    ".sum LIST DYN": lambda items: sum(items[1:], items[0]) if items else 0,
    ".min LIST DYN": min,
    ".max LIST DYN": max,
    ".indexOf LIST DYN INT": lambda items, desired: _positions(items, desired)[0],
    ".lastIndexOf LIST DYN INT": lambda items, desired: _positions(items, desired)[-1],
    ".find STRING STRING STRING": lambda text, pattern: "".join(_find_all(text, pattern, 1)),
    ".findAll STRING STRING LIST": _find_all,
    ".findAll STRING STRING INT LIST": _find_all,
    "quantity STRING MAP": _quantity,
    "isQuantity STRING BOOL": _accepts(_quantity),
    ".isInteger MAP BOOL": _accepts(_as_integer),
    ".asInteger MAP INT": _as_integer,
    ".asApproximateFloat MAP DOUBLE": lambda value: float(_amount(value)),
    ".sign MAP INT": lambda value: _sign(_amount(value), 0),
    **dict.fromkeys((".add MAP MAP MAP", ".add MAP INT MAP"), lambda a, b: {"quantity": str(_amount(a) + _amount(b))}),
    **dict.fromkeys((".sub MAP MAP MAP", ".sub MAP INT MAP"), lambda a, b: {"quantity": str(_amount(a) - _amount(b))}),
    ".compareTo MAP MAP INT": _compare,
    ".isGreaterThan MAP MAP BOOL": lambda left, right: _compare(left, right) > 0,
    ".isLessThan MAP MAP BOOL": lambda left, right: _compare(left, right) < 0,
    **dict.fromkeys(("semver STRING MAP", "semver STRING BOOL MAP"), _semver),
    **dict.fromkeys(("isSemver STRING BOOL", "isSemver STRING BOOL BOOL"), _accepts(_semver)),
    ".major MAP INT": lambda version: _precedence(version)[0][0],
    ".minor MAP INT": lambda version: _precedence(version)[0][1],
    ".patch MAP INT": lambda version: _precedence(version)[0][2],
    "url STRING MAP": _url,
    "isURL STRING BOOL": _accepts(_url),
    ".getScheme MAP STRING": lambda url: _url_parts(url).scheme,
    ".getHost MAP STRING": _host,
    ".getHostname MAP STRING": lambda url: re.sub(r":[0-9]*$", "", _host(url)).strip("[]"),
    ".getPort MAP STRING": lambda url: "".join(re.findall(r":([0-9]*)$", _host(url))),
    ".getEscapedPath MAP STRING": lambda url: quote(_url_parts(url).path, safe="/%$&+,:;=@!'()*[]"),
    ".getQuery MAP MAP": lambda url: parse_qs(_url_parts(url).query, keep_blank_values=True),
    "ip STRING MAP": lambda text: {"ip": str(_address(text))},
    "isIP STRING BOOL": _accepts(_address),
    "ip.isCanonical STRING BOOL": lambda text: str(_address(text)) == text,
    ".family MAP INT": lambda ip: _address(ip).version,
    ".isUnspecified MAP BOOL": lambda ip: _address(ip).is_unspecified,
    ".isLoopback MAP BOOL": lambda ip: _address(ip).is_loopback,
    ".isLinkLocalUnicast MAP BOOL": lambda ip: _address(ip).is_link_local,
    ".isLinkLocalMulticast MAP BOOL": _is_link_local_multicast,
    ".isGlobalUnicast MAP BOOL": _is_global_unicast,
    "cidr STRING MAP": lambda text: {"cidr": str(_interface(text))},
    "isCIDR STRING BOOL": _accepts(_interface),
    **dict.fromkeys(
        (".containsIP MAP MAP BOOL", ".containsIP MAP STRING BOOL"),
        lambda cidr, ip: _address(ip) in _interface(cidr).network,
    ),
    **dict.fromkeys((".containsCIDR MAP MAP BOOL", ".containsCIDR MAP STRING BOOL"), _contains_cidr),
    ".ip MAP MAP": lambda cidr: {"ip": str(_interface(cidr).ip)},
    ".masked MAP MAP": lambda cidr: {"cidr": str(_interface(cidr).network)},
    ".prefixLength MAP INT": lambda cidr: _interface(cidr).network.prefixlen,
    "string MAP STRING": lambda value: _untag(value, "cidr" if "cidr" in value else "ip"),
}
