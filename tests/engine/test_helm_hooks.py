"""Helm's hooks, beside real helm."""

import json

import pytest
import yaml

from support.charts import Controller, as_hook
from support.helms import MAJORS
from support.kubelet import kubelet
from support.proxy import FaultProxy
from support.site import failure, ok, outcomes


@pytest.fixture
def c(site, tmp_path, monkeypatch, request):
    with kubelet(site.namespace, site.spoke), FaultProxy(site.spoke, tmp_path) as site.proxy:
        site.connections["spoke"] = site.proxy.options
        yield Controller(site, tmp_path, monkeypatch, getattr(request, "param", 4))


def job(site, name, events, image="task:1", **options):
    return as_hook(site.job(name, image, backoffLimit=0), events, **options)


def traced(site, action):
    """Each object of the test that is written (+) or deleted (-), in order, less Helm's records and repeats."""
    site.proxy.requests.clear()
    existing = set(names(site))
    action()
    steps = []
    for one in site.proxy.requests:
        if one.is_write and f"/namespaces/{site.namespace}/" in one.path and "/secrets" not in one.path:
            name = json.loads(one.body)["metadata"]["name"] if one.method == "POST" else one.path.rpartition("/")[2]
            step = f"-{name}" if one.method == "DELETE" else f"+{name}"
            if b"dryRun" not in one.body and (step[0] == "+" or name in existing) and step not in steps[-1:]:
                steps.append(step)
                (existing.add if step[0] == "+" else existing.discard)(name)
    return steps


def names(site):
    paths = (f"/api/v1/namespaces/{site.namespace}/configmaps", f"/apis/batch/v1/namespaces/{site.namespace}/jobs")
    return sorted({one["metadata"]["name"] for path in paths for one in site.spoke.items(path)} - {"kube-root-ca.crt"})


def clear(site):
    site.spoke.kubectl("delete", "jobs,configmaps", "--all", "--namespace", site.namespace, "--wait=false")


@pytest.mark.parametrize("c", MAJORS, indirect=True)
def test_hooks_run_as_under_helm_through_a_whole_life(c, site):
    chart = c.chart(
        site.config_map("app", size="{{ .Values.size }}"),
        job(site, "migrate", "pre-install,pre-upgrade", "task:{{ .Values.size }}"),
        as_hook(site.config_map("z-first"), "pre-install, post-install", "hook-succeeded", "-1"),
        as_hook(site.config_map("a-last"), "pre-install", weight="+2"),
        as_hook(site.config_map("check"), "pre-upgrade", weight="heavy"),
        as_hook(site.config_map("undone"), "pre-rollback,post-rollback"),
        as_hook(site.config_map("backup"), "pre-delete", "hook-succeeded"),
        as_hook(site.config_map("farewell"), "post-delete"),
        as_hook(site.config_map("probe"), "test"),
        as_hook(site.config_map("unknown"), "pre-install,sometime"),
    )

    def deploy(size):
        return ok(c.deploy({"helm": {"chart": chart, "values": {"size": size}}}))

    def life(*actions):
        lived = [(traced(site, action), names(site)) for action in actions]
        clear(site)
        return lived

    ours = life(lambda: deploy(1), lambda: deploy(2), lambda: ok(site.roll_back()), lambda: ok(site.undeploy()))
    theirs = life(
        lambda: c.helm("install", "app", chart, "--set=size=1"),
        lambda: c.helm("upgrade", "app", chart, "--set=size=2"),
        lambda: c.helm("rollback", "app"),
        lambda: c.helm("uninstall", "app"),
    )
    assert ours == theirs
    assert ours[0][0] == ["+z-first", "+migrate", "+a-last", "-z-first", "+app", "+z-first", "-z-first"]


def test_the_plan_lists_the_hooks_and_only_a_new_render_runs_them(c, site):
    hooks = job(site, "both", "pre-install,post-install"), job(site, "later", "pre-upgrade")
    work = {"helm": c.chart(site.config_map("app"), *hooks)}
    plan = ok(c.deploy(work, check=True))
    assert {one["name"]: one["reason"] for one in plan["objects"] if one["code"] == "hook"} == {
        "both": "pre-install hook, post-install hook"
    }
    assert outcomes(plan) == outcomes(ok(c.deploy(work)))
    assert traced(site, lambda: ok(c.deploy({**work, "manifests": [site.config_map("extra")]}))) == ["+extra"]
    clear(site)
    assert sorted(traced(site, lambda: ok(site.apply(wait="available")))) == ["+app", "+extra"]


def test_a_failed_hook_leaves_the_old_version_and_the_next_deploy_tries_again(c, site):
    def deploy(image):
        settings = as_hook(site.config_map("settings"), "pre-upgrade", "hook-succeeded", "-1")
        chart = c.chart(site.config_map(image[:4]), settings, job(site, "migrate", "pre-upgrade", image))
        return c.deploy({"helm": chart})

    def fail():
        assert "the pre-upgrade hook failed" in failure(deploy("crash:1"))

    ok(deploy("good:1"))
    old = site.live(site.config_map("good"))
    assert (traced(site, fail)[:3], names(site)) == (["+settings", "+migrate", "-settings"], ["good", "migrate"])
    assert site.live(old) == old
    assert traced(site, lambda: failure(site.apply(wait="available"))) == []
    assert traced(site, fail)[:4] == ["+settings", "-migrate", "+migrate", "-settings"]
    ok(deploy("next:1"))
    assert names(site) == ["migrate", "next"]


def test_an_install_whose_first_hook_failed_is_still_an_install(c, site):
    def deploy(image):
        app = site.config_map("app", install="{{ .Release.IsInstall }}")
        hooks = job(site, "setup", "pre-install", image), job(site, "migrate", "pre-upgrade")
        return c.deploy({"helm": c.chart(app, *hooks), "manifests": [site.config_map("for-the-hook")]})

    failure(deploy("crash:1"))
    assert names(site) == ["for-the-hook", "setup"]
    assert traced(site, lambda: ok(deploy("task:1"))) == ["-setup", "+setup", "+app"]
    assert site.live(site.config_map("app"))["data"] == {"install": "true"}


def test_only_a_wait_for_health_holds_a_post_hook_back(c, site):
    def work(image):
        after = as_hook(site.config_map("after"), "post-install,post-upgrade")
        return {
            "helm": c.chart(
                site.deployment("web", image), after, as_hook(site.deployment("x", "never:1"), "pre-install")
            )
        }

    ok(c.deploy(work("never:1")))
    uid = site.uid(site.config_map("after"))
    assert "ConfigMap" in failure(c.deploy(work("never:2"), wait="healthy", wait_timeout=1))
    assert site.uid(site.config_map("after")) == uid


def test_a_rendered_chart_from_a_file_with_names_that_repeat(c, site, tmp_path):
    def deploy(size):
        manifests = [
            as_hook(
                site.config_map("app", size="early"), "pre-install,pre-upgrade", "before-hook-creation,hook-succeeded"
            ),
            site.config_map("app", size=size),
            job(site, "task", "pre-install", "first:1"),
            job(site, "task", "pre-upgrade", "later:1"),
            job(site, "task", "pre-delete", "last:1"),
        ]
        (tmp_path / "rendered.yaml").write_text(yaml.safe_dump_all(manifests))
        return ok(c.deploy({"src": "rendered.yaml"}))

    def image():
        return site.live(site.job("task"))["spec"]["template"]["spec"]["containers"][0]["image"].partition("/")[2]

    deploy("1")
    uid, images = site.uid(site.config_map("app")), [image()]
    assert not deploy("1")["changed"]
    deploy("2")
    images.append(image())
    assert (site.uid(site.config_map("app")), site.live(site.config_map("app"))["data"]) == (uid, {"size": "2"})
    ok(site.undeploy())
    assert ([*images, image()], names(site)) == (["first:1", "later:1", "last:1"], ["task"])


def test_each_chart_of_a_work_has_its_own_events(c, site):
    def entry(name):
        hooks = (as_hook(site.config_map(f"{name}-{event}"), f"pre-{event}") for event in ("install", "upgrade"))
        return {"chart": c.chart(site.config_map(name), *hooks, name=name), "name": name}

    ok(c.deploy({"helm": entry("one")}))
    assert traced(site, lambda: ok(c.deploy({"helm": [entry("one"), entry("two")]}))) == ["+two-install", "+two"]
