"""No Secret value or credential shows without no_log. Every value here holds CANARY, or is a real credential."""

import hashlib
import json
import re
from contextlib import contextmanager

import pytest
import yaml

from support.ansible import ROOT
from support.canaries import CANARY, PIN, assert_clean, encoded
from support.site import CLUSTERS, RECORDS, call, failure, ok, outcomes, path_of, works_path
from support.waiting import eventually

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def status_and_records(site):
    works = call("manifestwork_info", hub=site.hub.options)["works"]
    return [[work.get("status") for work in site.hub.items(works_path(site.cluster))], works, site.spoke.items(RECORDS)]


def deploy(site, manifests, **options):
    """Plan and deploy with diffs, checking all that the steps show and store. Returns the last result."""
    works = {"app": {"manifests": manifests, **options}}
    assert_clean(site.deploy(works, check=True, diff=True))
    assert_clean(publish_alone(site, works, check=True))
    result = site.deploy(works, diff=True)
    assert_clean([result, status_and_records(site), site.hub.items(CLUSTERS)])
    return result


def publish_alone(site, works, **options):
    desired_state = {**site.desired_state(works), "unlisted": "keep"}
    return site.call("manifestwork", _desired_state=desired_state, diff=True, **options)


def changed_keys(result):
    return re.findall(r"(\S+): \(hidden, changed\)", "".join(one["after"] for one in result["diff"]))


def with_data(secret):
    values = {key: encoded(value) for key, value in secret["stringData"].items()}
    return {key: value for key, value in secret.items() if key != "stringData"} | {"data": values}


def nested(site, *manifests):
    api_version = "work.open-cluster-management.io/v1"
    return site.manifest(api_version, "ManifestWork", "inner", spec={"workload": {"manifests": list(manifests)}})


@contextmanager
def quoting_policy(server, name, group, resource, quote, probe):
    """An admission policy that objects to every write of objects called `name`, quoting them."""
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": ["CREATE", "UPDATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [{**rule, "resourceNames": [name]}]},
        "validations": [{"expression": "false", "messageExpression": f"'no: ' + {quote}"}],
    }
    policies, bindings = f"{ADMISSION}/validatingadmissionpolicies", f"{ADMISSION}/validatingadmissionpolicybindings"
    server.create(policies, {"metadata": {"name": name}, "spec": policy})
    server.create(bindings, {"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}})
    try:
        collection = path_of(probe).rpartition("/")[0] + "?dryRun=All"
        eventually(lambda: f"no: {encoded(CANARY)}" in str(server.request("POST", collection, probe)))
        yield
    finally:
        server.delete(f"{bindings}/{name}")
        server.delete(f"{policies}/{name}")


def test_a_secrets_life_shows_its_keys_and_never_its_values(site):
    first = site.secret("login", same="canary-same", edited="canary-1", retired="canary-retired")
    assert "retired: (hidden)" in ok(deploy(site, [first]))["diff"][0]["after"]
    assert outcomes(ok(deploy(site, [with_data(first)]))) == {"Secret/login": "unchanged"}

    second = site.secret("login", same="canary-same", edited="canary-2")
    assert changed_keys(ok(publish_alone(site, {"app": [second]}, check=True))) == ["edited"]
    result = ok(deploy(site, [second]))
    assert changed_keys(result) == ["edited"]
    assert ["retired" in result["diff"][0][side] for side in ("before", "after")] == [True, False]
    assert site.live(second)["data"] == with_data(second)["data"]
    assert_clean(site.live(second)["metadata"])

    site.edit(second, {"stringData": {"same": "canary-by-hand"}})
    assert changed_keys(ok(deploy(site, [second]))) == ["same"]
    assert outcomes(ok(deploy(site, [site.config_map("other")])))["Secret/login"] == "deleted"


@pytest.mark.parametrize("spell", [lambda secret: secret, with_data], ids=["to-stringData", "to-data"])
def test_a_works_diff_names_only_the_changed_key_when_values_move_between_fields(site, spell):
    before, after = (site.secret("login", same="canary-same", edited=value) for value in ("canary-1", "canary-2"))
    site.put_work("app", [before if spell is with_data else with_data(before)], {"hubspoke.k8s/project": "default"})
    result = ok(publish_alone(site, {"app": [spell(after)]}))
    assert_clean(result)
    assert changed_keys(result) == ["edited"]


def test_adoption_shows_no_copy_that_another_tool_left(site):
    secret = site.secret("login", password="canary-old")
    site.spoke.kubectl("apply", "-f-", stdin=json.dumps(secret))
    site.edit(secret, {"metadata": {"annotations": {"kapp.k14s.io/original": json.dumps(secret)}}}, "kapp")
    assert changed_keys(ok(deploy(site, [site.secret("login", password="canary-new")]))) == ["password"]
    assert list(site.live(secret)["metadata"]["annotations"]) == ["kapp.k14s.io/original"]
    ok(deploy(site, [site.config_map("other")]))


def test_a_work_applied_with_kubectl_is_described_without_its_secrets(site):
    secret = site.secret("login", password="canary-1")
    work = nested(site, secret, nested(site, with_data(secret))) | {"metadata": {"name": "app"}}
    site.hub.kubectl("-n", "cluster1", "apply", "-f-", stdin=json.dumps(work))
    feedback = {"values": [{"name": "password", "fieldValue": {"type": "String", "string": encoded("canary-1")}}]}
    entry = {"resourceMeta": {"ordinal": 0, "kind": "Secret"}, "statusFeedback": feedback, "conditions": []}
    stored = path_of(site.work("app"))
    site.hub.patch(f"{stored}/status", {"status": {"resourceStatus": {"manifests": [entry]}}})
    result = ok(call("manifestwork_info", hub=site.hub.options, cluster="cluster1"))
    assert_clean(result)
    assert json.dumps(result).count('"password": "(hidden)"') == 2


def test_a_secret_in_a_work_in_a_work_is_hidden(upstream_site):
    site = upstream_site  # whose spoke serves ManifestWorks too

    def manifests(password):
        return [site.config_map("beside"), nested(site, site.secret("login", password=password))]

    ok(deploy(site, manifests("canary-1")))
    assert changed_keys(ok(deploy(site, manifests("canary-2")))) == ["password"]


def test_a_secret_in_a_source_that_is_a_work_is_hidden(site):
    def work(password):
        return nested(site, site.secret("login", password=password)) | {"metadata": {"name": "app"}}

    ok(deploy(site, [work("canary-1")]))
    assert changed_keys(ok(deploy(site, [work("canary-2")]))) == ["password"]


def test_nothing_on_the_spoke_or_in_a_result_confirms_a_guess(site):
    """Equal content gives unrelated marks, so a mark cannot be worked out from a guess at the content."""
    secret, marks = site.secret("login", pin=str(PIN)), []
    for _ in range(2):
        result = ok(deploy(site, [secret]))
        annotations = [one["metadata"].get("annotations") for one in (site.record("app"), site.live(secret))]
        described = call("manifestwork_info", hub=site.hub.options)["works"][0]["resources"][0]["metadata"][
            "annotations"
        ]
        shown = json.dumps([annotations, described, result, site.work("app")["status"]])
        marks.append(set(re.findall(r"[0-9a-f]{16,}", shown)))
        assert hashlib.sha256(str(PIN).encode()).hexdigest()[:8] not in shown
        ok(site.deploy({}))
    assert marks[0]
    assert marks[0].isdisjoint(marks[1])


def test_refusals_name_the_field_and_not_the_value(site):
    good = site.secret("login", password="canary-stored")
    frozen = site.secret("frozen", password="canary-stored") | {"immutable": True}
    ok(deploy(site, [good, frozen]))
    new = site.secret("login", password="canary-new")
    docker = site.secret("docker", **{".dockerconfigjson": "canary{"}) | {"type": "kubernetes.io/dockerconfigjson"}
    for bad, cause in (
        (site.secret("login", password="canary-new", pin=PIN), "stringData.pin"),
        (site.secret("login", **{"password:canary-new": None}), "key 1 of stringData"),
        (site.manifest("v1", "Secret", "login", data={"password": "canary, not base64"}), "base64"),
        (site.manifest("v1", "Secret", "login", stringdata={"password": "canary-new"}), "stringdata"),
        (new | {"password": "canary-outdented"}, "password"),
        (new | {"kind": "secret"}, "secret"),
        (new | {"apiVersion": "core/v1"}, "Secret"),
        (new | {"type": "example.com/other"}, "immutable"),
        (frozen | {"stringData": {"password": "canary-new"}}, "immutable"),
        (docker, ".dockerconfigjson"),
    ):
        others = [one for one in (good, frozen) if one["metadata"] != bad["metadata"]]
        assert cause in failure(deploy(site, [bad, *others]))
    assert site.live(good)["data"] == with_data(good)["data"]
    recreate = {"recreate": True, "delete_data": True}
    assert changed_keys(ok(deploy(site, [good, frozen | {"stringData": {"password": "canary-new"}}], **recreate)))


@pytest.mark.parametrize("stored", [False, True], ids=["new", "existing"])
def test_an_invalid_secret_that_bypassed_our_checks_fails_without_its_values(site, stored):
    if stored:
        site.make(site.secret("login", password="canary-stored"))
    site.put_work("app", [site.secret("login", password="canary-new", pin=PIN)])
    result = site.apply(wait="applied", diff=True)
    assert "stringData.pin" in failure(result)
    assert_clean([result, status_and_records(site)])


def test_the_shared_cases(site):
    def case(name):
        text = (ROOT / "tests/cases" / name).read_text()
        return list(yaml.safe_load_all(re.sub(r"case-\d+", site.namespace, text)))[1]

    assert "stringData.pin" in failure(deploy(site, [case("10-invalid-secret.yaml")]))
    secret = case("09-string-data.yaml")
    assert site.live(secret) is None
    assert [ok(deploy(site, [secret]))["changed"] for _ in range(2)] == [True, False]
    del secret["stringData"]["retired"]
    ok(deploy(site, [secret]))
    assert list(site.live(secret)["data"]) == ["current"]


def test_a_policy_that_quotes_the_value_is_named_and_not_quoted(site, name):
    secret = with_data(site.secret(name, password="canary-1"))
    with quoting_policy(site.spoke, name, "", "secrets", "string(object.data.password)", secret):
        assert f"ValidatingAdmissionPolicy '{name}'" in failure(deploy(site, [secret]))
    probe = nested(site, secret) | {"metadata": {"name": name, "namespace": "cluster1"}}
    quote = "string(dyn(object.spec.workload.manifests[0]).data.password)"
    with quoting_policy(site.hub, name, "work.open-cluster-management.io", "manifestworks", quote, probe):
        results = [publish_alone(site, {name: [secret]}, check=check) for check in (True, False)]
    assert all(f"ValidatingAdmissionPolicy '{name}'" in failure(result) for result in results)
    assert_clean(results)
