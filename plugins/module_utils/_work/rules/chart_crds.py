"""Handle the CRDs in a chart's crds/ as Helm does: create those that are missing, and leave every other alone."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.entry import Entry
from ..model.survey import Survey
from ..model.work import DEFAULT_MANAGER, Work
from .fields import applied_entry


def borrowed_crds(survey: Survey) -> Iterator[Entry]:
    """Yield the CRDs from crds/ that someone else has installed, or that another work manages."""
    for key, claims in survey.claims.items():
        shipped = [entry for entry in claims if entry.is_chart_crd]
        if not shipped:
            continue
        obj = survey.objects.get(key)
        holders = {one.work_name for one in survey.stored_records if key in one.objects}
        bundles = {survey.all_works[name].bundle if name in survey.all_works else name for name in holders}
        is_foreign = obj is not None and not applied_entry(obj, DEFAULT_MANAGER)
        if is_foreign or any(one.is_writable and not one.is_chart_crd for one in claims):
            yield from shipped
        else:
            owner = min(
                shipped, key=lambda one: (one.work.bundle not in bundles, _depth(one.work, survey), one.work.name)
            )
            yield from (entry for entry in shipped if entry is not owner)


def _depth(work: Work, survey: Survey) -> int:
    """Count the works that a work depends on, directly or not. One that waits for another cannot install its CRD."""
    needs = {one.bundle: one.depends_on for one in survey.all_works.values()}
    found, pending = set(), list(work.depends_on)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += needs.get(name, ())
    return len(found)
