"""A round's bookkeeping writes, and the Lease that every write of a round must wait for."""

from __future__ import annotations

from .._hub.api import WORKS
from .._hub.lease import Lease
from .._manifest.identity import ObjectKey
from .record import Record, Recorded
from .survey import Survey
from .work import Work


class StaleSurveyError(Exception):
    """What the round read no longer holds, so it must start over."""


class Writes:
    def __init__(self, survey: Survey, lease: Lease) -> None:
        self._survey = survey
        self._lease = lease
        self._check = survey.cluster.check

    def allowed(self) -> bool:
        """False in check mode, where nothing may be written."""
        if not self._check and self._lease.hold() and not self._survey.is_current():
            raise StaleSurveyError
        return not self._check

    def set_finalizers(self, work: Work, finalizers: list[str]) -> None:
        metadata = {"resourceVersion": work.body["metadata"]["resourceVersion"], "finalizers": finalizers}
        path = WORKS.path(self._survey.cluster.name, work.name)
        stored = self._survey.cluster.hub.merge_patch(
            path, {"metadata": metadata}, manager="work-agent", metadata_only=True
        )
        work.body["metadata"] = stored["metadata"]

    def store_objects(self, record: Record, objects: dict[ObjectKey, Recorded]) -> None:
        if objects != record.objects and self.allowed():
            record.store_objects(self._survey.cluster.spoke, objects)
