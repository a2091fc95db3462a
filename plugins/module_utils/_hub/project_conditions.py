"""Store per-project records in the conditions of a ManagedCluster, which is all that a deploying account may write."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.conditions import condition, merged
from .._manifest.identity import dig
from .cluster import Cluster

_ATTEMPTS = 8
_LONGEST_MESSAGE = 32_000  # the API allows 32,768 characters


class DamagedConditionError(HubspokeError):
    """A condition of ours cannot be parsed."""


@dataclass(frozen=True)
class ProjectCondition:
    """Store a JSON record for each project in a condition.

    Those that do not fit in one condition go on in TYPE-2, TYPE-3 and so on.
    """

    type: str
    reason: str
    formats: tuple[str, ...]  # that can be read; the last is written
    remedy: str  # for a damaged one

    def read(self, registration: Object | None) -> dict[str, Object]:
        records: dict[str, Object] = {}
        for found in filter(self._is_ours, dig(registration, "status", "conditions") or ()):
            try:
                stored = json.loads(found["message"])
                if stored["format"] not in self.formats:
                    raise HubspokeError(
                        f"{self._place(registration)} has a later format than {self.formats[-1]}. Upgrade hubspoke.k8s."
                    )
                records |= {project: dict(record) for project, record in stored["projects"].items()}
            except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
                raise self.damaged(registration) from None
        return records

    def damaged(self, registration: Object | None) -> DamagedConditionError:
        return DamagedConditionError(f"{self._place(registration)} is damaged. {self.remedy}")

    def update(self, cluster: Cluster, change: Callable[[Object | None], dict[str, Object] | None]) -> None:
        """Store the records that `change` makes of the ManagedCluster, unless it returns None."""
        for _ in range(_ATTEMPTS):
            registration = cluster.registration
            records = change(registration)
            if records is None or registration is None or cluster.check:
                return
            before = dig(registration, "status", "conditions") or []
            fresh = list(self._conditions(records))
            kept = (one for one in before if not self._is_ours(one) or one["type"] in (new["type"] for new in fresh))
            conditions = merged(kept, fresh)
            if conditions == before or cluster.store_conditions(conditions):
                return
            cluster.read_again()
        raise HubspokeError(f"ManagedCluster {cluster.name} keeps changing on the hub. Run again.")

    def erase(self, cluster: Cluster, project: str) -> None:
        """Drop a project's record, or a damaged condition as a whole."""

        def others(registration: Object | None) -> dict[str, Object] | None:
            try:
                records = self.read(registration)
            except DamagedConditionError:
                return {}
            return None if records.pop(project, None) is None else records

        self.update(cluster, others)

    def _conditions(self, records: Mapping[str, Object]) -> Iterator[Object]:
        pages: list[dict[str, Object]] = []
        room = 0
        for project, record in records.items():
            size = len(json.dumps({project: record}))
            if size > room:
                pages.append({})
                room = _LONGEST_MESSAGE
            pages[-1][project] = record
            room -= size
        for number, page in enumerate(pages, start=1):
            kind = self.type if number == 1 else f"{self.type}-{number}"
            message = json.dumps({"format": self.formats[-1], "projects": page})
            yield {**condition(kind, True, self.reason, ""), "message": message}

    def _is_ours(self, found: Object) -> bool:
        return re.fullmatch(rf"{re.escape(self.type)}(-[0-9]+)?", found["type"]) is not None

    def _place(self, registration: Object | None) -> str:
        return f"The condition {self.type} of ManagedCluster {dig(registration, 'metadata', 'name')}"
