"""See what one step does to a cluster.

The audit log tells which resources were written, but not the name in a POST. So each of them is then watched from
before the step, which replays every object in the order of etcd's revisions, even a hook that is gone again.
"""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import urllib3

from support.cluster import USER_AGENT
from support.parity.content import is_delivered, is_hook, key_of, normalise

OBJECTS = "the chart's objects"
# These hold data. They come before all hooks, and we do not delete them.
LASTING = {"Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"}
_QUIET_SECONDS = 0.3
_RESOURCE = re.compile(r"(/api|/apis/[^/]+)/([^/]+)/(?:namespaces/[^/?]+/)?([^/?]+)")


@dataclass
class Outcome:
    """An outcome holds what a `step` block did, once that ends. Objects are `{Key: normalised fields}`."""

    objects: dict = field(default_factory=dict)  # all that were delivered and are there, hooks included
    hooks: dict = field(default_factory=dict)  # those that this step made, even if they are gone
    trace: list = field(default_factory=list)  # "start KEY", "end KEY" for a Job or Pod, and OBJECTS, in order
    writes: list = field(default_factory=list)  # requests, dry runs included
    before: dict = field(default_factory=dict)  # the objects of the step before


class Observer:
    """Follow one cluster from now on. On a shared one, `named` is text that our names or namespaces contain."""

    def __init__(self, cluster, named=""):
        self.cluster, self._named = cluster, named
        self._since = self._revision()
        self._collections, self._objects = {}, {}

    @contextmanager
    def step(self):
        outcome, start = Outcome(before=self._objects), self._revision()
        with self.cluster.recording() as recording:
            yield outcome
        outcome.writes = recording.writes
        written = {}
        for match in filter(None, (_RESOURCE.match(one.uri) for one in outcome.writes)):
            if not match[3].endswith("reviews"):  # questions, with nothing to list
                written[match[1], match[3]] = "/".join(match.groups())
        self._collections |= written
        with ThreadPoolExecutor(len(written) + 1) as pool:
            replays = pool.map(lambda path: self._replay(path, start), written.values())
        events = [one for replay in replays for one in replay if self._counts(one["object"])]
        _trace(sorted(events, key=lambda one: _revision_of(one["object"])), outcome)
        outcome.objects = self._objects = self._snapshot()

    def _revision(self):
        return _revision_of(self.cluster.get("/api/v1/namespaces?limit=1"))

    def _counts(self, obj):
        return is_delivered(obj) and self._named in str(key_of(obj))

    def _snapshot(self):
        found = {}
        for path in self._collections.values():
            listing = self.cluster.get(path) or {}
            for item in listing.get("items") or []:
                obj = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List"), **item}
                expires = is_hook(obj) and "ttlSecondsAfterFinished" in obj.get("spec", {})
                leaving = expires or "deletionTimestamp" in obj["metadata"]
                if _revision_of(obj) > self._since and self._counts(obj) and not leaving:
                    found[key_of(obj)] = normalise(obj)
        return found

    def _replay(self, path, start):
        lines, cut_short = self._watch(f"{path}?watch=true&timeoutSeconds=1&resourceVersion={start}")
        events = [json.loads(line) for line in lines]
        if events and events[0]["type"] == "ERROR":
            # The history of a custom resource starts when it is first asked for.
            oldest = re.search(r"too old resource version: \d+ \((\d+)\)", events[0]["object"]["message"])
            assert oldest, f"watching {path} on {self.cluster.name}: {events[0]['object']['message']}"
            return self._replay(path, oldest[1])
        events = [one for one in events if one["type"] != "ERROR"]
        return events + (self._replay(path, _revision_of(events[-1]["object"])) if cut_short else [])

    def _watch(self, query):
        """Return a watch's lines, and whether they were still coming as its second ran out."""
        headers = {"Authorization": f"Bearer {self.cluster.token}", "User-Agent": USER_AGENT}
        with urllib3.PoolManager(ca_certs=self.cluster.ca_file, timeout=60) as http:
            response = http.request("GET", self.cluster.url + query, headers=headers, preload_content=False)
            if response.status in (404, 405):  # its CRD is gone, or going
                return [], False
            assert response.status == 200, f"{query} on {self.cluster.name}: {response.status}"
            lines, last = [], 0
            for line in response:
                lines.append(line)
                last = time.monotonic()
        return lines, bool(lines) and time.monotonic() - last < _QUIET_SECONDS


def _revision_of(obj):
    return int(obj["metadata"]["resourceVersion"])


def _has_ended(obj):
    status = obj.get("status", {})
    conditions = {one["type"] for one in status.get("conditions", []) if one["status"] == "True"}
    return bool(conditions & {"Complete", "Failed"}) or status.get("phase") in ("Succeeded", "Failed")


def _trace(events, outcome):
    known, running = dict(outcome.before), set()
    for event in events:
        obj, key = event["object"], key_of(event["object"])
        if is_hook(obj):
            if event["type"] == "ADDED":
                outcome.hooks[key] = normalise(obj)
                outcome.trace.append(f"start {key}")
                running.add(key)
            elif key in running and key.kind in ("Job", "Pod") and _has_ended(obj):
                outcome.trace.append(f"end {key}")
                running.remove(key)
        elif key.kind not in LASTING:
            gone = event["type"] == "DELETED" or "deletionTimestamp" in obj["metadata"]
            fields = None if gone else normalise(obj)
            if fields != known.get(key) and outcome.trace[-1:] != [OBJECTS]:
                outcome.trace.append(OBJECTS)
            known[key] = fields
    if not outcome.hooks:
        outcome.trace.clear()
