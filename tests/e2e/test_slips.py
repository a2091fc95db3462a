"""Slips in the inventory and on the command line, through Ansible's own parsing and precedence."""

import json

import pytest
import yaml

from support.ansible import ROOT, run_playbook
from support.site import ok

CASE = ROOT / "tests/cases/22-unparsed-inventory.yaml"


def words(run):
    return " ".join(run.output.split())


def test_case_22_an_unparsed_source_removes_nothing(site, fleet, tmp_path):
    directory = tmp_path / "inventory"
    directory.mkdir()
    (directory / "README.md").write_text("Ansible ignores this: [")
    files = dict(
        zip((tmp_path / "works.yml", directory / "prod.yml"), yaml.safe_load_all(CASE.read_text()), strict=True)
    )
    ok(site.deploy({"case-22": [site.config_map("shop")]}))

    def deploy(broken=None):
        for path, content in files.items():
            path.write_text(yaml.safe_dump(content) + "oops: [\n" * (path == broken))
        inventory = fleet.inventory([site.spoke], hubspoke_prune_works=True)
        run = run_playbook("hubspoke.k8s.deploy", "-i", tmp_path / "works.yml", "-i", directory, inventory=inventory)
        assert run.rc == 0
        return words(run)

    for path in files:
        output = deploy(path)
        assert "They are kept, because the inventory source" in output
        assert f"{path.name} could not be parsed" in output
        assert site.live(site.config_map("shop"))
    files[tmp_path / "works.yml"]["all"]["vars"]["hubspoke_works"] = []
    deploy()
    assert (site.work("case-22"), site.live(site.config_map("shop"))) == (None, None)


def test_only_a_list_that_says_so_removes(site, fleet):
    names = ("empty", "wild", "moved", "dropped")
    ok(site.deploy({name: [site.config_map(name)] for name in names}))
    ok(site.call("managed_cluster", cluster="other-slice", spoke=None))

    def entry(name, clusters):
        return {"name": name, "clusters": clusters, "manifests": [site.config_map(name)]}

    steps = {
        "undefined": {},
        "excluded": {"hubspoke_works": [entry("new", "all:!canry")]},
        "listed": {
            "hubspoke_works": [
                *(entry("empty", "idle"), entry("wild", "prod-*"), entry("moved", "other-*")),
                entry("new", "all:!other-slice:!idle"),
            ]
        },
        "none": {"hubspoke_works": []},
    }
    tasks = []
    for label, variables in steps.items():
        role = {"ansible.builtin.import_role": {"name": "hubspoke.k8s.hub_validate", "rolespec_validate": False}}
        tasks.append({**role, "vars": variables, "ignore_errors": True})
        tasks.append(
            {"ansible.builtin.debug": {"msg": label + " removed {{ hubspoke_result.removed | default('n/a') }}."}}
        )
    inventory = fleet.inventory([site.spoke], hubspoke_prune_works=True) | {"idle": {}}
    output = words(run_playbook([{"hosts": "spokes", "gather_facts": False, "tasks": tasks}], inventory=inventory))
    for expected in (
        "undefined removed [].",
        "They are kept, because hubspoke_works is not defined",
        "excluded removed n/a.",
        "excludes canry, which neither the inventory nor the hub knows, so cluster1 may be meant",
        "listed removed ['dropped', 'moved'].",
        "empty. They are kept, because `clusters` of work empty names idle, which has no hosts",
        "wild. They are kept, because `clusters` of work wild names prod-*, which matches no host",
        "none removed ['dropped', 'empty', 'moved', 'new', 'wild'].",
    ):
        assert expected in output


@pytest.mark.parametrize(
    ("playbook", "slip", "remedy"),
    [
        ("undeploy", "hubspoke_orphans=true", "hubspoke_orphans (did you mean hubspoke_orphan?)"),
        ("deploy", "hubspoke_plan=plan.md", "add --check or run the playbook hubspoke.k8s.plan"),
        ("rollback", "hubspoke_plan=plan.md", "add --check or run the playbook hubspoke.k8s.plan"),
    ],
)
def test_a_slip_on_the_command_line_is_refused_before_any_request(site, fleet, playbook, slip, remedy):
    with site.hub.recording() as hub:
        run = run_playbook(f"hubspoke.k8s.{playbook}", "-e", slip, inventory=fleet.inventory([site.spoke]))
    assert (run.rc, remedy in words(run), hub.requests) == (2, True, [])


def test_a_slip_in_one_groups_variables_stops_the_whole_deployment(site, fleet):
    inventory = fleet.inventory([site.spoke])
    inventory["spokes"]["hosts"]["later"] = {}
    inventory["production"] = {"hosts": {"later": {}}, "vars": {"hubspoke_serail": 1}}
    with site.hub.recording() as hub:
        run = run_playbook("hubspoke.k8s.deploy", inventory=inventory)
    assert (run.rc, "did you mean hubspoke_serial?" in words(run), hub.requests) == (2, True, [])


def test_the_playbook_plan_writes_only_its_file(site, fleet, tmp_path):
    page, plan = site.config_map("page"), tmp_path / "plan.json"
    inventory = fleet.inventory([site.spoke], hubspoke_works=[{"name": "shop", "manifests": [page]}])
    assert run_playbook("hubspoke.k8s.plan", inventory=inventory, extra_vars={"hubspoke_plan": plan}).rc == 0
    assert "page" in [change["name"] for change in json.loads(plan.read_text())["changes"]]
    assert (site.work("shop"), site.live(page)) == (None, None)


def test_a_surveys_answers_stay_text(site, fleet, tmp_path):
    """The inventory may set hubspoke_plan for real runs too, as the AWX example does."""
    answers = tmp_path / "answers.yml"
    answers.write_text(
        "!unsafe 'hubspoke_only': !unsafe '010'\n"
        "!unsafe 'hubspoke_release_info': {!unsafe 'version': !unsafe '1.10'}\n"
        "!unsafe 'tag': !unsafe '1.90'\n"
    )
    page = site.config_map("page", tag="{{ tag }}")
    works = [{"name": "010", "manifests": [page]}]
    inventory = fleet.inventory([site.spoke], hubspoke_works=works, hubspoke_plan=tmp_path / "plan.md")
    assert run_playbook("hubspoke.k8s.deploy", "-e", f"@{answers}", inventory=inventory).rc == 0
    assert site.live(page)["data"] == {"tag": "1.90"}
    assert site.work("010")["metadata"]["annotations"]["hubspoke.k8s/version"] == "1.10"


def test_a_variable_with_a_wrong_template_is_not_taken_for_unset(site):
    faults = {"hubspoke_hub": "{{ missing }}", "hubspoke_project": "{{ missing }}", "hubspoke_only": "{{ missing }}"}
    hosts = {f"cluster{number}": {name: text} for number, (name, text) in enumerate(faults.items(), start=1)}
    with site.hub.recording() as hub:
        run = run_playbook(
            "hubspoke.k8s.pause",
            inventory={"spokes": {"hosts": hosts, "vars": {"hubspoke_reason": "a hotfix"}}},
            env={"KUBECONFIG": site.hub.kubeconfig},
        )
    assert (run.rc, hub.requests) == (2, [])
    assert [name for name in faults if f"{name} cannot be templated" not in run.output] == []
