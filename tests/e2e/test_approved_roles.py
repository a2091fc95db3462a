"""A role that knows no plans must not write under an approval."""

from support.ansible import run_playbook


def test_a_role_that_would_ignore_the_approval_refuses_it(site, fleet):
    works = [{"name": "app", "manifests": [site.config_map("app")]}]
    play = {"hosts": "spokes", "gather_facts": False, "roles": ["hubspoke.k8s.hub_validate"]}
    inventory = fleet.inventory([site.spoke], hubspoke_works=works)
    run = run_playbook([play], "-e", "hubspoke_approved=plan.json", inventory=inventory)
    assert (run.rc, site.work("app")) == (2, None)
    assert "cannot keep to hubspoke_approved" in run.output
