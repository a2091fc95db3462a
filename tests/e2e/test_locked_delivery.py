"""Lock, deploy, move on and roll back, through the playbooks."""

import re

from support.ansible import run_playbook
from support.git_server import GitServer
from support.sources import SECRET, config_map


def test_a_range_is_locked_delivered_moved_on_and_rolled_back(new_fleet, name, tmp_path):
    spoke, lock = new_fleet.spokes[0], tmp_path / "hubspoke.lock"

    def release(tag):
        return shop.commit({"app.yaml": config_map("app", {"tag": tag})}, tag)

    def run(*plays, **extra_vars):
        book = [{"import_playbook": f"hubspoke.k8s.{one}"} if isinstance(one, str) else one for one in plays]
        cache = {"XDG_CACHE_HOME": tmp_path / "cache"}
        done = run_playbook(book, "-vvvv", "--diff", inventory=inventory, extra_vars=extra_vars, env=cache)
        assert (done.rc, SECRET in done.output) == (0, False)
        return done.output, spoke.get(f"/api/v1/namespaces/{name}/configmaps/app")["data"]["tag"]

    with GitServer(tmp_path / "server", SECRET) as server:
        shop = server.repository("shop")
        work = {"name": "shop", "namespace": name, "create_namespace": True, "src": shop.location(semver="^1")}
        variables = {"hubspoke_works": [work], "hubspoke_repositories": [server.entry()], "hubspoke_lock": lock}
        inventory, first = new_fleet.inventory([spoke], **variables), release("v1.0.0")
        output, delivered = run("lock", "deploy")
        assert (f"+  commit: {first}" in output, delivered) == (True, "v1.0.0")

        second = release("v1.1.0")
        server.take_counts()
        roles = {"hosts": "spokes", "gather_facts": False, "roles": ["hubspoke.k8s.hub_validate"]}
        assert (run(roles)[1], server.take_counts()) == ("v1.0.0", (0, 0))
        assert run("lock", "deploy")[1] == "v1.1.0"

    output, delivered = run("rollback", "history", hubspoke_rollback_to="v1.0.0")
    assert delivered == "v1.0.0"
    named = re.findall(r"(?m)^cluster1: +work shop from \S+ at (.*)$", output)
    assert named == [f"v1.1.0 ({second[:12]})", f"v1.0.0 ({first[:12]})"]
