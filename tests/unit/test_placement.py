import random

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.placement import Placement

GROUPS = {"prod": "a1 a2 b1", "eu": "a1 b2", "canary": "a2"}
TERMS = ["all", "prod", "eu", "canary", "a1", "b2", "a*", "*2", "pro*", "~^b", "~(a|b)1", "nothing"]


def test_patterns_select_what_ansible_selects():
    inventory = InventoryManager(DataLoader(), parse=False)
    for group, hosts in GROUPS.items():
        inventory.add_group(group)
        for host in hosts.split():
            inventory.add_host(host, group)
    inventory.reconcile_inventory()
    dice = random.Random(0)
    for _ in range(500):
        pattern = ",".join(dice.choice(["", "", "&", "!"]) + term for term in dice.sample(TERMS, dice.randint(1, 4)))
        placement = Placement(pattern)
        ours = {
            name for name, host in inventory.hosts.items() if placement.selects(name, [g.name for g in host.groups])
        }
        assert ours == {host.name for host in inventory.get_hosts(pattern)}, pattern


@pytest.mark.parametrize("pattern", ["prod[0]", "prod[0:2]", "eu:&prod[-1]", "", [], 3, "~("])
def test_unusable_patterns_are_refused(pattern):
    with pytest.raises(InputError, match="`clusters`"):
        Placement(pattern)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("prod:!a1:&pr*:~^a", []),
        ("prod:!canray", [("canray", "unknown", True)]),
        ("idle:!idle", [("idle", "group", False), ("idle", "group", True)]),
        ("id*", [("id*", "group", False)]),
        ("prod:&z*:~z", [("z*", "wildcard", False), ("~z", "wildcard", False)]),
    ],
)
def test_terms_that_match_no_host(pattern, expected):
    terms = Placement(pattern).unmatched({"all": ["a1"], "prod": ["a1"], "idle": []})
    assert [
        (one.name, "unknown" if one.is_unknown_name else "group" if one.is_group else "wildcard", one.excludes)
        for one in terms
    ] == expected
