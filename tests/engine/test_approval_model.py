"""Change sources, hub and spokes at random between a plan and its deploy, and compare each write with the plan."""

import base64
import os
import random
from copy import deepcopy

from support.approvals import Pipeline
from support.site import ok, path_of, works_path

SEEDS = int(os.environ.get("HUBSPOKE_TEST_SEEDS", "6"))
WORKS = ("app", "db")


class World:
    """Sources map each object's name to its work and value. One whose name starts with `secret` is a Secret."""

    def __init__(self, pipeline, seed):
        self.pipeline, self.random, self.seed = pipeline, random.Random(seed), seed
        self.site, self._count = self.random.choice(pipeline.sites), 0
        self.running = {self.new_name(): (work, "0") for work in WORKS for _ in range(3)}
        pipeline.preload(self.works(self.running))
        self.sources = dict(self.running)
        self.changed, self.dropped, *self.same = self.random.sample(sorted(self.running), 4)
        self.sources[self.changed] = self.running[self.changed][0], "1"
        del self.sources[self.dropped]
        self.created, self.adopted = self.add_object(), self.add_object()
        self.random.choice(pipeline.sites).make(self.manifest(self.adopted, "theirs"))
        self.planned = deepcopy(self.sources)
        self.options = {}

    def new_name(self):
        self._count += 1
        return f"{self.random.choice(['map', 'secret'])}-{self.seed}-{self._count}"

    def manifest(self, name, value=""):
        return (self.site.secret if name.startswith("secret") else self.site.config_map)(name, key=value)

    def works(self, sources):
        works = {}
        for name, (work, value) in sorted(sources.items()):
            works.setdefault(work, []).append(self.manifest(name, value))
        return works

    def objects(self):
        """Return the uid, value and whether a work owns it, for each object on each spoke."""
        found = {}
        for site in self.pipeline.sites:
            for plural in ("configmaps", "secrets"):
                for one in site.spoke.items(f"/api/v1/namespaces/{site.namespace}/{plural}"):
                    if (text := one.get("data", {}).get("key")) is not None:
                        value = base64.b64decode(text).decode() if plural == "secrets" else text
                        metadata = one["metadata"]
                        found[site.cluster, metadata["name"]] = metadata["uid"], value, "ownerReferences" in metadata
        return found

    # What must be refused.

    def add_object(self):
        self.sources[name := self.new_name()] = self.random.choice(WORKS), "1"
        return name

    def change_value(self):
        name = self.random.choice(sorted(self.sources))
        self.sources[name] = self.sources[name][0], "unreviewed"

    def drop_object(self):
        self.sources.pop(self.random.choice(self.same), None)

    def drop_work(self):
        self.sources = {name: one for name, one in self.sources.items() if one[0] != "db"}

    def release(self):
        ok(self.site.deploy(self.works(self.running | {self.changed: (self.running[self.changed][0], "hotfix")})))

    def release_and_roll_back(self):
        ok(self.site.deploy(self.works(self.running | {self.new_name(): ("extra", "1")})))
        ok(self.site.roll_back())

    def edit_work(self):
        self.site.hub.patch(works_path(self.site.cluster, "app"), {"spec": {"deleteOption": ORPHAN}}, "kubectl")

    def occupy_name(self):
        self.site.make(self.manifest(self.created, "theirs"))

    def replace_object(self):
        self.site.spoke.delete(path_of(self.manifest(self.same[0])))
        self.site.make(self.manifest(self.same[0], "theirs"))

    def inline_secrets(self):
        self.options["secrets"] = "inline"

    # What must be no obstacle.

    def drift(self):
        name = self.random.choice([self.changed, self.dropped, self.same[0]])
        self.site.edit(self.manifest(name), {"stringData" if name.startswith("secret") else "data": {"key": "drift"}})

    def delete_by_hand(self):
        self.site.spoke.delete(path_of(self.manifest(self.same[1])))

    def annotate_as_a_controller(self):
        patch = {"metadata": {"annotations": {"example.com/seen": str(self.random.random())}}}
        self.site.edit(self.manifest(self.random.choice([self.changed, self.dropped])), patch, "controller")
        self.site.hub.patch(works_path(self.site.cluster, "db"), patch, "controller")

    def reconcile(self):
        ok(self.site.apply(wait="healthy"))

    def deploy_another_project(self):
        ok(self.site.deploy({"theirs": [self.manifest(self.new_name(), "theirs")]}, project="other"))

    def add_a_stranger(self):
        self.site.make(self.manifest(self.new_name(), "theirs"))


ORPHAN = {"propagationPolicy": "Orphan"}
HARMFUL = [
    *(World.occupy_name, World.change_value, World.release_and_roll_back, World.release, World.replace_object),
    *(World.add_object, World.drop_object, World.drop_work, World.edit_work, World.inline_secrets),
]
HARMLESS = [
    *(World.drift, World.delete_by_hand, World.annotate_as_a_controller),
    *(World.reconcile, World.deploy_another_project, World.add_a_stranger),
]


def unshown_writes(world, plan, before, after):
    shown = {(cluster, one["name"]): one for one in plan["changes"] for cluster in one["clusters"]}
    for place in (one for one in {*before, *after} if before.get(one) != after.get(one)):
        old, new, change = before.get(place), after.get(place), shown.get(place, {})
        if old and not (new and new[0] == old[0]) and change.get("outcome") != "deleted":
            yield "deleted", place
        if old and new and new[2] > old[2] and "adopted" not in change.get("reason", ""):
            yield "adopted", place
        if new and new[1] != world.planned.get(place[1], (None, None))[1]:
            yield "other content", place


def test_no_write_goes_beyond_the_plan_and_nothing_harmless_is_refused(fleet, name, tmp_path):
    for seed in range(SEEDS):
        pipeline = Pipeline(fleet, f"{name}-{seed}", tmp_path)
        world = World(pipeline, seed)
        plan = pipeline.plan(world.works(world.sources))
        # Every other seed has a harmful event, each in its turn, so that a few seeds cover both verdicts.
        is_harmful = seed % 2 == 1
        events = world.random.sample(HARMLESS, world.random.randint(2, 5))
        events += [HARMFUL[seed // 2 % len(HARMFUL)]] * is_harmful
        for event in events:
            event(world)
        approved, before = world.random.choice([plan["id"], pipeline.file]), world.objects()
        with pipeline.real_writes() as writes:
            outcome = pipeline.run(world.works(world.sources), approved, **world.options)
        after, story = world.objects(), (seed, approved, [event.__name__ for event in events])

        assert list(unshown_writes(world, plan, before, after)) == [], story
        if is_harmful:
            assert (writes, "differs from the approved plan" in outcome.output) == ([], True), story
        else:
            assert outcome.failed == [], story
            for site in pipeline.sites:
                own = {key[1]: one[1] for key, one in after.items() if key[0] == site.cluster and one[1] != "theirs"}
                assert own == {name: value for name, (_, value) in world.planned.items()}, story
