"""What the modules return, against what their documentation says."""

import json
from collections import defaultdict

from ansible_collections.hubspoke.k8s.plugins.module_utils._commands.rollout import TakeStep
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import HUB_IS_DOWN
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.model import RolloutStatus, StepRequest
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.queries import AmendStatuses
from support.ansible import run_playbook
from support.reference import MODULES, module_docs
from support.site import call, failure, ok, run_of

TYPES = {"str": str, "int": int, "bool": bool, "list": list, "dict": dict}
ANSIBLES_OWN = ("changed", "failed", "msg", "diff", "warnings", "ansible_stats", "ansible_parsed")
# Every job's result has these two. Modules that never fill them do not document them.
UNFILLED = ({"objects": []}, {"counts": {}})


def paths_of(documented, prefix):
    for name, one in documented.items():
        yield f"{prefix}.{name}"
        yield from paths_of(one.get("contains", {}), f"{prefix}.{name}")


class Ledger:
    """Checks each result as it comes, and remembers which documented values have been seen."""

    def __init__(self):
        self.seen = defaultdict(set)

    def add(self, module, result):
        documented = module_docs()[module]["return"]
        values = {
            name: value
            for name, value in result.items()
            if name in documented or not (name in (*ANSIBLES_OWN, HUB_IS_DOWN) or {name: value} in UNFILLED)
        }
        self._compare(module, module, values, documented, is_whole=not result.get("failed"))
        support = module_docs()[module]["doc"]["attributes"]["diff_mode"]["support"]
        if result.get("diff"):
            assert support in ("full", "partial"), f"{module} returns a diff"
            self.seen[module].add("diff")
        return result

    def _compare(self, module, path, values, documented, *, is_whole=True):
        assert values.keys() - documented.keys() == set(), f"{path} returns what it does not document"
        promised = {name for name, one in documented.items() if one.get("returned", "success").startswith("success")}
        assert not is_whole or promised - values.keys() == set(), f"{path} lacks what it promises"
        for name, value in values.items():
            one, place = documented[name], f"{path}.{name}"
            self.seen[module].add(place)
            assert type(value) is TYPES[one["type"]], place
            assert value in one.get("choices", [value]), place
            if one["type"] == "dict" and "contains" in one:
                self._compare(module, place, value, one["contains"])
            for item in value if one["type"] == "list" else ():
                assert type(item) is TYPES[one["elements"]], place
                if "contains" in one:
                    self._compare(module, place, item, one["contains"])

    def never_seen(self, modules):
        for module in modules:
            docs = module_docs()[module]
            yield from set(paths_of(docs["return"], module)) - self.seen[module]
            if docs["doc"]["attributes"]["diff_mode"]["support"] == "full" and "diff" not in self.seen[module]:
                yield f"{module}.diff"


def test_jobs_return_what_is_documented_and_all_of_it(site, monkeypatch, tmp_path):
    ledger = Ledger()
    monkeypatch.setattr(
        site, "call", lambda module, **given: ledger.add(module, call(module, diff=True, **site.connections | given))
    )
    hub = site.hub.options

    def release(number, **more):
        return {"shop": {"manifests": [site.config_map("page", release=number, **more)], "preflight": False}}

    def deploy(module, works, **options):
        return site.call(module, _desired_state=site.desired_state(works), **options)

    def validate(**more):
        desired_state = site.desired_state(release("1")) | more
        return ledger.add("work_validate", call("work_validate", cluster=site.cluster, _desired_state=desired_state))

    ok(validate())
    failure(validate(faults=["shop.yaml cannot be read"]))
    ok(ledger.add("hub", call("hub", hub=hub, diff=True)))
    ok(site.call("managed_cluster"))
    ok(site.call("manifestwork", _desired_state=site.desired_state(release("1")) | {"unlisted": "keep"}))
    ok(site.apply())
    ok(deploy("work_deploy", release("2"), wait="auto"))
    refused = release("3", **{"no spaces in a key": ""})
    assert "rolled back" in failure(deploy("work_deploy", refused, rollback=True))
    for module in ("manifestwork", "work_publish", "work_deploy"):
        failure(deploy(module, refused))
    ok(site.publish(refused, redeploy=True))
    assert "rolled back" in failure(site.apply(rollback=True))
    ok(site.call("work_rollback", works=["shop"], revision=1))
    site.edit(site.config_map("page"), {"data": {"release": "by hand"}})
    site.edit(site.config_map("page"), {"data": {"added": "by a script"}}, "unknown-tool")
    assert ok(site.call("work_status"))["works"][0]["drifted"]
    ok(ledger.add("manifestwork_info", call("manifestwork_info", hub=hub, diff=True)))
    on_hub = {"hub": hub, "cluster": site.cluster}
    ok(ledger.add("work_pause", call("work_pause", **on_hub, only=["shop"], reason="a hotfix")))
    assert ok(ledger.add("work_history", call("work_history", **on_hub)))["releases"]
    ok(site.call("managed_cluster"))
    for module in ("manifestwork", "work_publish"):
        ok(deploy(module, release("1")))
    for module in ("work_deploy", "work_apply", "work_rollback"):
        ok(deploy(module, release("1"), check=True, plan=True, only=["shop"]))
    sources = site.desired_state(release("1")) | {"unread": [], "faulty": [], "incomplete": ""}
    ok(site.call("work_status", _sources=sources))
    ok(ledger.add("work_pause", call("work_pause", **on_hub, state="absent")))
    rendering = {"cluster": site.cluster, "dest": str(tmp_path), "_desired_state": sources | {"warnings": []}}
    ok(ledger.add("work_render", call("work_render", **rendering)))
    failure(ledger.add("work_render", call("work_render", **rendering | {"cluster": ".."})))
    for module in ("work_publish", "work_deploy"):
        ok(deploy(module, release("9"), _deferred="further notice"))
    ok(
        call(
            "work_deploy",
            **site.connections,
            query=TakeStep(StepRequest(stage="canary")),
            _desired_state=site.desired_state(release("9")),
        )
    )
    # The fleet runner adds the same to a deploy's result.
    rollout = ok(site.call("work_status", compare_project="default"))["rollout"]
    ledger.add("work_deploy", ok(deploy("work_deploy", release("9"))) | {"rollout": rollout})
    ok(deploy("work_deploy", release("10"), **run_of("checked", checks=("smoke",))))
    stop = AmendStatuses({site.cluster: (RolloutStatus(), RolloutStatus(stop="It is held."))})
    ok(call("work_deploy", **site.connections, query=stop))
    for module in ("work_apply", "work_rollback", "work_status"):
        ok(site.call(module, check=True))
    assert ok(site.publish({}))["removed"]

    site.make(site.config_map("argocd-cm"))
    here = {"namespace": site.namespace}
    ok(site.call("argocd_health", **here))
    ok(site.call("watcher", configmaps=[{"name": "argocd-cm"}], **here))
    failure(site.call("watcher", configmaps=[{"name": "missing"}], timeout=0, **here))
    ok(site.call("watcher", configmaps=[{"name": "missing"}], check=True, **here))
    for target in ("none", "manifestwork"):
        ok(site.call("promote", kind="cm", name="argocd-cm", target=target, **here))
    site.hub.create("/api/v1/namespaces", {"metadata": {"name": site.namespace}})
    copy = {"copy_secrets": [{"src": "pull"}], **here}
    assert ok(site.call("push_registration", **copy))["outcome"] == "waiting"
    site.hub.create(f"/api/v1/namespaces/{site.namespace}/secrets", site.secret("pull", key="value"))
    assert ok(site.call("push_registration", **copy))["outcome"] == "pushed"

    jobs = sorted(set(MODULES) - {"fleet_lock", "fleet_prepare", "fleet_report", "fleet_run", "sandbox"})
    # No server's certificate is trusted without its authority, which ends a call at once.
    lost = {"host": site.spoke.url, "api_key": "not-a-token"}
    needs = {"work_pause": {"reason": "any"}, "watcher": {"name": "any"}, "promote": {"namespace": "any"}}
    for module in (one for one in jobs if "hub" in module_docs()[one]["doc"]["options"]):
        options = {"hub": lost, "spoke": lost, "cluster": site.cluster, "_desired_state": site.desired_state({})}
        known = module_docs()[module]["doc"]["options"].keys() | {"_desired_state"}
        given = {name: value for name, value in options.items() if name in known}
        failure(ledger.add(module, call(module, **given, **needs.get(module, {}))))
    assert sorted(ledger.never_seen(jobs)) == []


def test_the_report_and_the_sandbox_return_what_is_documented(site, fleet, tmp_path):
    invalid = site.config_map("bad", **{"no spaces in a key": ""})
    site.put_work("bad", [invalid])
    failure(site.apply())
    results = tmp_path / "results.json"
    tasks = [
        {"ansible.builtin.import_role": {"name": "hubspoke.k8s.status_collect", "tasks_from": "collect"}},
        {"hubspoke.k8s.fleet_report": {}, "register": "report"},
        {"hubspoke.k8s.sandbox": {"path": fleet.dir, "spokes": 0}, "check_mode": True, "register": "sandbox"},
        {"ansible.builtin.copy": {"dest": results, "content": "{{ [report, sandbox] | to_json }}"}},
    ]
    python = {"ansible_python_interpreter": "{{ ansible_playbook_python }}"}
    play = {"hosts": "spokes", "connection": "local", "gather_facts": False, "vars": python, "tasks": tasks}
    assert run_playbook([play], inventory=fleet.inventory([site.spoke])).rc == 0

    ledger, modules = Ledger(), ("fleet_report", "sandbox")
    for module, result in zip(modules, json.loads(results.read_text()), strict=True):
        ledger.add(module, result)
    assert sorted(ledger.never_seen(modules)) == []
