"""Random deploys, removals, moves, failures, kills and rollbacks, against a list that stands for the stack."""

import random

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
from support.proxy import AtWrite, FaultProxy, Reset
from support.site import LEASE, failure, ok, works_path

HISTORY = 50


class Model:
    """A release maps each object to its work and its value."""

    def __init__(self, site, hub, spoke, dice):
        self.site, self.proxies, self.dice = site, (hub, spoke), dice
        self.release_history, self.uids, self.count = [], {}, 0

    def next_release(self):
        self.count += 1
        release = dict(self.release_history[-1]) if self.release_history else {}
        for name in self.dice.sample("uvwxyz", 2):
            release.pop(name, None)
        for name in self.dice.sample("uvwxyz", 2):
            release[name] = (self.dice.choice("abc"), str(self.count))
        return release

    def works(self, release):
        works = {}
        for name, (work, value) in sorted(release.items()):
            works.setdefault(work, []).append(self.site.config_map(name, value=value))
        return works

    def deploy(self):
        self.release_history.append(self.next_release())
        ok(self.site.deploy(self.works(self.release_history[-1]), history=HISTORY))

    def fail(self):
        works = self.works(self.next_release())
        works.setdefault(self.dice.choice("abc"), []).append(self.site.config_map("bad", **{"no spaces": ""}))
        self.uids = {}  # what the release got to prune is made again
        if self.dice.random() < 0.5:
            assert "- rolled back" in failure(self.site.deploy(works, history=HISTORY, rollback=True))
        else:
            failure(self.site.deploy(works, history=HISTORY))
            ok(self.site.roll_back())

    def roll_back(self):
        if len(self.release_history) == 1:
            assert "no earlier revision" in failure(self.site.roll_back())
        else:
            self.release_history.pop()
            ok(self.site.roll_back())

    def die_in_deploy(self):
        release, before = self.next_release(), self.site.releases()
        self._dying(lambda **through: self.site.deploy(self.works(release), history=HISTORY, **through))
        is_recorded = len(self.site.releases()) > len(before)
        if self.dice.random() < 0.5:
            self.site.apply()
        if is_recorded and self.dice.random() < 0.5:
            self.uids = {}
            ok(self.site.roll_back())
        else:
            self.release_history.append(release)
            ok(self.site.deploy(self.works(release), history=HISTORY))

    def die_in_rollback(self):
        if len(self.release_history) > 1:
            self.release_history.pop()
            before = self.site.releases()
            self._dying(self.site.roll_back)
            after = self.site.releases()
            if after == before or any(release["takes_back"] for release in after):
                ok(self.site.roll_back())

    def _dying(self, run):
        hub, spoke = self.proxies
        hub.hook = spoke.hook = AtWrite(self.dice.randint(2, 14), Reset(), then=Reset())
        run(hub=hub.options, spoke=spoke.options)
        self.site.hub.delete(LEASE)

    def check(self):
        site, release = self.site, self.release_history[-1]
        found = site.spoke.items(f"/api/v1/namespaces/{site.namespace}/configmaps")
        live = {one["metadata"]["name"]: one for one in found if one["metadata"]["name"] != "kube-root-ca.crt"}
        owners = {
            name: [owner["name"][65:] for owner in one["metadata"]["ownerReferences"]] for name, one in live.items()
        }
        assert {name: (*owners[name], one["data"]["value"]) for name, one in live.items()} == release
        assert {one["metadata"]["name"] for one in site.hub.items(works_path(site.cluster))} == set(self.works(release))
        uids = {name: one["metadata"]["uid"] for name, one in live.items()}
        assert [name for name, uid in uids.items() if self.uids.get(name, uid) != uid] == []
        self.uids = uids
        assert sum(one["state"] not in ("rolled-back", "abandoned") for one in site.releases()) == len(
            self.release_history
        )


@pytest.mark.parametrize("seed", [0, 1])
def test_the_cluster_runs_the_top_of_the_release_history(site, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,))
    dice = random.Random(seed)
    with FaultProxy(site.hub, tmp_path) as hub, FaultProxy(site.spoke, tmp_path) as spoke:
        model = Model(site, hub, spoke, dice)
        steps = [model.deploy, model.fail, model.roll_back, model.die_in_deploy] * 3 + [model.die_in_rollback] * 2
        for step in [model.deploy, model.deploy, *dice.sample(steps, len(steps))]:
            print(step.__name__, model.release_history)
            step()
            model.check()
        site.assert_settled(model.works(model.release_history[-1]))
