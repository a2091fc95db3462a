"""Decide which proxy serves a URL."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import urllib3

from .errors import InputError


def checked_proxy(url: str) -> str:
    url = url if "://" in url else f"http://{url}"
    with suppress(ValueError):
        parsed = urllib3.util.parse_url(url)
        if parsed.scheme in ("http", "https", "socks5", "socks5h") and parsed.host and urlsplit(url).port != 0:
            return url
    raise InputError("The proxy must be an http://, https:// or socks5:// URL.")  # not quoted: it may hold a password


def proxy_from_environment(url: str, environ: Mapping[str, str]) -> str:
    """Return HTTPS_PROXY or HTTP_PROXY for a URL, unless NO_PROXY or loopback exempts it, as in kubectl."""
    name = f"{urlsplit(url).scheme}_proxy"
    proxy = environ.get(name.upper()) or environ.get(name)
    exempt = environ.get("NO_PROXY") or environ.get("no_proxy") or ""
    return checked_proxy(proxy) if proxy and not bypasses_proxy(url, f"localhost,127.0.0.0/8,::1,{exempt}") else ""


def bypasses_proxy(url: str, no_proxy: str) -> bool:
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    for entry in no_proxy.lower().split(","):
        rule = entry.strip().removesuffix(f":{port}").strip("[]")
        try:
            matches = ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
        except ValueError:
            matches = host == rule or (host.endswith("." + rule.lstrip("*.")) and not host.replace(".", "").isdigit())
        if rule == "*" or (rule and matches):
            return True
    return False
