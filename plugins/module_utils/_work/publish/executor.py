"""Check that the hub's user may name a work's executor."""

from __future__ import annotations

from ..._hub.api import WORKS
from ..._kube.access import is_allowed
from ..._kube.client import Client
from ..._kube.errors import HubspokeError
from ..._kube.resources import Object
from ..model.executor import executor_of


def require_execute_as(hub: Client, cluster: str, wanted: Object, current: Object | None) -> None:
    """Raise if the spec changes the executor and the hub's user lacks the `execute-as` right for the new one."""
    account = executor_of(wanted)
    if account is None or account == executor_of(current):
        return
    attributes = {
        "verb": "execute-as",
        "group": WORKS.group,
        "resource": WORKS.plural,
        "namespace": cluster,
        "name": account.user,
    }
    if not is_allowed(hub, "SelfSubjectAccessReview", {"resourceAttributes": attributes}):
        raise HubspokeError(
            f"The hub's user cannot manipulate the Manifestwork with executor {'/'.join(account)} in namespace "
            f"{cluster}. Grant it the verb execute-as on manifestworks named {account.user}. Nothing was published."
        )
