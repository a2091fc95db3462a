"""Deploy a series of releases that exercise every kind of write, and check what must hold after each."""

from support.site import LEASE, RECORDS, Site, ok, works_path

PATIENCE = 120


def name_of(obj):
    return obj["metadata"]["name"]


def config_maps(spoke, namespace):
    found = spoke.items(f"/api/v1/namespaces/{namespace}/configmaps")
    return {name_of(one): one for one in found if name_of(one) != "kube-root-ca.crt"}


class Releases:
    """Deploy releases that each add, change, move and prune an object, and add and remove a work."""

    def __init__(self, site, hub, spoke):
        self.site, self.hub, self.spoke = site, hub, spoke
        self.number = 0
        ok(site.deploy(self.works))
        self.uids = self.live_uids()

    @property
    def works(self):
        make, number = self.site.config_map, self.number
        works = {
            "left": [make("changing", release=str(number)), make(f"added-{number}")],
            "right": [make("steady")],
            f"brief-{number}": [make(f"brief-{number}")],
        }
        works["right" if number % 2 else "left"].append(make("moving"))
        return works

    def live_uids(self):
        return {name: one["metadata"]["uid"] for name, one in config_maps(self.site.spoke, self.site.namespace).items()}

    def deploy_next(self, hook, **options):
        self.number += 1
        self.hub.hook = self.spoke.hook = hook
        return self.deploy_through(self.hub, self.spoke, **options)

    def deploy_through(self, hub_proxy, spoke_proxy, **options):
        site = Site(hub_proxy, spoke_proxy, self.site.namespace)
        for server in ("hub", "spoke"):
            site.connections[server]["timeout"] = PATIENCE
        return site.deploy(self.works, **options)

    def assert_converges(self):
        before = self.live_uids()
        ok(self.site.deploy(self.works))
        self.assert_delivered()
        assert [name for name, uid in self.uids.items() if before.get(name, uid) != uid] == []

    def assert_delivered(self):
        site, works = self.site, self.works
        live, uids = config_maps(site.spoke, site.namespace), self.live_uids()
        assert {name: one["data"] for name, one in live.items()} == {
            name_of(one): one["data"] for manifests in works.values() for one in manifests
        }
        assert [name for name, uid in uids.items() if self.uids.get(name, uid) != uid] == []
        records = {one["spec"]["manifestWorkName"]: one for one in site.spoke.items(RECORDS)}
        assert sorted(records) == sorted(map(name_of, site.hub.items(works_path(site.cluster)))) == sorted(works)
        for work, record in records.items():
            held = {one["name"]: one["uid"] for one in record["status"]["appliedResources"]}
            assert held == {name_of(one): uids[name_of(one)] for one in works[work]}
            for name in held:
                assert [one["uid"] for one in live[name]["metadata"]["ownerReferences"]] == [record["metadata"]["uid"]]
        assert site.hub.get(LEASE) is None
        assert not ok(site.deploy(works))["changed"]
        self.uids = uids
