"""A followed branch moves while the project's version stays."""

from support.git_server import GitRepository
from support.runs import Play
from support.sources import config_map


def test_a_slice_takes_no_commit_that_the_canary_has_not_verified(new_fleet, name, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shop, mail = GitRepository(tmp_path / "shop"), GitRepository(tmp_path / "mail")
    canary, production = new_fleet.spokes[:2]
    stages = [{"name": "canary", "clusters": "canary"}, {"name": "rest"}]

    def run_slice(spoke):
        sources = {"shop": shop} | ({"mail": mail} if spoke is canary else {})
        common = {"namespace": name, "create_namespace": True}
        variables = {
            "hubspoke_hub": new_fleet.hub.options,
            "hubspoke_spoke": spoke.options,
            "hubspoke_works": [
                {"name": key, "src": one.location(ref="main"), **common} for key, one in sources.items()
            ],
            "hubspoke_stages": stages,
            "hubspoke_release_info": {"version": "v1"},
            "hubspoke_wait_timeout": 20 if spoke is canary else 1,
        }
        groups = {"canary": [spoke.name] * (spoke is canary)}
        return Play(tmp_path, {spoke.name: variables}, groups=groups).start("deploy")()

    shop.commit({"app.yaml": config_map("app", {"text": "first"})})
    mail.commit({"mail.yaml": config_map("mail")})
    assert run_slice(canary).failed == []
    commit = shop.commit({"app.yaml": config_map("app", {"text": "second"})})
    assert "stage canary has not proved this release" in run_slice(production).output
    assert production.get(f"/api/v1/namespaces/{name}/configmaps/app") is None

    assert run_slice(canary).failed == []
    [work] = run_slice(production).results[production.name]["works"]
    assert (work["applied"], work["version"]) == (True, f"main@{commit[:7]}")

    shop.commit({"README": "No manifest changes."})
    assert run_slice(canary).changed == []
