"""Taking over what real helm has installed."""

import json

import pytest

from support.charts import KEPT_PASSWORD, Controller, as_hook
from support.helms import MAJORS
from support.site import failure, ok, outcomes


@pytest.fixture
def c(site, tmp_path, monkeypatch, request):
    return Controller(site, tmp_path, monkeypatch, getattr(request, "param", 4))


def records(site):
    return site.spoke.items(f"/api/v1/namespaces/{site.namespace}/secrets?labelSelector=owner%3Dhelm")


def chart(c, site, *, is_old):
    web = site.deployment("web")
    web["spec"]["template"]["metadata"]["annotations"] = {"checksum": "{{ randAlphaNum 8 | sha256sum }}"}
    key = site.secret("key", token="{{ randAlphaNum 20 }}", file="user=app\nsalt={{ randAlphaNum 9 }}\n")
    extra = {"dropped": "yes"} if is_old else {}
    spared = site.config_map("spared")
    spared["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    return c.chart(
        *(web, key, KEPT_PASSWORD, site.service("web"), site.secret("plain", kept="yes", **extra)),
        site.config_map("settings", upgrade="{{ .Release.IsUpgrade }}", **extra),
        *(as_hook(site.config_map(event), f"pre-{event}") for event in ("upgrade", "delete")),
        *((site.config_map("dropped"), spared) if is_old else ()),
    )


@pytest.mark.parametrize("c", MAJORS, indirect=True)
def test_a_release_is_taken_over_as_an_upgrade(c, site):
    def steady():
        web, secrets = site.live(site.deployment("web")), [site.live(site.secret(name)) for name in ("key", "login")]
        address = site.live(site.service("web"))["spec"]["clusterIP"]
        return [
            web["metadata"]["uid"],
            web["spec"],
            address,
            *((one["metadata"]["uid"], one["data"]) for one in secrets),
        ]

    c.helm("install", "app", chart(c, site, is_old=True))
    before, work = steady(), {"helm": {"chart": chart(c, site, is_old=False)}}
    plan = ok(c.deploy(work, check=True))
    result = ok(c.deploy(work))
    assert outcomes(plan) == outcomes(result)
    assert "`helm uninstall` would still delete it all" in result["warnings"][0]
    assert steady() == before
    assert site.live(site.config_map("settings"))["data"] == {"upgrade": "true"}
    assert list(site.live(site.secret("plain"))["data"]) == ["kept"]
    assert [bool(site.live(site.config_map(one))) for one in ("dropped", "spared", "upgrade")] == [False, True, True]
    assert (ok(c.deploy(work))["changed"], len(records(site))) == (False, 1)

    work["helm"]["forget_release"] = True
    assert "deleted" in outcomes(ok(c.deploy(work, check=True))).values()
    assert len(records(site)) == 1
    ok(c.deploy(work))
    assert (records(site), steady(), c.renders) == ([], before, 0)
    assert not ok(c.deploy(work))["changed"]


def test_a_pending_release_is_refused_and_a_failure_forgets_nothing(c, site):
    c.helm("install", "app", c.chart(site.config_map("a"), site.config_map("old")))
    path = f"/api/v1/namespaces/{site.namespace}/secrets/{records(site)[0]['metadata']['name']}"
    site.spoke.patch(path, {"metadata": {"labels": {"status": "pending-upgrade"}}})
    work = {"helm": {"chart": c.chart(site.config_map("a") | {"datum": {}}), "forget_release": True}}
    assert "is pending-upgrade, so it is not taken over" in failure(c.deploy(work))
    assert site.work("app") is None
    site.spoke.patch(path, {"metadata": {"labels": {"status": "deployed"}}})
    assert "datum" in failure(c.deploy(work))
    assert len(records(site)) == 1


def test_taking_a_takeover_back_deletes_nothing_and_runs_no_delete_hook(c, site):
    other = {"name": "other", "manifests": [site.config_map("other")]}
    path = c.chart(site.config_map("a"), as_hook(site.config_map("wipe"), "pre-delete"))
    c.helm("install", "app", path)
    ok(c.deploy(other))
    ok(c.deploy(other, {"helm": path}))
    ok(site.roll_back())
    assert [bool(site.live(site.config_map(one))) for one in ("a", "wipe")] == [True, False]


def test_a_release_is_promoted_and_its_chart_then_takes_over(c, site):
    options = {"kind": "helm", "name": "app", "namespace": site.namespace}
    assert "no Helm release app" in failure(site.call("promote", **options))
    c.helm("install", "app", chart(c, site, is_old=True))
    web, key = site.live(site.deployment("web")), site.live(site.secret("key"))["data"]
    assert (ok(site.call("promote", check=True, **options))["changed"], site.work("app")) == (True, None)
    result = ok(site.call("promote", **options))
    assert (result["work_name"], len(result["warnings"]), key["token"] in json.dumps(result)) == ("app", 1, False)
    assert len(site.work("app")["spec"]["workload"]["manifests"]) == 8
    assert not ok(site.call("promote", **options))["changed"]
    ok(site.apply())
    ok(c.deploy({"helm": {"chart": chart(c, site, is_old=False), "forget_release": True}}))
    assert (site.live(web)["spec"], site.live(site.secret("key"))["data"], records(site)) == (web["spec"], key, [])
    assert site.live(site.config_map("dropped")) is None
