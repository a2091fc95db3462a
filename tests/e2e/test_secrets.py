"""No Secret value or credential shows in the output of a playbook."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible.release import __version__ as core_version

from support import registry
from support.ansible import PROGRAMS, clean_environment, run_playbook
from support.canaries import CANARY, assert_clean, encoded
from support.file_server import FileServer
from support.sources import config_map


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


@pytest.fixture
def private_sources(site, tmp_path_factory):
    """A work from a web server and a registry that both demand a login, and its entry of `hubspoke_repositories`."""
    directory = tmp_path_factory.mktemp("sources")
    (directory / "a.yaml").write_text(config_map("from-oci"))
    with FileServer(directory, "canary-files") as files, registry.running(directory) as server:
        files.pages["/a.yaml"] = config_map("from-url").encode()
        server.push("app:latest", directory, "a.yaml")
        places = {"url": files.source("/a.yaml"), "src": {"oci": server.url("app")}}
        yield {"name": "private", "namespace": site.namespace, **places}, server.entry()


def test_the_deploy_playbook_at_full_verbosity(site, project, private_sources):
    (hub, spoke, credentials), (private, login) = inline_connections(site), private_sources
    host = {"hubspoke_hub": hub, "hubspoke_spoke": spoke, "hubspoke_works": [sources(site), private]}
    host["hubspoke_repositories"] = [login]
    credentials += [registry.PASSWORD[:9], registry.BASIC]  # the rest of the password may be printed escaped
    programs = f"{registry.program('oras').parent}{os.pathsep}{os.environ['PATH']}"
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
            env={"PATH": f"{PROGRAMS}{os.pathsep}{programs}", "XDG_CACHE_HOME": project / "cache"},
        )
        assert run.rc == 0
        assert "--check" in args or all(f"{site.namespace}/from-{one}" in run.output for one in ("oci", "url"))
        assert run.output.count(f"\n{expected}\n") == (2 if "--check" in args else 4)
        assert_clean(run.output, *credentials)


@pytest.mark.parametrize("way", ["direct", "module"])
def test_modules_at_full_verbosity(site, project, way):
    hub, spoke, credentials = inline_connections(site)
    keywords = {"async": 60, "poll": 1} if way == "module" else {}
    invalid = site.manifest("v1", "Secret", "invalid", data={"password": "canary, not base64"})
    tasks = [
        {"hubspoke.k8s.manifestwork": sources(site), "vars": {"revision": 1}, **keywords},
        {"hubspoke.k8s.work_apply": {}},
        {"hubspoke.k8s.manifestwork": sources(site), "vars": {"revision": 2}, "check_mode": True},
        {"hubspoke.k8s.manifestwork_info": {"hub": hub}, "register": "info"},
        {"hubspoke.k8s.manifestwork_info": {}, "register": "r", "until": "r.attempts == 2", "delay": 0, "retries": 2},
        {"debug": {"var": "info"}},
        {"hubspoke.k8s.manifestwork": {"name": "invalid", "manifests": [invalid]}},
        {"hubspoke.k8s.manifestwork_info": {}, "failed_when": True, "ignore_errors": True},
        {"hubspoke.k8s.manifestwork": {"name": "invalid", "manifests": [{**invalid}]}},
        {"hubspoke.k8s.work_apply": {}, "ignore_errors": True, **keywords},
    ]
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "module_defaults": {"group/hubspoke.k8s.k8s": {"cluster": "cluster1", "spoke": spoke}},
        "environment": {f"K8S_AUTH_{name.upper()}": value for name, value in hub.items()},
        "vars": {"ansible_python_interpreter": project / "python"} if way == "module" else {},
        "tasks": tasks,
    }
    run = run_playbook([play], "-vvvv", "--diff", "--vault-password-file=vault-password", cwd=project)
    assert (run.rc, run.recap["localhost"]["ignored"]) == (0, 2)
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


@pytest.mark.skipif(core_version.startswith("2.18."), reason="it reports these itself, before any plugin has a say")
def test_a_role_does_not_quote_the_credential_beside_a_wrong_template(site, tmp_path):
    connection = {"api_key": "canary-token", "host": "{{ missing }}"}
    variables = {
        "hubspoke_register": {"spoke": connection},
        "hubspoke_promote": [{"kind": "cm", "name": "any", "spoke": dict(connection)}],
    }
    play = {"hosts": "spokes", "gather_facts": False, "ignore_errors": True}
    play["roles"] = ["hubspoke.k8s.register", "hubspoke.k8s.promote"]
    inventory = {"spokes": {"hosts": {"cluster1": {"hubspoke_hub": site.hub.options, **variables}}}}
    run = run_playbook([play], "-vvvv", inventory=inventory)
    assert_clean(run.output)
    assert (run.recap["cluster1"]["ignored"], run.output.count("cluster1: `entry` cannot be templated")) == (2, 2)
