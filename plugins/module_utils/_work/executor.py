"""A work's executor: the ServiceAccount whose rights limit what the work may do."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from .._hub.api import WORKS
from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.identity import dig
from .entry import Entry

_REVIEWS = "/apis/authorization.k8s.io/v1"
_RBAC = "rbac.authorization.k8s.io"


def _account(spec: Object) -> tuple[str, str] | None:
    account = dig(spec, "executor", "subject", "serviceAccount")
    return (account["namespace"], account["name"]) if account else None


def _user(account: tuple[str, str]) -> str:
    return "system:serviceaccount:{}:{}".format(*account)


def _groups(account: tuple[str, str]) -> list[str]:
    return ["system:serviceaccounts", f"system:serviceaccounts:{account[0]}", "system:authenticated"]


def _is_allowed(client: Client, kind: str, spec: Object) -> bool:
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec}
    answer = client.request("POST", f"{_REVIEWS}/{kind.lower()}s", review, query={"dryRun": "All"})
    return bool(dig(answer, "status", "allowed"))


def require_execute_as(hub: Client, cluster: str, wanted: Object, current: Object | None) -> None:
    """Of two specs. Naming an executor takes a right of its own, which is checked when the executor changes."""
    account = _account(wanted)
    if account is None or account == _account(current or {}):
        return
    attributes = {
        "verb": "execute-as",
        "group": WORKS.group,
        "resource": WORKS.plural,
        "namespace": cluster,
        "name": _user(account),
    }
    if not _is_allowed(hub, "SelfSubjectAccessReview", {"resourceAttributes": attributes}):
        raise HubspokeError(
            f"The hub's user cannot manipulate the Manifestwork with executor {'/'.join(account)} in namespace "
            f"{cluster}. Grant it the verb execute-as on manifestworks named {_user(account)}. Nothing was published."
        )


def fail_forbidden(spoke: Client, entries: Iterable[Entry]) -> None:
    """Checked on every pass, so that a revoked right shows even when nothing needs a write."""

    @cache
    def may(account: tuple[str, str], verb: str, group: str, plural: str, namespace: str, name: str) -> bool:
        attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name}
        spec = {"user": _user(account), "groups": _groups(account), "resourceAttributes": attributes}
        return _is_allowed(spoke, "SubjectAccessReview", spec)

    def check(entry: Entry) -> None:
        account, key = _account(entry.work.body["spec"]), entry.key
        if account is None:
            entry.fault = "executor service account can not be nil"
            return
        verbs = ["create", "update", "patch", "get", *([] if entry.work.orphans(key) else ["delete"])]
        refusal = f"not allowed to apply the resource {key.group} {key.plural}, {key.namespace} {key.name}"
        try:
            if not all(may(account, verb, *key[:3], "") or may(account, verb, *key) for verb in verbs):
                entry.fault = f"{refusal}, will try again in 1m0s"
            elif key.group == _RBAC and _escalates(spoke, entry, account):
                entry.fault = f"{refusal}, error: permission escalation, will try again in 1m0s"
        except ApiError as error:
            entry.fault = f"cannot check the rights of executor {'/'.join(account)}: {error}"

    guarded = [
        entry
        for entry in entries
        if dig(entry.work.body, "spec", "executor", "subject") and not (entry.fault or entry.complete)
    ]
    parallel_map(check, guarded)


def _escalates(spoke: Client, entry: Entry, account: tuple[str, str]) -> bool:
    """Only the server knows whether a role grants more than the account has. It checks that before the name."""
    try:
        spoke.request(
            "POST",
            entry.served.path(entry.key.namespace),
            entry.body,
            query={"dryRun": "All"},
            impersonate=(_user(account), ()),  # the server adds its groups
        )
    except ApiError as error:
        if error.reason == "AlreadyExists":
            return False
        if error.code == 403 and "cannot impersonate" not in str(error):
            return True
        raise
    return False
