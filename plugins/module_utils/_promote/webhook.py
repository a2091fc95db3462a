"""Ask one of Karmada's interpreter webhooks for an object's dependencies."""

from __future__ import annotations

import base64
import json
import time
import uuid
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import quote

import urllib3

from .._kube.client import JSON, Client
from .._kube.credentials import Credential
from .._kube.endpoint import Endpoint
from .._kube.errors import ApiError, HubspokeError
from .._kube.proxies import proxy_from_environment
from .._kube.resources import Object, Resource
from .._kube.transport import Transport, TransportError
from .._manifest.identity import SECRET, dig, group_kind, identify, text_at

_OPERATION = "InterpretDependency"
_CONTEXT_VERSION = "v1alpha1"
_DEFAULT_SECONDS, _MOST_SECONDS = 10, 30
_SERVICES = Resource("", "v1", "services", "Service", namespaced=True)


def supports(webhook: Object, obj: Object) -> bool:
    desired = dict(zip(("apiGroups", "apiVersions", "kinds"), _kind_of(obj).values(), strict=True))
    return any(
        all({value, "*"} & set(rule.get(key) or ()) for key, value in (desired | {"operations": _OPERATION}).items())
        for rule in webhook.get("rules") or ()
    )


def ask(webhook: Object, obj: Object, hub: Client, environ: Mapping[str, str]) -> Any:
    """Call a webhook, and return the `dependencies` of its response. An error holds only the cause."""
    if _CONTEXT_VERSION not in (webhook.get("interpreterContextVersions") or ()):
        raise HubspokeError(f"its interpreterContextVersions lack {_CONTEXT_VERSION}")
    identity, uid = identify(obj), str(uuid.uuid4())
    request = {"uid": uid, "kind": _kind_of(obj), "name": identity.name, "namespace": identity.namespace}
    context = {
        "apiVersion": f"config.karmada.io/{_CONTEXT_VERSION}",
        "kind": "ResourceInterpreterContext",
        "request": request | {"operation": _OPERATION, "object": obj},
    }
    reply: Object | None
    if service := dig(webhook, "clientConfig", "service"):
        reply = _post_through_hub(service, context, hub)
    else:
        reply = _post(webhook, context, environ)
    if dig(reply, "response", "uid") != uid:
        raise HubspokeError("its reply is not a ResourceInterpreterContext with the request's uid")
    if dig(reply, "response", "successful") is not True:
        message = "" if group_kind(obj) == SECRET else text_at(reply, "response", "status", "message")[:300]
        raise HubspokeError(f"it refuses ({message})" if message else "it refuses")
    return dig(reply, "response", "dependencies")


def _kind_of(obj: Object) -> dict[str, str]:
    group, _, version = obj["apiVersion"].rpartition("/")
    return {"group": group, "version": version, "kind": obj["kind"]}


def _post_through_hub(service: Object, context: Object, hub: Client) -> Object:
    name = f"https:{text_at(service, 'name')}:{service.get('port') or 443}"
    proxy = _SERVICES.path(text_at(service, "namespace"), name, "proxy")
    path = text_at(service, "path").removeprefix("/")
    if ".." in path.split("/"):
        raise HubspokeError("its service path leaves the service")
    try:
        return hub.request("POST", f"{proxy}/{quote(path)}", context)
    except ApiError as error:
        # The body may be the webhook's own, and quote the object.
        raise HubspokeError(
            f"the hub's service proxy answers HTTP {error.code}; it needs ready endpoints and create on services/proxy"
        ) from None


def _post(webhook: Object, context: Object, environ: Mapping[str, str]) -> Object | None:
    try:
        url = urllib3.util.parse_url(text_at(webhook, "clientConfig", "url"))
        authority = base64.b64decode(text_at(webhook, "clientConfig", "caBundle"))
    except ValueError:
        raise HubspokeError("its url or caBundle is malformed") from None
    if url.scheme != "https" or not url.host:
        raise HubspokeError("it has neither a service nor an https url")
    origin = f"https://{url.netloc}"
    endpoint = Endpoint(origin, authority, proxy=proxy_from_environment(origin, environ), environ=environ)
    headers = urllib3.HTTPHeaderDict({"Content-Type": JSON, "Accept": JSON})
    deadline = time.monotonic() + min(webhook.get("timeoutSeconds") or _DEFAULT_SECONDS, _MOST_SECONDS)
    try:
        with closing(Transport(endpoint)) as transport:
            reply = transport.send(
                "POST", url.request_uri, headers, json.dumps(context).encode(), Credential(), deadline
            )
    except TransportError as error:
        raise HubspokeError(f"cannot reach {origin}: {error}") from None
    if reply.status != 200:
        raise HubspokeError(f"it answers HTTP {reply.status}")
    return reply.document
