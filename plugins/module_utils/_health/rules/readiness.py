"""Judge a work's readiness by its status alone, whether our sync or a klusterlet wrote that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..._kube.resources import Object
from ..._manifest.changes import Failure
from ..._manifest.conditions import STATIC_KINDS, find, is_true
from ..._manifest.identity import describe
from ..._model.bundle import missing_parts
from ..._model.plan import WITHHELD
from ..._model.release import ReadinessLevel
from ..._model.work import Work

WAITING = "AppliedManifestWaiting"
APPLY_FAILED = "Failed to apply manifest: "


@dataclass
class Readiness:
    """This lists what works are still waiting for, and what has failed."""

    waiting: list[Failure] = field(default_factory=list)  # failures, should the time run out
    failed: list[Failure] = field(default_factory=list)

    @property
    def is_met(self) -> bool:
        return not (self.waiting or self.failed)

    def extend(self, other: Readiness) -> None:
        self.waiting += other.waiting
        self.failed += other.failed


def blame(work: Work, cause: str, subject: str = "") -> Failure:
    place = f"work {work.bundle}, {subject}" if subject else f"work {work.name}"
    return Failure(f"{place}: {cause}", work.bundle, subject)


def _blame_manifest(work: Work, manifest: Object, cause: Object) -> Failure:
    meta = manifest["resourceMeta"]
    subject = describe(meta.get("kind", ""), meta.get("namespace", ""), meta.get("name", ""))
    return blame(work, cause.get("message", "").removeprefix(APPLY_FAILED) or "not checked yet", subject)


def current_condition(work: Work, kind: str) -> Object:
    found = find(work.status, kind)
    return found if found.get("observedGeneration") == work.generation else {}


def judge(work: Work, level: ReadinessLevel) -> Readiness:
    """Return what keeps a work from the given level of readiness, at its current generation."""
    if level is ReadinessLevel.NONE:
        return Readiness()
    if work.fault:
        return Readiness(failed=[blame(work, work.fault)])
    applied = current_condition(work, "Applied")
    if not applied and work.complete:
        text = f"work {work.name} is Complete, so generation {work.generation} is not applied; give it a new name"
        return Readiness(failed=[Failure(text, work.bundle)])
    if not applied:
        return Readiness([blame(work, f"generation {work.generation} has not been applied")])
    readiness, withheld = Readiness(), Counter[str]()
    for manifest in work.printable_statuses:
        cause = find(manifest, "Applied")
        if cause.get("reason") == WITHHELD:
            withheld[cause["message"].removeprefix(APPLY_FAILED)] += 1
        elif not is_true(manifest, "Applied"):
            causes = readiness.waiting if cause.get("reason") == WAITING else readiness.failed
            causes.append(_blame_manifest(work, manifest, cause))
    for text, count in withheld.items():
        readiness.failed.append(Failure(f"work {work.bundle}: {count} more {text}", work.bundle))
    if applied["status"] != "True":
        return Readiness(failed=[blame(work, applied["message"])]) if readiness.is_met else readiness
    if level is ReadinessLevel.APPLIED:
        return readiness
    if not current_condition(work, "Available"):
        return Readiness([blame(work, f"generation {work.generation} has not been checked")])
    for manifest in work.printable_statuses:
        if not (is_true(manifest, "Available") or is_true(manifest, "Complete")):
            readiness.waiting.append(_blame_manifest(work, manifest, find(manifest, "Available")))
        elif level is ReadinessLevel.HEALTHY and not _is_healthy(work, manifest):
            cause = find(manifest, "Healthy")
            causes = readiness.failed if cause.get("reason") == "Failed" else readiness.waiting
            causes.append(_blame_manifest(work, manifest, cause))
    if level is ReadinessLevel.HEALTHY and not work.manifest_statuses:
        readiness.waiting.append(blame(work, "its manifests have no status yet"))
    return readiness


def _is_healthy(work: Work, manifest: Object) -> bool:
    found = find(manifest, "Healthy")
    if not found:  # a klusterlet reports on health only through rules
        return manifest["resourceMeta"].get("kind") in STATIC_KINDS
    return bool(found["status"] == "True" and found.get("observedGeneration") == work.generation)


def level_reached(works: Sequence[Work]) -> ReadinessLevel:
    return next(level for level in reversed(ReadinessLevel) if all(judge(work, level).is_met for work in works))


def incomplete(parts: Sequence[Work]) -> list[Failure]:
    name = parts[0].bundle
    return [Failure(f"work {name} lacks its part {part}; run deploy again", name) for part in missing_parts(parts)]


def apart(readiness: Readiness, works: Iterable[Work]) -> Readiness:
    """Stop waiting for the works that have failed, and for those that depend on them. All others are still awaited."""
    needs = {
        work.bundle: [work.renamed_to] if work.deleting else work.depends_on
        for work in works
        if work.renamed_to or not work.deleting
    }
    failed, stopped = list(readiness.failed), {failure.work for failure in readiness.failed}
    pending = {cause.work for cause in readiness.waiting}
    while stuck := {
        name: need for name in sorted(pending - stopped) for need in needs.get(name, ()) if need in stopped
    }:
        failed += [
            Failure(f"work {name}: given up after a failure in work {need}", name) for name, need in stuck.items()
        ]
        stopped.update(stuck)
    return Readiness([cause for cause in readiness.waiting if cause.work not in stopped], failed)
