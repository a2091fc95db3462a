"""The wiring of hubspoke_only, the plan, render and the clusters that the inventory lacks."""

import json

import pytest
import yaml

from support.ansible import run_playbook
from support.site import CLUSTERS, Site, ok, run_of

PASSWORD = "canary-password"


def test_a_name_must_be_known_to_some_host_or_to_the_hub(site, fleet):
    ok(site.deploy({"on-the-hub": [site.config_map("a")]}))
    inventory = fleet.inventory(fleet.spokes[:2])
    theirs = [{"name": "for-{{ inventory_hostname }}", "manifests": [site.config_map("b")]}]
    inventory["all"].setdefault("children", {})["others"] = {"hosts": {"cluster2": {"hubspoke_works": theirs}}}

    def deploy(names):
        return run_playbook(
            "hubspoke.k8s.deploy", "-l", "cluster1", "-e", f"hubspoke_only={names}", inventory=inventory
        )

    run = deploy("on-the-hub,for-cluster2,for-cluster9")
    assert "names for-cluster9, which neither hubspoke_works nor the hub knows" in run.output
    assert (run.rc, run.recap["cluster1"]["changed"]) == (2, 0)
    assert deploy("on-the-hub,for-cluster2").rc == 0


@pytest.mark.parametrize(
    ("playbook", "variables", "complaint"),
    [
        ("deploy", {"hubspoke_max_deletions": "few"}, "a percentage such as"),
        ("deploy", {"hubspoke_release_info": {"version": 1.5}}, "Put it in quotes"),
        ("reconcile", {"hubspoke_report": "taken/fleet.prom"}, "cannot be written"),
        ("promote", {"hubspoke_promote": {"kind": "cm", "name": "a"}}, "must be a list"),
        ("undeploy", {"hubspoke_only": []}, "names no work"),
        ("undeploy", {"hubspoke_only": "a", "hubspoke_forget": True}, "with all its works"),
    ],
)
def test_bad_input_is_refused_before_any_request(fleet, tmp_path, playbook, variables, complaint):
    (tmp_path / "taken").touch()
    inventory = fleet.inventory(fleet.spokes[:1], **variables)
    with fleet.hub.recording() as hub:
        run = run_playbook(f"hubspoke.k8s.{playbook}", inventory=inventory, cwd=tmp_path)
    assert (run.rc, complaint in run.output, "Traceback" in run.output, hub.requests) == (2, True, False, [])


def test_a_plan_needs_no_diff_option_and_hides_secrets(site, fleet, tmp_path):
    ok(site.deploy({"app": [site.secret("db", key="old"), site.config_map("old")]}))
    works = [{"name": "app", "manifests": [site.secret("db", key=PASSWORD)]}]
    inventory = fleet.inventory([site.spoke], hubspoke_works=works, hubspoke_plan="plan.json")

    def plan(playbook):
        run = run_playbook(f"hubspoke.k8s.{playbook}", "--check", inventory=inventory, cwd=tmp_path)
        text = (tmp_path / "plan.json").read_text()
        assert (run.rc, "+++" in run.output, PASSWORD in text) == (0, False, False)
        return json.loads(text)

    deleted, changed = plan("deploy")["changes"]
    assert (deleted["name"], changed["clusters"], "+  key: (hidden, changed)" in changed["diff"]) == (
        "old",
        ["cluster1"],
        True,
    )
    assert plan("undeploy")["totals"] == {"created": 0, "configured": 0, "deleted": 2}


def test_status_shows_a_cluster_that_has_left_the_inventory_and_rollback_goes_by_version(site, fleet, tmp_path):
    second = Site(site.hub, fleet.spokes[1], site.namespace, "cluster2")
    second.spoke.create("/api/v1/namespaces", {"metadata": {"name": site.namespace}})
    for one, versions in ((site, "123"), (second, "23")):
        for version in versions:
            ok(one.deploy({"app": [site.config_map("a", key=version)]}, **run_of(version, version=f"v{version}")))
    both = fleet.inventory(fleet.spokes[:2])
    assert run_playbook("hubspoke.k8s.rollback", "-e", "hubspoke_rollback_to=v2", inventory=both).rc == 0
    assert [one.live(site.config_map("a"))["data"] for one in (site, second)] == [{"key": "2"}] * 2
    inventory = fleet.inventory([site.spoke], hubspoke_report="fleet.json")
    run = run_playbook("hubspoke.k8s.status", inventory=inventory, cwd=tmp_path)
    assert "cluster2 app - - - - - - - (not in the inventory)" in " ".join(run.output.split())
    assert json.loads((tmp_path / "fleet.json").read_text())["unlisted"] == [{"name": "cluster2", "works": ["app"]}]


def test_the_ladder_of_render(tmp_path):
    def manifest(kind, name, **fields):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}

    def render(*args):
        inventory = {"spokes": {"hosts": {"one": {}}, "vars": {"hubspoke_works": works, "hubspoke_render_dir": "out"}}}
        run = run_playbook("hubspoke.k8s.render", *args, inventory=inventory, cwd=tmp_path)
        return run.rc, run.recap["one"]["changed"], sorted(str(one.relative_to(out)) for one in out.rglob("*.*"))

    out, secret = tmp_path / "out/one", manifest("Secret", "db", stringData={"key": PASSWORD})
    works = [
        {"name": "app", "manifests": [secret, manifest("ConfigMap", "a", data={"host": "{{ inventory_hostname }}"})]},
        {"name": "other", "manifests": [manifest("ConfigMap", "b")]},
    ]
    files = ["app/default_configmap_a.yaml", "app/default_secret_db.yaml", "other/default_configmap_b.yaml"]
    assert [render("--check"), render(), render()] == [(0, 1, []), (0, 1, files), (0, 0, files)]
    written = [yaml.safe_load((out / one).read_text()) for one in files]
    assert (written[0]["data"], written[1]["stringData"]) == ({"host": "one"}, {"key": "(hidden)"})

    (out / "app/copy.yaml").write_text((out / files[0]).read_text())
    works = [{"name": "app", "manifests": [secret]}, {"name": "broken", "src": "missing/"}]
    assert render("-e", "hubspoke_only=app") == (0, 1, ["app/copy.yaml", *files[1:]])
    (out / files[1]).write_text("mine")
    del works[1]
    assert (render()[0], (out / files[1]).read_text()) == (2, "mine")
    works = []
    assert (render(), (out / "other").exists()) == ((0, 1, ["app/copy.yaml", files[1]]), False)


def test_retire_plans_first_and_serves_only_the_clusters_that_are_named(site, fleet, tmp_path):
    for project in ("us", "them"):
        ok(site.deploy({project: [site.config_map(project)]}, project=project))

    def retire(*args):
        return run_playbook("hubspoke.k8s.retire", *args, inventory=fleet.inventory([site.spoke]), cwd=tmp_path)

    refused = retire()
    assert (refused.rc, "-e hubspoke_retire=cluster1" in refused.output) == (2, True)
    assert retire("--check", "-e", "hubspoke_plan=plan.md").rc == 0
    assert ("2 to delete" in (tmp_path / "plan.md").read_text(), bool(site.work("us"))) == (True, True)
    assert retire("-e", "hubspoke_retire=cluster1").rc == 0
    assert (site.live(site.config_map("them")), site.hub.get(f"{CLUSTERS}/cluster1")) == (None, None)
