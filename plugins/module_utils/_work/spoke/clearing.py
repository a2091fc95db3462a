"""Find the blocking resources that a release must change or remove before another of its objects can be written."""

from __future__ import annotations

from collections.abc import Collection

from ..._kube.errors import ApiError, HubspokeError
from ..._manifest.changes import Change
from ..._manifest.hooks import BEFORE_REMOVAL
from ..._manifest.identity import ObjectKey
from ..._memo import cached_property
from ..model.bundle import missing_parts, staying
from ..model.entry import Entry
from ..model.plan import Plan
from ..model.survey import Survey
from ..rules.obstacles import may_obstruct, obstructs, without_allocations
from ..rules.pruning import Fate, Holder
from .pruning import Pruner


class Clearing:
    """Find the resources that block a rejected write, and prune those that are due to go anyway."""

    def __init__(self, survey: Survey, plan: Plan, pruner: Pruner) -> None:
        self._survey = survey
        self._plan = plan
        self._pruner, self._live = pruner, pruner.live

    @cached_property
    def _leaving(self) -> dict[ObjectKey, Holder]:
        survey, leaving = self._survey, {}
        lacking = {name for parts in staying(survey.all_works).values() for name in missing_parts(parts)}
        for work in survey.works:
            is_kept = work.has_hooks(BEFORE_REMOVAL) or work.name in lacking
            if (record := survey.records.get(work.name)) and not (work.deleting and is_kept):
                keys = record.objects if work.deleting else self._plan.dropped.get(work.name, ())
                leaving.update(dict.fromkeys(keys, Holder(record, work, is_final=work.deleting)))
        return leaving

    def obstacles(self, entry: Entry, error: HubspokeError) -> list[ObjectKey]:
        if not isinstance(error, ApiError):
            return []
        text, changing = str(error), dict.fromkeys(one.key for one in self._plan.outdated)
        suspects = (
            key
            for key in {**changing, **self._leaving}
            if key != entry.key and may_obstruct(text, entry.key, key, is_leaving=key not in changing)
        )
        found = [
            key
            for key in suspects
            if (obj := self._live.whole(key)) and obstructs(text, entry.manifest, key, obj)
            if key in changing or self._pruner.decide([(self._leaving[key], key)])[0].fate is Fate.DELETE
        ]
        return found if found and self._is_otherwise_valid(entry) else []

    def _is_otherwise_valid(self, entry: Entry) -> bool:
        if entry.key[:2] != ("", "services"):
            return True
        try:
            self._live.spoke.create(
                entry.served.path(entry.key.namespace), without_allocations(entry.body), dry_run=True
            )
        except ApiError as error:
            return error.code not in (400, 422)
        return True

    def remove(self, keys: Collection[ObjectKey], withheld: Collection[str]) -> list[Change]:
        """Prune early those of these objects that are no longer listed, unless their work failed its preflight."""
        holders = ((self._leaving[key], key) for key in keys if key in self._leaving and key not in self._survey.claims)
        return self._pruner.prune(
            [(one, key) for one, key in holders if one.work and one.work.bundle not in withheld]
        ).changes
