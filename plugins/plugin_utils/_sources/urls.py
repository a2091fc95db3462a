"""Fetch the `url` source, each URL once per run, so that every cluster gets the same bytes."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from contextlib import suppress
from functools import cache, partial
from urllib.parse import parse_qsl

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.download import Download, UrlSource, fetch, shown_url, verify
from ...module_utils._options import Spec
from .. import _run_store
from .context import Context
from .entries import as_list, source_options
from .lock.model import Pin, RemoteSource

URL: Spec = {
    "url": {"type": "str", "required": True},
    "token": {"type": "str", "default": "", "no_log": True},
    "headers": {"type": "dict", "default": {}, "no_log": True},
    "checksum": {"type": "str", "default": ""},
    "ca_cert": {"type": "str", "default": ""},
    "allow_http_token": {"type": "bool", "default": False},
    "timeout": {"type": "float", "default": 60},
}
# Parameters and headers by which a request is authorized or signed. Their values change while the content stays.
_CREDENTIAL = re.compile(
    r"(?i).*(token|secret|passw|auth|credential|signature|session|cookie|jwt|expires).*"
    r"|(.*[-_]|api|access)?key(-?pair)?(-?id)?|x-(amz|goog)-.*|awsaccesskeyid|googleaccessid|policy|sig|code"
    r"|s(e|t|p|v|r|pr|ip|k[a-z]{1,3})"
)


def url_content(context: Context, options: Object) -> bytes:
    """Return what the URL gives. Under a lock, that must be what it gave when it was pinned."""
    download = cache(partial(_download, context, options))
    if not context.lock.is_enforced:
        return download()
    source = _source_of(options)

    def resolve() -> Pin:
        return Pin(source, f"sha256:{hashlib.sha256(download()).hexdigest()}")

    if context.lock.pin(source, resolve).revision != resolve().revision:
        raise InputError(
            f"{source.url}: the content has changed since it was pinned. "
            "If that is expected, run the playbook hubspoke.k8s.lock."
        )
    return download()


def locked_urls(context: Context, sources: object) -> list[Pin]:
    """Return the lock file's pins of a work's URLs. Without one, a checksum is not shown: it may be a Secret's."""
    pins = []
    for source in as_list(sources) if context.lock.is_enforced else ():
        with suppress(InputError, KeyError):  # reading the source has told
            pins.append(context.lock.read()[_source_of(source_options("url", URL, source))])
    return pins


def _source_of(options: Object) -> RemoteSource:
    """Identify a request by its address, and by a hash of the parameters and headers that are no credentials."""
    url = options["url"].partition("#")[0]
    address, _, query = url.partition("?")
    given = [*parse_qsl(query, keep_blank_values=True), *options["headers"].items()]
    selecting = sorted((str(name), str(value)) for name, value in given if not _CREDENTIAL.fullmatch(str(name)))
    if "://" not in shown_url(url):
        selecting.append(("", address.rpartition("@")[2]))
    request = hashlib.sha256(json.dumps(selecting).encode()).hexdigest()[:8] if selecting else ""
    return RemoteSource("url", shown_url(url), ref=request)


def _download(context: Context, options: Object) -> bytes:
    authority = options["ca_cert"]
    if authority and "-----BEGIN" not in authority:
        authority = context.paths.find(authority)
    source = UrlSource(**{**options, "ca_cert": authority})

    def produce() -> object:
        fetched = fetch(source, context.environ)
        return fetched and (base64.b64encode(fetched.content).decode(), fetched.is_delimited)

    # A server may answer each credential differently. The checksum is no part of the key: each entry checks its own.
    key = (source.url, source.token, [*map(str, source.headers.items())], source.ca_cert, source.allow_http_token)
    encoded, is_delimited = _run_store.once("url", key, produce)
    stored = Download(base64.b64decode(encoded), "", is_delimited)
    verify(source, stored)
    return stored.content
