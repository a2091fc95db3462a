"""Which server and credentials a connection ends up with."""

import json
import ssl

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.connection import hub_connection, spoke_connection
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.endpoint import tls_context
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError

AWX = {"K8S_AUTH_HOST": "https://awx.test", "K8S_AUTH_API_KEY": "awx-token", "K8S_AUTH_VERIFY_SSL": "False"}


def config(*names, user=None):
    return {
        "current-context": names[0],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in names],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.test"}} for name in names],
        "users": [{"name": name, "user": user or {"token": f"{name}-token"}} for name in names],
    }


def summary(connection):
    return connection.server, connection.credentials.current(1).authorization, connection.endpoint.verify


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="config"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    return to_file


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("https://awx.test", "Bearer awx-token", False)),
        ({"kubeconfig": "", "context": None, "timeout": 3}, ("https://awx.test", "Bearer awx-token", False)),
        ({"api_key": "own", "validate_certs": True}, ("https://awx.test", "Bearer own", True)),
        ({"host": "own.test:6443"}, ("https://own.test:6443", "", True)),
        ({"kubeconfig": config("own")}, ("https://own.test", "Bearer own-token", True)),
        ({"context": "b"}, ("https://b.test", "Bearer b-token", True)),
    ],
)
def test_explicit_options_never_mix_with_the_environment(write, options, expected):
    assert summary(hub_connection(options, {**AWX, "KUBECONFIG": write(config("a", "b"))})) == expected


def test_an_awx_job_verifies_the_hubs_certificate_unless_the_options_say_otherwise():
    job = {**AWX, "AWX_HOST": "https://controller.test"}
    cases = [({}, job), ({"validate_certs": False}, job), ({}, AWX)]
    assert [hub_connection(*case).endpoint.verify for case in cases] == [True, False, False]


def test_the_hub_falls_back_to_kubeconfig_and_then_home(write, tmp_path):
    write(config("home"), ".kube/config")
    environ = {"HOME": str(tmp_path)}
    assert hub_connection({}, environ).server == "https://home.test"
    assert hub_connection({}, {**environ, "KUBECONFIG": write(config("a"))}).server == "https://a.test"
    with pytest.raises(InputError, match="no kubeconfig for the hub"):
        hub_connection({}, {**environ, "KUBECONFIG": str(tmp_path / "absent")})


def test_an_explicit_token_replaces_the_users_certificate():
    user = {"client-certificate-data": "YQ==", "client-key-data": "YQ=="}
    credential = hub_connection({"kubeconfig": config("a", user=user), "api_key": "own"}, {}).credentials.current(1)
    assert (credential.authorization, credential.certificate) == ("Bearer own", b"")


def test_stored_credentials_are_not_sent_over_plain_http():
    assert summary(hub_connection({"kubeconfig": config("a"), "host": "http://a.test"}, {}))[1] == ""


def test_a_spoke_takes_its_own_context_or_the_only_explicit_one(write):
    environ = {**AWX, "KUBECONFIG": write(config("a", "b"))}
    assert summary(spoke_connection({}, "b", environ)) == ("https://b.test", "Bearer b-token", True)
    assert spoke_connection({"context": "a"}, "b", environ).server == "https://a.test"
    assert spoke_connection({"kubeconfig": config("only")}, "b", environ).server == "https://only.test"


def test_a_spoke_never_guesses(write):
    with pytest.raises(InputError, match=r"one of: a, b\."):
        spoke_connection({"kubeconfig": config("a", "b")}, "c", {})
    with pytest.raises(InputError, match=r"one of: a\."):
        spoke_connection({}, "c", {"KUBECONFIG": write(config("a"))})
    with pytest.raises(InputError, match="and 480 more"):
        spoke_connection({"kubeconfig": config(*(f"c{n}" for n in range(500)))}, "c", {})


def test_several_files_may_be_a_list_or_a_joined_string(write):
    paths = [write("", "empty"), write(config("a"), "a") + "-absent", write(config("b"), "b"), write(config("c"), "c")]
    for kubeconfig in (paths, ":".join(paths)):
        assert hub_connection({"kubeconfig": kubeconfig}, {}).server == "https://b.test"


@pytest.mark.parametrize(
    "content",
    [
        "users:\n- user: {token: canary: [}",
        "token: !canary x",
        "token: !!int canary",
        "token: !!bool canary",
        "token: *canary",
        "token: canary\x00",
        "canary",
        "users: canary",
        "users: [canary]",
        "[" * 100_000,
        "a: " + "[" * 100_000,
        config("a", user={"token": ["canary"]}),
        config("a", user={"token": "canary\ncanary"}),
        config("a", user={"client-certificate-data": "canary!"}),
        config("a", user={"client-certificate-data": "YQ==", "client-key": "-----BEGIN\ncanary"}),
        config("a", user={"auth-provider": {"name": "gcp", "config": {"access-token": "canary"}}}),
    ],
    ids=lambda content: ascii(content)[-40:],
)
def test_a_broken_kubeconfig_is_named_and_never_quoted(write, content):
    path = write(content)
    with pytest.raises(InputError, match=path) as caught:
        hub_connection({"kubeconfig": path}, {})
    assert "canary" not in str(caught.value).replace(path, "")


@pytest.mark.parametrize(
    "options",
    [
        {"kubeconfig": "users:\n- token: canary"},
        {"kubeconfig": "/absent/config"},
        {"host": "ftp://u:canary@a.test"},
        {"host": "a.test:port"},
        {"host": "a.test", "proxy": "ftp://u:canary@b.test"},
        {"host": "a.test", "timeout": 0},
        {"host": "a.test", "impersonate_groups": ["a"]},
    ],
)
def test_a_wrong_option_is_an_input_error(options):
    with pytest.raises(InputError) as caught:
        hub_connection(options, {})
    assert "canary" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("a.corp.test", "", False),
        ("127.0.0.1:6443", "", True),
        ("[::1]:6443", "", True),
        ("a.corp.test", "*", True),
        ("a.corp.test", "x, corp.test", True),
        ("a.corp.test", "*.corp.test", True),
        ("corp.test", ".corp.test", False),
        ("acorp.test", "corp.test", False),
        ("a.test:6443", "a.test:6443", True),
        ("a.test:6443", "a.test:443", False),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("192.0.2.7", "2.7", False),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(host, no_proxy, direct):
    connection = hub_connection({"host": host}, {"https_proxy": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert connection.endpoint.proxy == ("" if direct else "http://proxy.test:3128")


def test_credentials_are_listed_for_masking_and_kept_out_of_repr():
    connection = hub_connection({"kubeconfig": config("a"), "proxy": "http://u:canary@proxy.test"}, AWX)
    assert connection.secrets() == {"a-token", "canary"}
    assert not any(secret in repr(connection) for secret in ("a-token", "canary", "awx-token"))


def test_a_tilde_is_the_home_of_the_machine_that_connects(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(config("one"))
    write("its authority", "ca.crt")
    endpoint = spoke_connection({"kubeconfig": "~/config", "ca_cert": "~/ca.crt"}, "one", {}).endpoint
    assert (endpoint.url, endpoint.authority) == ("https://one.test", b"its authority")


def test_a_shared_tls_context_is_not_changed_by_each_new_connection():
    context = tls_context(hub_connection({"host": "https://one.test"}, {}).endpoint, system=False)
    context.set_alpn_protocols(["changed"])
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="one.test").do_handshake()
    assert b"\x08http/1.1" in hello.read()
