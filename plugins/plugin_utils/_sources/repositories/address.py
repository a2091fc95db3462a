"""Parse a repository's URL, so that two spellings of it compare as equal."""

from __future__ import annotations

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import unquote

from ....module_utils._kube.errors import InputError

_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418, "oci": 443, "file": 0}
_USER, _HOST = r"(?:(?P<user>\w[\w.+-]*)@)?", r"(?P<host>\w[\w.-]*|\[[0-9A-Fa-f:.]+\])"
_PATH = r"[^\x00-\x20\x7f?#=\\\ud800-\udfff]*"
_FORMS = (
    rf"(?P<scheme>(?i:https?|ssh|git|oci))://{_USER}{_HOST}(?::(?P<port>[0-9]{{1,5}}))?(?P<path>/{_PATH}|)",
    r"(?P<scheme>file)://(?P<path>/[^\x00-\x1f=\ud800-\udfff]*)",
    rf"{_USER}{_HOST}:(?![:-]|//)(?![^/]*@)(?P<path>{_PATH})",  # as for scp
)
_MAX_LENGTH = 2000


class Address(NamedTuple):
    """An address is a URL without what does not tell repositories apart."""

    scheme: str
    host: str
    port: int  # 0 for the scheme's own
    segments: tuple[str, ...]  # without a last `.git`
    is_whole: bool  # it ended in `.git`, so it is no prefix of others

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"

    def covers(self, other: Address) -> bool:
        segments = other.segments if self.is_whole else other.segments[: len(self.segments)]
        return (self.scheme, self.host, self.port, self.segments) == (other.scheme, other.host, other.port, segments)


def address_of(url: str) -> Address:
    """Parse a URL. An error never quotes it, because what makes it invalid may be a credential."""
    match = next(filter(None, (re.fullmatch(form, url) for form in _FORMS)), None) if len(url) <= _MAX_LENGTH else None
    parts = match.groupdict() if match else {}
    scheme = parts.get("scheme", "ssh").lower()
    if (parts.get("user") and scheme != "ssh") or (not match and "@" in url and ":" in url.rpartition("@")[0]):
        raise InputError(
            "A repository's URL is not valid or holds a credential, which would show in the list of processes. "
            "Give `username` and `password` in `hubspoke_repositories`."
        )
    segments = [one for one in unquote(parts.get("path", "")).split("/") if one]
    if not match or {".", ".."} & set(segments):
        raise InputError(
            "A repository's URL must start with https://, http://, ssh://, git://, file:/// or oci://, or be "
            "USER@HOST:PATH. It may have no query, space, `=` or `..`."
        )
    is_whole = scheme != "oci" and bool(segments) and segments[-1].endswith(".git")
    if is_whole:
        segments[-1:] = filter(None, [segments[-1].removesuffix(".git")])
    port, host = int(parts.get("port") or 0), parts.get("host", "").lower().removesuffix(".")
    return Address(scheme, host, 0 if port == _PORTS[scheme] else port, tuple(segments), is_whole)
