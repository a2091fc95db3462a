"""Track objects that move to a work which this run does not publish, because it is paused or was not named."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._manifest.identity import Identity, identify
from ..model.wanted import Publication, WantedWork
from ..model.work import Work


def leaving(publication: Publication, work: Work | None) -> tuple[Identity, ...]:
    if work is None or not (publication.claimed or publication.unknown_claims):
        return ()
    listed = {*map(identify, work.manifests), *work.handing_over}
    dropped = listed.difference(*(wanted.identities for wanted in publication.works.present))
    return tuple(sorted(dropped if publication.unknown_claims else dropped & publication.claimed))


def vouching(publication: Publication, existing: Mapping[str, Work]) -> Publication:
    """Mark objects that are moving to a work which this run does not publish, so that they are not pruned meanwhile."""

    def noted(wanted: WantedWork) -> WantedWork:
        if not (identities := leaving(publication, existing.get(wanted.name))):
            return wanted
        copy = replace(wanted, handing_over=identities)
        copy.contents, copy.digest = wanted.contents, wanted.digest
        return copy

    return replace(publication, works=replace(publication.works, present=list(map(noted, publication.works.present))))
