import fnmatch
import random

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.identity import ObjectKey
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.validation import encoded, stored_size
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.desired import DesiredWork
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.work import Work
from ansible_collections.hubspoke.k8s.plugins.module_utils._publish.rules import steps


def spec(names):
    return {"workload": {"manifests": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": n}} for n in names]}}


def work(name, spec):
    return Work({"metadata": {"name": name, "uid": name, "generation": 1}, "spec": spec})


def test_an_object_that_stays_is_claimed_after_every_step():
    dice = random.Random(0)
    for _ in range(500):
        old, new = ({name: dice.choice("wxyz-") for name in "abcdefgh"} for _ in range(2))
        claims = {home: {name for name in old if old[name] == home} for home in "wxy"}
        existing = {home: work(home, spec(names)) for home, names in claims.items()}
        desired = [DesiredWork(home, {}, {}, spec(name for name in new if new[name] == home)) for home in "wxyz"]
        staying = {name for name in old if old[name] in "wxy" and new[name] != "-"}
        for step in steps(desired, existing):
            claims[step.desired.name] = {one.name for one in (*step.desired.identities, *step.transferring)}
            assert staying <= set().union(*claims.values())
        assert claims == {one.name: {each.name for each in one.identities} for one in desired}


def test_config_wildcards_match_any_run_of_characters_and_are_anchored():
    dice = random.Random(0)
    for _ in range(3000):
        pattern, name = ("".join(dice.choices(letters, k=dice.randint(0, 6))) for letters in ("ab.*", "ab."))
        config = {"resourceIdentifier": {"resource": "pods", "name": pattern}, "updateStrategy": {"type": "ReadOnly"}}
        strategy = work("w", {"manifestConfigs": [config]}).strategy(ObjectKey("", "pods", "", name))
        assert (strategy.type == "ReadOnly") == fnmatch.fnmatchcase(name, pattern), (pattern, name)


def test_size_counts_as_ocms_webhook_does():
    assert stored_size(encoded({"a": "<"})) == len(r'{"a":"\u003c"}') + 2
    assert stored_size(encoded({"a": "é" * 100})) == 208 + 3
