"""Read a work's executor: the ServiceAccount whose rights limit what the work may do."""

from __future__ import annotations

from typing import NamedTuple

from .._kube.resources import Object
from .._manifest.identity import dig


class Account(NamedTuple):
    """A ServiceAccount is identified by its namespace and name."""

    namespace: str
    name: str

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.name}"

    @property
    def groups(self) -> list[str]:
        return ["system:serviceaccounts", f"system:serviceaccounts:{self.namespace}", "system:authenticated"]


def executor_of(spec: Object | None) -> Account | None:
    account = dig(spec, "executor", "subject", "serviceAccount")
    return Account(account["namespace"], account["name"]) if account else None
