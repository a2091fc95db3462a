"""Find the entry of `hubspoke_repositories` that applies to a URL."""

from __future__ import annotations

import os
import re
from functools import partial

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.files import read_file
from ..context import Context
from .address import Address, address_of
from .model import Repository

_GIT_KEYS = ("allowed_signers", "gpg_keys")
_USELESS = {"ssh": ("password", "cosign_keys"), "file": ("cosign_keys",), "oci": _GIT_KEYS}
_SSH_PUBLIC_KEY = r"\sAAAA[0-9A-Za-z+/]{20}"
_CONTENT = {
    "ssh_key": (r"-----BEGIN [A-Z ]*PRIVATE KEY", "private key"),
    "known_hosts": (_SSH_PUBLIC_KEY, "host key"),
    "ca_cert": (r"-----BEGIN CERTIFICATE", "PEM certificate"),
    "allowed_signers": (_SSH_PUBLIC_KEY, "public SSH key"),
    "gpg_keys": (r"-----BEGIN PGP PUBLIC KEY|\A[\udc98-\udc9a\udcc6]", "public GPG key"),
    "cosign_keys": (r"-----BEGIN PUBLIC KEY", "public PEM key"),
}


def repository_for(context: Context, url: str) -> Repository:
    """Return the entry whose `url` is the longest prefix of this one, by whole path segments."""
    wanted, entries = address_of(url), _entries(context)
    entry = _longest([(address, one) for address, one in entries if address.covers(wanted)])
    if not entry and wanted.scheme != "oci":
        # Spelling a repository's URL with another protocol must not get round its signatures.
        alike = _longest([pair for pair in entries if pair[0]._replace(scheme=wanted.scheme).covers(wanted)])
        entry = {name: alike[name] for name in ("url", *_GIT_KEYS)} if any(map(alike.get, _GIT_KEYS)) else {}
    if not entry:
        return Repository()
    try:
        return _repository(context, entry, wanted)
    except InputError as error:
        raise InputError(f"`hubspoke_repositories`, {entry['url']}: {error}") from None


def _longest(entries: list[tuple[Address, Object]]) -> Object:
    return max(entries, key=lambda pair: len(pair[0].segments))[1] if entries else {}


def _entries(context: Context) -> list[tuple[Address, Object]]:
    """Check every entry's URL, since one that silently matched nothing would leave its repository unverified."""
    entries: list[tuple[Address, Object]] = []
    for number, entry in enumerate(context.repositories or (), start=1):
        try:
            address = address_of(entry["url"] or "")
            if any(address[:4] == known[:4] for known, _ in entries):
                raise InputError("an earlier entry has the same `url`. Merge them.")
            if useless := next(filter(entry.get, _USELESS.get(address.scheme, ())), None):
                raise InputError(f"`{useless}` does not apply to {address.scheme}:// URLs. Check the `url`.")
        except InputError as error:
            raise InputError(f"`hubspoke_repositories`, entry {number}: {error}") from None
        entries.append((address, entry))
    return entries


def _repository(context: Context, entry: Object, wanted: Address) -> Repository:
    username, password = ((entry.get(name) or "").strip("\r\n") for name in ("username", "password"))
    if re.search(r"[\x00\ud800-\udfff]", username + password) or re.search(r"[\r\n]", username):
        raise InputError("`username` and `password` must be text, and `username` one line.")
    if password and wanted.scheme == "http" and not entry["plain_http"] and not wanted.is_loopback:
        raise InputError("`password` would travel unencrypted. Use https, or set `plain_http: true`.")
    for name in (*_GIT_KEYS, "cosign_keys"):
        if entry.get(name) in ("", []):
            raise InputError(f"`{name}` is empty. Give a key, or leave it out to check no signature.")
    if entry.get("checkout"):  # which needs no key, so that it works where there is none
        return Repository(entry["url"], checkout=context.paths.find(entry["checkout"]))

    def text(name: str) -> str:
        return _text(context, name, entry[name]) if entry.get(name) else ""

    def texts(name: str) -> tuple[str, ...]:
        return tuple(_text(context, name, one or "") for one in entry.get(name) or ())

    return Repository(
        url=entry["url"],
        username=username,
        password=password,
        ssh_key=text("ssh_key"),
        known_hosts=text("known_hosts"),
        ca_cert=text("ca_cert"),
        plain_http=bool(entry.get("plain_http")),
        allowed_signers=text("allowed_signers"),
        gpg_keys=texts("gpg_keys"),
        cosign_keys=texts("cosign_keys"),
    )


def _text(context: Context, name: str, given: str) -> str:
    """Return a key that is given as text or as a path. An error quotes neither, as it may be a mangled key."""
    sign, what = _CONTENT[name]
    text = given
    if not re.search(sign, given):
        path = context.paths.find(given)
        if not os.path.isfile(path):
            named = f" ({path})" if name != "ssh_key" and re.fullmatch(r"[\w./~ -]{1,200}", given) else ""
            raise InputError(f"`{name}` is neither a {what} nor a file that exists{named}.")
        text = context.snapshot.once(("key", path), partial(_read, context, path))
        if not re.search(sign, text):
            raise InputError(f"`{name}`: {path} holds no {what}.")
    is_binary = name == "gpg_keys" and "-----BEGIN" not in text
    return text if is_binary else text.removeprefix("\ufeff").replace("\r\n", "\n").strip() + "\n"


def _read(context: Context, path: str) -> str:
    content = read_file(path)
    plain = context.decrypted(path) if content.startswith(b"$ANSIBLE_VAULT") else content
    return plain.decode(errors="surrogateescape")
