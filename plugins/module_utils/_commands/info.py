"""Describe works from the hub alone, leaving out whatever could give a Secret away."""

from __future__ import annotations

from collections import defaultdict

from .._call import Call
from .._hub.api import WORKS, annotation
from .._hub.install import list_if_served
from .._kube.poll import poll
from .._kube.resources import Object
from .._manifest.changes import Failure, Report
from .._manifest.decrypted import hide_decrypted
from .._manifest.secrets import hide_secrets
from .._model.annotations import DECLARED_AS, PUBLISHED
from .._model.release import ReadinessLevel
from .._model.work import Work
from .._status.summary import summary
from .works import level_of


def describe_works(call: Call, report: Report) -> None:
    level, name, timeout = level_of(call), call["name"], call["wait_timeout"]
    report.values["checked"] = str(level)

    def look() -> list[str]:
        found = list_if_served(call.hub, WORKS.path(call["cluster"] or ""), selector=call["label_selector"] or "")
        works = [work for work in map(Work, found) if name in (None, work.name, annotation(work.body, DECLARED_AS))]
        bundles: dict[tuple[str, str], list[Work]] = defaultdict(list)
        for work in works:
            bundles[work.body["metadata"]["namespace"], work.bundle].append(work)
        described = [{**summary(parts), "resources": list(map(_printable, parts))} for parts in bundles.values()]
        report.values["works"] = described
        if level is ReadinessLevel.NONE:
            return []
        # Nothing here applies anything, and whoever does may yet succeed.
        unmet = (one for one in described if not (one["applied"] and one[str(level)]))
        causes = [f"{one['cluster']}: {cause}" for one in unmet for cause in one["problems"] or ["it is being deleted"]]
        return causes if works else ["no work matches"]

    late = poll(look, lambda: timeout, call.progress)
    report.failures += [Failure(f"not {level} after {timeout:g} s: {cause}") for cause in late]


def _printable(work: Work) -> Object:
    # The digest and the uid, which keys the fingerprints on the spoke, would let a reader test guesses at a Secret.
    metadata = {key: value for key, value in work.body["metadata"].items() if key not in ("managedFields", "uid")}
    metadata["annotations"] = {key: text for key, text in metadata.get("annotations", {}).items() if key != PUBLISHED}
    status = {**work.status, "resourceStatus": {"manifests": work.printable_statuses}} if work.status else {}
    printable: Object = hide_secrets(hide_decrypted({**work.body, "metadata": metadata, "status": status}))
    return printable
