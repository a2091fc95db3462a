"""Connect to a spoke for which the controller holds no kubeconfig."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from .._kube.client import Client
from .._kube.connection import ROUTE_OPTIONS, Connection, untrusted_connection
from .._kube.credentials import Credential, Credentials
from .._kube.discovery import Discovery
from .._kube.errors import HubspokeError, InputError, UnreachableError
from .._kube.resources import SECRETS, Object
from .capi import clusters_resource, kubeconfig_secret_name
from .rancher import Rancher, why_not_active

_ROUTES = ("capi_cluster", "secret", "rancher")
_COMPANIONS = ("context", "timeout", "proxy", "impersonate_user", "impersonate_groups")
_USUAL_KEYS = ("value", "kubeconfig")
_REFERENCE = re.compile(r"([a-z0-9][a-z0-9-]{0,62})/([a-z0-9][a-z0-9.-]{0,252})")


class NotReadyError(HubspokeError):
    """Signal that something which the route needs does not exist yet."""


def routed_connection(
    options: Object,
    name: str,
    environ: Mapping[str, str],
    hub: Callable[[], Client],
    rancher: Callable[[Object], Rancher],
) -> Connection:
    """Build the connection to cluster `name` by the one route in its options."""
    route = _only_route(options, name)
    companions = {option: options[option] for option in _COMPANIONS if options.get(option) not in (None, "", [])}
    if route == "rancher":
        if not (cluster_id := options["rancher"].get("cluster_id")):
            raise InputError(f"Set `rancher.cluster_id` of cluster {name} to its ID in Rancher, such as c-m-abcd1234.")
        return _through_rancher(rancher(options["rancher"] | companions), cluster_id, name, companions)
    if not (reference := _REFERENCE.fullmatch(options[route])):
        raise InputError(f"`{route}` of cluster {name} must be NAMESPACE/NAME, naming an object on the hub.")
    namespace, secret = reference.groups()
    if route == "capi_cluster":
        _require_capi_cluster(hub(), namespace, secret)
        secret = kubeconfig_secret_name(secret)
    source = f"the kubeconfig in Secret {namespace}/{secret} on the hub"

    def read() -> Connection:
        content = _stored_kubeconfig(hub(), namespace, secret, options.get("secret_key"))
        return untrusted_connection(content, source, companions, name, environ)

    return _renewing(read, source)


def _renewing(read: Callable[[], Connection], source: str) -> Connection:
    """Return a connection that reads its Secret again when a credential is rejected, since a controller rotates it."""
    first = read()
    unused = [first]

    def fetch(seconds: float) -> Credential:
        try:
            current = unused.pop() if unused else read()
        except HubspokeError as error:
            raise HubspokeError(f"The credential in {source} was rejected, and cannot be read again: {error}") from None
        if current.endpoint != first.endpoint:  # the identity of only the first has been checked
            raise HubspokeError(f"The server or its authority in {source} has changed during the run. Run again.")
        return current.credentials.current(seconds)

    return replace(first, credentials=Credentials(fetch, renewable=True))


def _only_route(options: Object, name: str) -> str:
    routes = [route for route in _ROUTES if options.get(route) is not None]
    if options.get("secret_key") is not None and routes in ([], ["rancher"]):
        raise InputError(f"`secret_key` of cluster {name} needs `secret` or `capi_cluster`.")
    allowed = (*ROUTE_OPTIONS, *_COMPANIONS)
    direct = [option for option, value in options.items() if option not in allowed and value not in (None, "", [])]
    if others := routes[1:] + direct:
        raise InputError(f"The spoke of cluster {name} cannot have both `{routes[0]}` and `{others[0]}`. Remove one.")
    return routes[0]


def _through_rancher(rancher: Rancher, cluster_id: str, name: str, companions: Object) -> Connection:
    cluster = rancher.cluster(cluster_id)
    if cluster is None:
        raise NotReadyError(f"Rancher at {rancher.url} has no cluster {cluster_id}. Check the ID, or import it.")
    if reason := why_not_active(cluster):
        raise UnreachableError(
            f"Cannot reach cluster {name}: {cluster_id} is not active in Rancher at {rancher.url} ({reason}). "
            "Wait for it, or check its Rancher agent."
        )
    return rancher.connection(cluster_id, companions)


def _require_capi_cluster(hub: Client, namespace: str, name: str) -> None:
    clusters = clusters_resource(Discovery(hub))
    missing = f"There is no Cluster API Cluster {namespace}/{name} on the hub"
    if clusters is None:
        raise NotReadyError(f"{missing}, which does not serve that kind. Install Cluster API there.")
    if hub.get(clusters.path(namespace, name), metadata_only=True) is None:
        raise NotReadyError(f"{missing}. Check the name, or create it.")


def _stored_kubeconfig(hub: Client, namespace: str, name: str, key: str | None) -> bytes:
    secret = hub.get(SECRETS.path(namespace, name))
    if secret is None:
        raise NotReadyError(f"There is no Secret {namespace}/{name} on the hub. Check the name, or wait for it.")
    data = secret.get("data") or {}
    desired = [key] if key else list(data if len(data) == 1 else _USUAL_KEYS)
    if encoded := next(filter(None, map(data.get, desired)), ""):
        return base64.b64decode(encoded)
    raise NotReadyError(
        f"Secret {namespace}/{name} on the hub has nothing under the key {' or '.join(desired)}. "
        f"Wait for it, or set `secret_key`. Its keys: {', '.join(sorted(data)) or 'none'}."
    )
