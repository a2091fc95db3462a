"""Connect to the cluster of the pod that Ansible runs in."""

from __future__ import annotations

import os
from collections.abc import Mapping

from .errors import InputError
from .kubeconfig import Entry

SERVICE_ACCOUNT_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount"


def is_in_pod(environ: Mapping[str, str]) -> bool:
    has_address = environ.get("KUBERNETES_SERVICE_HOST") and environ.get("KUBERNETES_SERVICE_PORT")
    return bool(has_address) and os.path.isfile(os.path.join(SERVICE_ACCOUNT_DIRECTORY, "token"))


def service_account(environ: Mapping[str, str]) -> tuple[Entry, Entry]:
    """Return the pod's service account as a kubeconfig's cluster and user."""
    where = "the pod's service account"
    try:
        from kubernetes.client import Configuration
        from kubernetes.config.config_exception import ConfigException
        from kubernetes.config.incluster_config import InClusterConfigLoader
    except ImportError:
        raise InputError(
            f"Using {where} needs a Python package that cannot be imported; run: pip install kubernetes. "
            "Or set the hub's kubeconfig or host."
        ) from None
    token, authority = (os.path.join(SERVICE_ACCOUNT_DIRECTORY, name) for name in ("token", "ca.crt"))
    found = Configuration()
    try:
        InClusterConfigLoader(token, authority, environ=environ).load_and_set(found)
    except (ConfigException, OSError, ValueError) as error:
        raise InputError(f"Cannot use {where}: {str(error).rstrip('.')}. Set the hub's kubeconfig or host.") from None
    # The token stays a file, so that it is read again as soon as a server rejects it.
    cluster = {"server": found.host, "certificate-authority": found.ssl_ca_cert}
    return Entry(cluster, where), Entry({"tokenFile": token}, where)
