"""Store per-project records in the conditions of a ManagedCluster, which is all that a deploying account may write."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.conditions import condition, find, merged
from .._manifest.identity import dig
from .api import DEFAULT_PROJECT, projects_with

if TYPE_CHECKING:
    from .cluster import Cluster

_ATTEMPTS = 8
_LONGEST_MESSAGE = 32_768


class DamagedConditionError(HubspokeError):
    """A condition of ours cannot be parsed."""


@dataclass(frozen=True)
class ProjectCondition:
    """Store a JSON record for each project, in the condition TYPE.PROJECT.

    An admission policy can then keep an account to its own project's. The plain TYPE has the default project's record,
    and those that 0.2.0 stored for the others, which count until a project has a condition of its own.
    """

    type: str
    reason: str
    formats: tuple[str, ...]  # that can be read; the last is written
    remedy: str  # for a damaged one

    def read(self, registration: Object | None, project: str) -> Object | None:
        own = f"{self.type}.{project}"
        return self._records(registration, own if find(dig(registration, "status"), own) else self.type).get(project)

    def may_have(self, registration: Object | None, project: str) -> bool:
        """Tell whether a project has a record. A damaged condition may hold one."""
        try:
            return self.read(registration, project) is not None
        except DamagedConditionError:
            return True

    def read_all(self, registration: Object | None) -> dict[str, Object]:
        """Return each project's record. One that cannot be read is left out, so that it hurts no other project."""
        projects, records = [*projects_with(registration, self.type), *self._shared(registration)], {}
        for project in projects:
            with suppress(HubspokeError):
                if (record := self.read(registration, project)) is not None:
                    records[project] = record
        return records

    def _records(self, registration: Object | None, kind: str) -> dict[str, Object]:
        if not (found := find(dig(registration, "status"), kind)):
            return {}
        try:
            stored = json.loads(found["message"])
            if stored["format"] not in self.formats:
                place = _place(registration, kind)
                raise HubspokeError(f"{place} has a later format than {self.formats[-1]}. Upgrade hubspoke.k8s.")
            return {project: dict(record) for project, record in stored["projects"].items()}
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise self.damaged(registration, kind) from None

    def _shared(self, registration: Object | None) -> dict[str, Object]:
        with suppress(HubspokeError):
            return self._records(registration, self.type)
        return {}

    def damaged(self, registration: Object | None, kind: str = "") -> DamagedConditionError:
        return DamagedConditionError(f"{_place(registration, kind or self.type)} is damaged. {self.remedy}")

    def update(self, cluster: Cluster, project: str, change: Callable[[Object | None], Object | None]) -> None:
        """Store the record that `change` makes of the ManagedCluster, or delete the project's if it returns None."""
        for _ in range(_ATTEMPTS):
            registration = cluster.registration
            record = change(registration)
            if registration is None or cluster.check or self._holds(registration, project, record):
                return
            if cluster.store_conditions(self._conditions(registration, project, record)):
                return
            cluster.read_again()
        raise HubspokeError(f"ManagedCluster {cluster.name} keeps changing on the hub. Run again.")

    def erase(self, cluster: Cluster, project: str) -> None:
        self.update(cluster, project, lambda _: None)

    def _holds(self, registration: Object, project: str, record: Object | None) -> bool:
        with suppress(DamagedConditionError):
            return bool(self.read(registration, project) == json.loads(json.dumps(record)))
        return False

    def _conditions(self, registration: Object, project: str, record: Object | None) -> list[Object]:
        own, records = f"{self.type}.{project}", {} if record is None else {project: record}
        shared, moved = self._shared(registration), {project, *projects_with(registration, self.type)}
        together = {name: one for name, one in shared.items() if name not in moved} | records
        if project == DEFAULT_PROJECT and len(self._message(together)) <= _LONGEST_MESSAGE:
            replaced, fresh = {own, self.type}, {self.type: together} if together else {}
        else:  # an empty one hides what the plain condition says of the project
            is_damaged = not shared and find(registration.get("status"), self.type)
            replaced, fresh = {own}, {own: records} if records or project in shared or is_damaged else {}
        kept = (
            one for one in dig(registration, "status", "conditions") or () if one["type"] not in replaced - {*fresh}
        )
        return merged(
            kept,
            [{**condition(kind, True, self.reason, ""), "message": self._message(one)} for kind, one in fresh.items()],
        )

    def _message(self, records: Mapping[str, Object]) -> str:
        return json.dumps({"format": self.formats[-1], "projects": records})


def _place(registration: Object | None, kind: str) -> str:
    return f"The condition {kind} of ManagedCluster {dig(registration, 'metadata', 'name')}"
