"""The health of what a work lists: from the object, the work's own rules, or what is remembered of a Job."""

from __future__ import annotations

from .._kube.errors import ApiError
from .._kube.resources import CRDS, Object
from .._manifest.conditions import find, is_true
from .._manifest.identity import ObjectKey
from .condition_rules import rule_conditions
from .entry import Entry
from .health import HEALTHY, Health, failed, health_of, progressing
from .jobs import JobHistory
from .survey import Survey
from .work import Work

_RULED = ("Healthy", "Degraded")


def examine(survey: Survey, jobs: JobHistory, work: Work, key: ObjectKey, entry: Entry | None) -> Health:
    obj = survey.live.get(key)
    if obj is None:
        return _of_absent(survey, jobs, key, entry)
    rules = [one for one in work.setting(key, "conditionRules") or () if one.get("condition") in _RULED]
    is_unserved_definition = key[:2] == (CRDS.group, CRDS.plural) and not _is_served(survey, key.name)
    if not (rules or is_unserved_definition or survey.tells_health(key)):
        return health_of({"metadata": obj["metadata"]})
    try:
        obj = survey.live.whole(key, entry.resource if entry else None)
    except ApiError as error:
        return progressing(f"it cannot be read: {error}")
    if obj is None:
        return progressing("it does not exist")
    return health_of(obj, _by_rules({"conditions": rule_conditions(rules, obj, work.generation)}))


def _is_served(survey: Survey, definition: str) -> bool:
    """Discovery tells that a CRD is established, without fetching its large schema."""
    plural, _, group = definition.partition(".")
    return survey.discovery.by_plural(group, plural) is not None


def _by_rules(results: Object) -> Health | None:
    if is_true(results, "Degraded"):
        return failed(find(results, "Degraded")["message"])
    if found := find(results, "Healthy"):
        return HEALTHY if found["status"] == "True" else progressing(found["message"])
    return None


def _of_absent(survey: Survey, jobs: JobHistory, key: ObjectKey, entry: Entry | None) -> Health:
    if doubt := survey.live.why_unknown(key):
        return progressing(f"it cannot be read: {doubt}")
    if entry is None or not jobs.has_run(entry):
        return progressing("it does not exist")
    outcome = jobs.outcome(entry, survey.cluster.spoke)
    if outcome == "Failed":
        return failed("the Job failed and has been removed; change its manifest to run it again")
    return HEALTHY if outcome else Health("Healthy", "The Job ended and was removed unseen")
