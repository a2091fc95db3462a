"""Repair drift against the revision that still runs while preflight refuses a later one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..._kube.errors import HubspokeError, UnreachableError
from ..._kube.resources import Object
from ..._manifest.hooks import hook_of
from ..._manifest.identity import identify
from ..model.annotations import CHARTS, DELETE_DATA, DEPENDS_ON, PREFLIGHT, RECREATE
from ..model.bundle import parts_of, revision_of
from ..model.request import PassKind
from ..model.scope import Scope
from ..model.survey import Survey
from ..model.wanted import WantedWork
from ..model.work import Work
from ..publish.revisions import Revision, Revisions, as_wanted
from ..spoke.surveying import Surveyed, Surveyor
from .session import Session


def survey_earlier(
    session: Session, surveyed: Surveyed, stored: Mapping[str, Work], revisions: Mapping[str, int], kind: PassKind
) -> Surveyed | None:
    """Read the live state with these revisions in place of the hub's works, or return None if none can be loaded.

    `stored` holds the hub's works, without those that are only planned.
    """
    survey = surveyed.survey
    stand_ins: dict[str, Work] = {}
    for bundle, number in revisions.items():
        if wanted := _content(session, parts_of(bundle, stored), number):
            stand_ins |= _stand_ins(survey, wanted)
    if not stand_ins:
        return None
    others = {name: work for name, work in survey.all_works.items() if work.bundle not in revisions}
    surveyor = Surveyor(
        surveyed.live.spoke, surveyed.live.discovery, session.verified(), survey.stored_records, session.request
    )
    return surveyor.survey(others | stand_ins, Scope(tuple(stand_ins), paused=session.scope.paused), kind)


def _content(session: Session, parts: list[Work], number: int) -> WantedWork | None:
    if revision_of(parts) == number:
        return as_wanted(parts)
    try:
        return Revisions(session.cluster, parts[0].project).load(Revision(parts[0].bundle, number))
    except UnreachableError:
        raise
    except HubspokeError as error:
        session.report.warn(f"Drift in work {parts[0].bundle} on {session.cluster.name} is not repaired: {error}")
        return None


def _stand_ins(survey: Survey, wanted: WantedWork) -> dict[str, Work]:
    """Build stand-in works for a revision. Each manifest goes to the part whose AppliedManifestWork has its object."""
    parts = [part for part in parts_of(wanted.name, survey.all_works) if part.name in survey.records]
    homes = {(key.group, key.namespace, key.name): part for part in parts for key in survey.records[part.name].objects}
    members: dict[Work, list[Object]] = defaultdict(list)
    for manifest in (one for one in wanted.manifests if not hook_of(one)):
        group, _, namespace, name = identify(manifest)
        members[homes.get((group, namespace, name)) or homes.get((group, "", name)) or parts[0]].append(manifest)
    return {part.name: _stand_in(part, wanted, manifests) for part, manifests in members.items()}


def _stand_in(part: Work, wanted: WantedWork, manifests: list[Object]) -> Work:
    """Build a stand-in for one part that recreates nothing, runs no hook, and waits for no other work."""
    metadata = {key: value for key, value in part.body["metadata"].items() if key != "deletionTimestamp"}
    annotations = {**metadata.get("annotations", {}), PREFLIGHT: "false", RECREATE: "false", DEPENDS_ON: ""}
    annotations |= {key: wanted.annotations.get(key, "") for key in (DELETE_DATA, CHARTS)}
    return Work(
        {
            "metadata": {**metadata, "annotations": annotations},
            "spec": {**wanted.spec, "workload": {"manifests": manifests}},
        }
    )
