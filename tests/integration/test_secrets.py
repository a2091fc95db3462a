"""No Secret value or credential shows without no_log. Every value here holds CANARY, or is a real credential."""

import base64
import hashlib
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from ansible.release import __version__ as core_version

from support.ansible import PROGRAMS, ROOT, clean_environment, run_playbook
from support.site import CLUSTERS, RECORDS, call, failure, ok, outcomes, path_of, works_path
from support.waiting import eventually

CANARY = "canary"
PIN = 73914682
ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def assert_clean(shown, *credentials):
    text = shown if isinstance(shown, str) else json.dumps(shown)
    # Values start with the canary, whose six bytes always encode alike.
    for secret in (CANARY, encoded(CANARY), str(PIN), encoded(str(PIN))[:8], *credentials):
        assert [line for line in text.splitlines() if secret in line] == []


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
    publication = {**site.publication(works), "unlisted": "keep"}
    return site.call("manifestwork", _publication=publication, diff=True, **options)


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
    assert not ok(deploy(site, [with_data(first)]))["changed"]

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


def secret_text(name, value):
    return f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  password: {value}\n"


@pytest.fixture
def project(tmp_path):
    """A Secret in each kind of source, and another interpreter."""
    (tmp_path / "file.yaml").write_text(secret_text("file", "canary-file"))
    (tmp_path / "template.j2").write_text(secret_text("template", "canary-{{ revision }}"))
    (tmp_path / "vaulted.yaml").write_text(secret_text("vaulted", "canary-vaulted"))
    (tmp_path / "vault-password").write_text("open sesame")
    subprocess.run(
        [PROGRAMS / "ansible-vault", "encrypt", "--vault-password-file=vault-password", "vaulted.yaml"],
        cwd=tmp_path,
        env=clean_environment(tmp_path),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    (tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "python").chmod(0o755)
    return tmp_path


def sources(site):
    return {
        "name": "app",
        "namespace": site.namespace,
        "src": ["file.yaml", "vaulted.yaml"],
        "template": "template.j2",
        "manifests": [site.secret("inline", password="canary-{{ revision }}")],
    }


def inline_connections(site):
    """A token for the hub and an inline kubeconfig for the spoke, and the strings that must not show."""
    kubeconfig = json.loads(site.spoke.kubectl("config", "view", "--raw", "--flatten", "-o=json").stdout)
    user = kubeconfig["users"][0]["user"]
    hub = {"host": site.hub.url, "ca_cert": site.hub.ca_file, "api_key": site.hub.token}
    return hub, {"kubeconfig": kubeconfig}, [site.hub.token, *(value[-60:] for value in user.values())]


def test_the_deploy_playbook_at_full_verbosity(site, project):
    hub, spoke, credentials = inline_connections(site)
    host = {"hubspoke_hub": hub, "hubspoke_spoke": spoke, "hubspoke_works": [sources(site)]}
    ordinary = ("-e", f"ansible_python_interpreter={project}/python")
    for playbook, revision, args, expected in (
        ("deploy", 1, (), "+  password: (hidden)"),
        ("deploy", 2, ("--check", *ordinary), "+  password: (hidden, changed)"),
        ("undeploy", 2, (), "-  password: (hidden)"),
    ):
        run = run_playbook(
            f"hubspoke.k8s.{playbook}",
            *("-vvvv", "--diff", "--vault-password-file=vault-password", *args),
            inventory={"spokes": {"hosts": {"cluster1": {**host, "revision": revision}}}},
            cwd=project,
        )
        assert run.rc == 0
        assert run.output.count(f"\n{expected}\n") == (2 if "--check" in args else 4)
        assert_clean(run.output, *credentials)


@pytest.mark.parametrize("way", ["direct", "interpreter", "async"])
def test_modules_at_full_verbosity(site, project, way):
    hub, spoke, credentials = inline_connections(site)
    keywords = {"async": 60, "poll": 1} if way == "async" else {}
    invalid = site.manifest("v1", "Secret", "invalid", data={"password": "canary, not base64"})
    tasks = [
        {"hubspoke.k8s.manifestwork": sources(site), "vars": {"revision": 1}, **keywords},
        {"hubspoke.k8s.work_apply": {}, **keywords},
        {"hubspoke.k8s.manifestwork": sources(site), "vars": {"revision": 2}, "check_mode": True},
        {"hubspoke.k8s.manifestwork_info": {"hub": hub}, "register": "info"},
        {"hubspoke.k8s.manifestwork_info": {}, "register": "r", "until": "r.attempts == 2", "delay": 0, "retries": 2},
        {"debug": {"var": "info"}},
        {"hubspoke.k8s.manifestwork": {"name": "invalid", "manifests": [invalid]}},
        {"hubspoke.k8s.work_apply": {}, "ignore_errors": True, **keywords},
    ]
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "module_defaults": {"group/hubspoke.k8s.k8s": {"cluster": "cluster1", "spoke": spoke}},
        "environment": {f"K8S_AUTH_{name.upper()}": value for name, value in hub.items()},
        "vars": {"ansible_python_interpreter": project / "python"} if way == "interpreter" else {},
        "tasks": tasks,
    }
    run = run_playbook([play], "-vvvv", "--diff", "--vault-password-file=vault-password", cwd=project)
    assert (run.rc, run.recap["localhost"]["ignored"]) == (0, 1)
    assert "password: (hidden, changed)" in run.output
    assert_clean(run.output, *credentials)


KEY = "-----BEGIN EC PRIVATE KEY-----\n" + "canary" * 20 + "\n-----END EC PRIVATE KEY-----\n"
KUBECONFIG = "users:\n- name: me\n  user:\n    token: canary-token\n" + "# padding\n" * 8
BROKEN_FILES = {
    "quote.yaml": (secret_text("s", '"canary-1'), "quote.yaml, document 1, line 6"),
    "alias.yaml": (secret_text("s", "*canary-1"), "alias.yaml, document 1, line 6"),
    "colon.yaml": (secret_text("s", "canary: 1: 2"), "colon.yaml, document 1, line 6"),
    "rendered.j2": (secret_text("s", "{{ password }}: a: b"), "rendered.j2 (rendered), document 1, line 6"),
    "syntax.j2": (secret_text("s", "{{ a canary1 }}"), "syntax error in line 6"),
    "tag.j2": (secret_text("s", "a{%canary1%}"), "syntax error in line 6"),
    "undefined.j2": (secret_text("s", "canary-{{ missing }}"), "'missing' is undefined"),
    "filter.j2": (secret_text("s", "{{ password | to_datetime }}"), "filter.j2: cannot be rendered"),
    "combine.j2": (secret_text("s", "{{ {} | combine(password) }}"), "combine.j2: cannot be rendered"),
}


def test_mistakes_beside_a_secret_or_a_credential_do_not_quote_it(site, tmp_path):
    def work(**options):
        return {"hubspoke.k8s.manifestwork": {"cluster": "cluster1", "name": "app", **options}}

    def hub(connection):
        return {"hubspoke.k8s.hub": {"hub": connection}}

    def listed(value):
        works = [{"name": "app", "manifests": [site.secret("s", password=value)]}]
        return {"hubspoke.k8s.work_publish": {"cluster": "cluster1"}, "vars": {"hubspoke_works": works}}

    server = {"host": site.hub.url, "ca_cert": site.hub.ca_file}
    token = {**server, "api_key": "canary-token"}
    mistakes = [
        (listed("canary-{{ missing }}"), "'missing' is undefined"),
        (listed("{{ a canary1 }}"), "syntax error"),
        (work(src=secret_text("s", "canary-1")), "must be a path"),
        (work(template=json.dumps(site.secret("s", password="canary-1"))), "must be a path"),
        (work(manifests=secret_text("s", '"canary-1')), "line 6"),
        (work(manifest=[site.secret("s", password="canary-1")]), "Unsupported option: manifest"),
        ({"hubspoke.k8s.work_publish": {"cluster": "cluster1", "variable": ["canary-1"]}}, "name of a variable"),
        (hub(token), "Unauthorized"),
        (hub({**server, "token": "canary-token"}), "Unsupported option: hub.token"),
        (hub({**server, "api_key:canary-token": None}), "Unsupported option"),
        (hub({**token, "timeout": "canary-other"}), "timeout"),
        (hub({**token, "validate_certs": "canary-other"}), "validate_certs"),
        (hub({**server, "api_key": "canary\ntoken"}), "line break"),
        (hub([token, "canary-other"]), "must be a dictionary"),
        (hub(KUBECONFIG), "must be a dictionary"),
        (hub({"kubeconfig": KUBECONFIG}), "is text"),
        (hub({"kubeconfig": encoded(CANARY + KUBECONFIG)}), "Cannot read"),
        (hub({"kubeconfig": [yaml.safe_load(KUBECONFIG)]}), "Cannot read"),
        (hub({"kubeconfig": yaml.safe_load(KUBECONFIG)}), "current-context"),
        (hub({**server, "client_cert": site.hub.ca_file, "client_key": KEY}), "Cannot read"),
        (hub({**server, "client_cert": site.hub.ca_file, "client_key": encoded(CANARY + KEY)}), "Cannot read"),
    ]
    if not core_version.startswith("2.18."):  # which reports these itself, before any plugin has a say
        mistakes += [
            (work(manifests=[site.secret("s", password="canary-{{ missing }}")]), "'missing' is undefined"),
            (work(manifests=[site.secret("s", password="{{ a canary1 }}")]), "syntax error"),
            (hub({**token, "context": "{{ missing }}"}), "'missing' is undefined"),
        ]
    for file, (text, cause) in BROKEN_FILES.items():
        Path(tmp_path, file).write_text(text)
        mistakes.append((work(**{"template" if file.endswith(".j2") else "src": file}), cause))
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "ignore_errors": True,
        "module_defaults": {"group/hubspoke.k8s.k8s": {"hub": site.hub.options}},
        "vars": {"password": "canary-variable"},
    }
    # A task to a line, so that any excerpt of the playbook shows a canary.
    lines = "".join(f"  - {json.dumps(task)}\n" for task, _ in mistakes)
    (tmp_path / "site.yml").write_text(yaml.safe_dump([play]) + "  tasks:\n" + lines)
    run = run_playbook(tmp_path / "site.yml", "-vvvv", "--diff", cwd=tmp_path)
    assert_clean(run.output)
    assert run.recap["localhost"]["ignored"] == len(mistakes)
    reports = run.output.split("\nTASK [")[1:]
    assert [(cause, text) for (_, cause), text in zip(mistakes, reports, strict=True) if cause not in text] == []
