"""Group ManifestWorks into bundles.

A bundle is a work as its user named it: one ManifestWork, or a large one's parts.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..._hub.api import annotation
from .annotations import DECLARED_AS, DEPENDS_ON, PARTS, RESTORES, REVISION, VERSION, number_in, well_formed
from .work import Work


def bundled(works: Iterable[Work]) -> dict[str, list[Work]]:
    bundles: dict[str, list[Work]] = {}
    for work in works:
        bundles.setdefault(work.bundle, []).append(work)
    return bundles


def staying(works: Mapping[str, Work]) -> dict[str, list[Work]]:
    """Group the works that are not being deleted by bundle."""
    return bundled(work for work in works.values() if not work.deleting)


def parts_of(name: str, works: Mapping[str, Work]) -> list[Work]:
    return [work for work in works.values() if work.bundle == name]


def renamed_part(part: str, old: str, new: str) -> str:
    return new + part.removeprefix(old)


def renamed_annotations(annotations: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    """Return a work's annotations with renamed works under their new names: itself, and its dependencies."""
    renamed, old = dict(annotations), annotations.get(DECLARED_AS, "")
    if old in names:
        renamed[DECLARED_AS] = names[old]
        if PARTS in annotations:
            renamed[PARTS] = " ".join(renamed_part(part, old, names[old]) for part in annotations[PARTS].split())
    if DEPENDS_ON in annotations:
        renamed[DEPENDS_ON] = " ".join(names.get(name, name) for name in annotations[DEPENDS_ON].split())
    return renamed


def missing_parts(parts: Sequence[Work]) -> list[str]:
    """List the parts of a bundle that an interrupted run never published, or that someone has deleted."""
    present = [part for part in parts if not part.deleting]
    expected = {name for part in present for name in well_formed(part.body, PARTS).split()}
    return sorted(expected - {part.name for part in present})


def revision_of(parts: Iterable[Work]) -> int:
    """Return a bundle's revision number. A work that was made without us counts as revision 1."""
    return max(number_in(part.body, REVISION) or 1 for part in parts)


def origin_of(parts: Sequence[Work]) -> int:
    """Return the revision that first had this content, which after a rollback is an earlier one."""
    newest = max(parts, key=lambda part: number_in(part.body, REVISION))
    return number_in(newest.body, RESTORES) or revision_of(parts)


def version_of(parts: Sequence[Work]) -> str:
    """Return the version of the sources that last changed a bundle."""
    return annotation(max(parts, key=lambda part: number_in(part.body, REVISION)).body, VERSION)
