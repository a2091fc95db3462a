"""Fetch the `url` source, each URL once per run, so that every cluster gets the same bytes."""

from __future__ import annotations

import base64

from ...module_utils._kube.resources import Object
from ...module_utils._manifest.download import Download, UrlSource, fetch, verify
from ...module_utils._options import Spec
from .. import _run_store
from .context import Context

URL: Spec = {
    "url": {"type": "str", "required": True},
    "token": {"type": "str", "default": "", "no_log": True},
    "headers": {"type": "dict", "default": {}, "no_log": True},
    "checksum": {"type": "str", "default": ""},
    "ca_cert": {"type": "str", "default": ""},
    "allow_http_token": {"type": "bool", "default": False},
    "timeout": {"type": "float", "default": 60},
}


def url_content(context: Context, options: Object) -> bytes:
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
