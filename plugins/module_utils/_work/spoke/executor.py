"""Limit a work to the rights of its executor."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ..._kube.access import is_allowed
from ..._kube.client import Client
from ..._kube.errors import ApiError
from ..._kube.parallel import parallel_map
from ..._manifest.identity import dig
from ..model.entry import Entry
from ..model.executor import Account, executor_of

_RBAC = "rbac.authorization.k8s.io"


def forbidden(spoke: Client, entries: Iterable[Entry]) -> dict[Entry, str]:
    """Return why the executor may not apply each manifest. Every sync checks, so that a revoked right shows at once."""

    @cache
    def may(account: Account, verb: str, group: str, plural: str, namespace: str, name: str) -> bool:
        attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name}
        spec = {"user": account.user, "groups": account.groups, "resourceAttributes": attributes}
        return is_allowed(spoke, "SubjectAccessReview", spec)

    def fault_of(entry: Entry) -> str:
        account, key = executor_of(entry.work.body["spec"]), entry.key
        if account is None:
            return "executor service account can not be nil"
        verbs = ["create", "update", "patch", "get", *([] if entry.work.orphans(key) else ["delete"])]
        refusal = f"not allowed to apply the resource {key.group} {key.plural}, {key.namespace} {key.name}"
        try:
            if not all(may(account, verb, *key[:3], "") or may(account, verb, *key) for verb in verbs):
                return f"{refusal}, will try again in 1m0s"
            if key.group == _RBAC and _escalates(spoke, entry, account):
                return f"{refusal}, error: permission escalation, will try again in 1m0s"
        except ApiError as error:
            return f"cannot check the rights of executor {'/'.join(account)}: {error}"
        return ""

    guarded = [
        entry
        for entry in entries
        if dig(entry.work.body, "spec", "executor", "subject") and not (entry.fault or entry.complete)
    ]
    return {entry: fault for entry, fault in zip(guarded, parallel_map(fault_of, guarded), strict=True) if fault}


def _escalates(spoke: Client, entry: Entry, account: Account) -> bool:
    """Ask the server, by a dry run as the account, whether a role grants more than the account has.

    The server checks that before it checks whether the name is taken.
    """
    try:
        spoke.request(
            "POST",
            entry.served.path(entry.key.namespace),
            entry.body,
            query={"dryRun": "All"},
            impersonate=(account.user, ()),  # the server adds its groups
        )
    except ApiError as error:
        if error.reason == "AlreadyExists":
            return False
        if error.code == 403 and "cannot impersonate" not in str(error):
            return True
        raise
    return False
