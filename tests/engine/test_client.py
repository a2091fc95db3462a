"""Requests, retries, deadlines, redaction and discovery against a real server."""

import base64
import socket
import time

import pytest
import urllib3

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import client as client_module
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import transport
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import transport as deadline
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.client import Client
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.connection import hub_connection
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.discovery import Discovery
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import (
    ApiError,
    HubspokeError,
    InputError,
    UnreachableError,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.parallel import parallel_map
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.resources import CONFIG_MAPS, CRDS, NAMESPACES, SECRETS
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.transport import SharedTransport
from support.proxy import Answer, Delay, DropReply, FaultProxy, Reset, Silence, Trickle, script
from support.waiting import eventually

DEFAULT = NAMESPACES.path(name="default")
CANARIES = ("canary-stored", "canary-new", "73914682")


def connect(options, **more):
    return Client(hub_connection({**options, **more}, {}), "cluster one")


def manifest(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def refusal(call, *args, **kwargs):
    with pytest.raises(ApiError) as caught:
        call(*args, **kwargs)
    return caught.value


def assert_no_canary(error):
    for canary in CANARIES:
        assert canary not in f"{error} {error.causes}"
        assert base64.b64encode(canary.encode()).decode().rstrip("=") not in f"{error} {error.causes}"


@pytest.fixture
def client(fleet):
    return connect(fleet.hub.options)


@pytest.fixture
def proxy(fleet, tmp_path):
    with FaultProxy(fleet.hub, tmp_path) as running:
        yield running


@pytest.fixture
def space(fleet, name):
    fleet.hub.create(NAMESPACES.path(), manifest("Namespace", name))
    yield name
    fleet.hub.delete(NAMESPACES.path(name=name))


@pytest.fixture
def widgets(fleet, name):
    """The group of a CRD with two versions and a free-form spec."""
    group = f"{name}.example.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": v, "served": True, "storage": v == "v1", "schema": schema} for v in ("v1beta1", "v1")]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}}
    fleet.hub.create(CRDS.path(), {"metadata": {"name": f"widgets.{group}"}, "spec": {**spec, "versions": versions}})
    eventually(lambda: fleet.hub.get(f"/apis/{group}/v1/widgets"))
    yield group
    fleet.hub.delete(CRDS.path(name=f"widgets.{group}"))


def test_each_write_returns_the_object(client, space):
    path = CONFIG_MAPS.path(space, "a")
    created = client.create(CONFIG_MAPS.path(space), manifest("ConfigMap", "a", data={"k": "1"}))
    assert client.replace(path, {**created, "data": {"k": "2"}})["data"] == {"k": "2"}
    assert client.merge_patch(path, {"data": {"k": "3"}})["data"] == {"k": "3"}
    slim = client.apply(path, manifest("ConfigMap", "a", data={"k": "5"}), metadata_only=True)
    assert slim["kind"] == client.get(path, metadata_only=True)["kind"] == "PartialObjectMetadata"
    assert (
        refusal(client.apply, path, manifest("ConfigMap", "a", data={"k": "6"}), manager="b", force=False).code == 409
    )
    assert "dta" in str(refusal(client.create, CONFIG_MAPS.path(space), manifest("ConfigMap", "b", dta={})))


def test_dry_runs_change_nothing_and_are_not_announced(client, space):
    path, announced = CONFIG_MAPS.path(space, "a"), []
    client.before_write = lambda: announced.append(True)
    created = client.create(CONFIG_MAPS.path(space), manifest("ConfigMap", "a"))
    client.create(CONFIG_MAPS.path(space), manifest("ConfigMap", "b"), dry_run=True)
    client.apply(path, manifest("ConfigMap", "a", data={"k": "v"}), dry_run=True)
    client.merge_patch(path, {"data": {"k": "v"}}, dry_run=True)
    assert client.delete(path, dry_run=True) is None
    assert (client.get(path), client.get(CONFIG_MAPS.path(space, "b")), announced) == (created, None, [True])


def test_apply_keeps_every_character_and_number(client, space, widgets):
    text = "".join(map(chr, [*range(0x100), 0x2028, 0x2029, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF, 0x1F600])) + "  \\u0041 "
    spec = {"text": text, "😀\x85": "1e3", "<<": "=", "numbers": [1e21, 1.5e300, 1e-7, 2**63 - 1, -0.5]}
    body = {**manifest("Widget", "a", spec=spec), "apiVersion": f"{widgets}/v1"}
    assert client.apply(f"/apis/{widgets}/v1/namespaces/{space}/widgets/a", body)["spec"] == spec


@pytest.mark.parametrize("value", [float("nan"), "\ud800", b"bytes"], ids=ascii)
def test_a_value_that_json_lacks_is_refused(client, value):
    with pytest.raises(InputError, match="JSON lacks"):
        client.apply(CONFIG_MAPS.path("default", "a"), {"data": value})


def test_delete_honours_the_uid_and_reports_what_is_terminating(client, space):
    path = CONFIG_MAPS.path(space, "a")
    client.create(CONFIG_MAPS.path(space), {"metadata": {"name": "a", "finalizers": ["example.com/hold"]}})
    assert refusal(client.delete, path, uid="another").code == 409
    assert client.delete(path)["metadata"]["deletionTimestamp"]
    client.merge_patch(path, {"metadata": {"finalizers": None}})
    assert client.delete(path) is None
    assert client.delete(NAMESPACES.path(name=space))["status"]["phase"] == "Terminating"


def test_a_kind_that_answers_with_its_last_state_is_gone(client, space):
    pods = f"/api/v1/namespaces/{space}/pods"
    eventually(lambda: client.get(f"/api/v1/namespaces/{space}/serviceaccounts/default"))
    client.create(pods, manifest("Pod", "a", spec={"containers": [{"name": "a", "image": "a"}]}))
    assert client.delete(f"{pods}/a") is None
    assert client.get(f"{pods}/a") is None


def test_kubernetes_own_404_means_absent(client):
    assert client.get(CONFIG_MAPS.path("default", "absent")) is None
    assert client.get("/apis/absent.example.com/v1/things/a") is None
    assert refusal(client.list, "/apis/absent.example.com/v1/things").code == 404


@pytest.mark.parametrize(
    "answer",
    [
        Answer(404, "<html>Not Found</html>"),
        Answer(404, "404 page not found\n", {"Content-Type": "text/plain"}),
        Answer(404, {"error": "no route"}),
        Answer(200, "<html>Log in</html>"),
        Answer(302, "", {"Location": DEFAULT}),
    ],
)
def test_somebody_elses_reply_never_means_absent(proxy, answer):
    proxy.hook = lambda request: answer
    client = connect(proxy.options)
    for call in (client.get, client.list, client.delete):
        error = refusal(call, CONFIG_MAPS.path("default", "a"))
        assert error.code != 404
        assert "not from the Kubernetes API" in str(error)
    assert len(proxy.requests) == 3


def test_a_listing_is_paged_and_restarts_when_its_token_expires(client, proxy, space, monkeypatch):
    for name in "abcde":
        client.create(CONFIG_MAPS.path(space), {"metadata": {"name": name, "labels": {"x": "y"}}})
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    proxy.hook = script(Answer(410), when=lambda request: "continue" in request.query)
    items = connect(proxy.options).list(CONFIG_MAPS.path(space), label_selector="x in (y)")
    assert [(i["apiVersion"], i["kind"], i["metadata"]["name"]) for i in items] == [
        ("v1", "ConfigMap", name) for name in "abcde"
    ]
    assert len({request.client_port for request in proxy.requests}) == 1
    (slim,) = client.list(CONFIG_MAPS.path(space), metadata_only=True, field_selector="metadata.name=c")
    assert slim["kind"] == "PartialObjectMetadata"


@pytest.mark.parametrize("fault", [*map(Answer, (429, 500, 502, 503, 504)), Reset(), DropReply()])
def test_a_passing_fault_is_retried_and_each_attempt_announced(proxy, space, fault):
    proxy.hook = script(fault, fault)
    client, announced = connect(proxy.options), []
    client.before_write = lambda: announced.append(True)
    assert client.apply(CONFIG_MAPS.path(space, "a"), manifest("ConfigMap", "a"))["metadata"]["uid"]
    assert len(proxy.requests) == len(announced) == 3


def test_retry_after_is_obeyed_only_within_the_deadline(proxy):
    proxy.hook = script(Answer(429, headers={"Retry-After": "1"}), None, Answer(429, headers={"Retry-After": "60"}))
    client, start = connect(proxy.options), time.monotonic()
    assert client.get(DEFAULT)
    assert refusal(client.get, DEFAULT).code == 429
    assert 1 <= time.monotonic() - start < 10


def test_a_malformed_apply_is_not_retried(proxy, space):
    body = manifest("ConfigMap", "a", data={"k": 1})
    assert refusal(connect(proxy.options).apply, CONFIG_MAPS.path(space, "a"), body).code == 500
    assert len(proxy.requests) == 1


def test_a_write_that_would_act_twice_is_not_repeated(client, proxy, space):
    proxy.hook = script(DropReply())
    with pytest.raises(HubspokeError, match="was lost"):
        connect(proxy.options).create(
            CONFIG_MAPS.path(space), {"metadata": {"generateName": "a", "labels": {"a": "b"}}}
        )
    assert len(client.list(CONFIG_MAPS.path(space), label_selector="a")) == 1


@pytest.mark.parametrize("fault", [Silence(), Trickle(), Reset(), Answer(502, "<html>Bad Gateway</html>")])
def test_a_dead_server_costs_one_timeout_in_all(proxy, fault):
    proxy.hook = lambda request: fault
    client, start = connect(proxy.options, timeout=0.5), time.monotonic()
    for _ in range(20):
        with pytest.raises(UnreachableError, match=f"cluster one at {proxy.url}"):
            client.get(DEFAULT)
    assert time.monotonic() - start < 3


@pytest.mark.parametrize(("listens", "cause"), [(True, "no answer within 1 s"), (False, "refused")])
def test_a_port_that_never_shakes_hands_is_unreachable(listens, cause):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        with pytest.raises(UnreachableError, match=cause):
            connect({"host": f"127.0.0.1:{port.getsockname()[1]}", "timeout": 1}).get(DEFAULT)


def test_threads_share_a_client(proxy):
    proxy.hook = lambda request: Delay(0.05)
    client = connect(proxy.options)
    names = ["default", "kube-system"] * 12
    assert parallel_map(lambda name: client.get(NAMESPACES.path(name=name))["metadata"]["name"], names) == names
    assert 1 < len({request.client_port for request in proxy.requests}) <= 6


def test_the_fault_proxy_streams_a_watch(fleet, proxy, space):
    with urllib3.PoolManager(ca_certs=proxy.ca_file, timeout=10) as http:
        url = f"{proxy.url}{CONFIG_MAPS.path(space)}?watch=1&resourceVersion=0&fieldSelector=metadata.name=a"
        watch = http.request("GET", url, headers={"Authorization": f"Bearer {fleet.hub.token}"}, preload_content=False)
        fleet.hub.create(CONFIG_MAPS.path(space), manifest("ConfigMap", "a"))
        assert b"ADDED" in next(watch.stream())
        watch.close()


@pytest.mark.parametrize(
    ("verb", "fields", "kept"),
    [
        ("apply", {"stringData": {"password": "canary-new", "pin": 73914682}}, "stringData.pin: expected string"),
        ("apply", {"stringData": {"a": 73914682, "b": ["canary-new"]}}, "stringData.b: expected string"),
        ("apply", {"stringDta": {"pin": "canary-new"}}, "stringDta: field not declared"),
        ("apply", {"data": {"pin": "canary-new"}}, "illegal base64"),
        ("apply", {"type": "canary-new"}, "type: field is immutable"),
        ("apply", {"stringData": {"password": "canary-new"}}, "data: field is immutable"),
        ("merge_patch", {"stringData": {"password": "canary-new", "pin": 73914682}}, "cannot unmarshal number"),
        ("replace", {"stringDta": {"pin": "canary-new"}}, 'unknown field "stringDta"'),
    ],
)
def test_an_error_about_a_secret_names_the_field_and_no_value(client, space, verb, fields, kept):
    client.create(
        SECRETS.path(space), manifest("Secret", "a", immutable=True, stringData={"password": "canary-stored"})
    )
    error = refusal(getattr(client, verb), SECRETS.path(space, "a"), manifest("Secret", "a", **fields))
    assert kept in str(error)
    assert ("immutable" in kept) == any("immutable" in cause.message for cause in error.causes)
    assert_no_canary(error)


def test_errors_that_hold_only_names_survive_for_secrets(client, space):
    body, path = manifest("Secret", "a", data={"k": "YQ=="}), SECRETS.path(space, "a")
    assert str(refusal(client.create, SECRETS.path("absent"), body)) == 'namespaces "absent" not found'
    denied = refusal(client.request, "GET", path, impersonate=("nobody", []))
    assert 'User "nobody" cannot get resource "secrets"' in str(denied)
    client.apply(path, body, manager="first")
    conflict = refusal(client.apply, path, {**body, "data": {"k": "Yg=="}}, force=False)
    assert '.data.k: conflict with "first"' in str(conflict)
    client.delete(NAMESPACES.path(name=space))
    ending = eventually(lambda: refusal(client.create, SECRETS.path(space), manifest("Secret", "b"), dry_run=True))
    assert "being terminated" in str(ending)


def test_a_policy_that_quotes_an_embedded_secret_is_only_named(fleet, client, space, widgets):
    base = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {"apiGroups": [widgets], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["widgets"]}
    check = {"expression": "false", "messageExpression": "'weak: ' + object.spec.items[0].stringData.k"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": space, "validationActions": ["Deny"]}
    fleet.hub.create(f"{base}ies", {"metadata": {"name": space}, "spec": policy})
    fleet.hub.create(f"{base}ybindings", {"metadata": {"name": space}, "spec": binding})
    spec = {"items": [manifest("Secret", "a", stringData={"k": "canary-new"})]}
    body = {**manifest("Widget", "a", spec=spec), "apiVersion": f"{widgets}/v1"}
    path = f"/apis/{widgets}/v1/namespaces/{space}/widgets"
    try:
        eventually(lambda: "canary-new" in fleet.hub.request("POST", f"{path}?dryRun=All", body)[1].get("message", ""))
        error = refusal(client.create, path, body)
    finally:
        fleet.hub.delete(f"{base}ybindings/{space}")
        fleet.hub.delete(f"{base}ies/{space}")
    assert f"ValidatingAdmissionPolicy '{space}'" in str(error)
    assert_no_canary(error)


def test_an_immutable_template_is_reported_without_its_dump(client, space):
    def job(image):
        pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": image, "args": ['}: "']}]}
        return {**manifest("Job", "a", spec={"suspend": True, "template": {"spec": pod}}), "apiVersion": "batch/v1"}

    path = f"/apis/batch/v1/namespaces/{space}/jobs/a"
    client.apply(path, job("a:1"))
    assert str(refusal(client.apply, path, job("a:2"))) == 'Job.batch "a" is invalid: spec.template: field is immutable'


def plain_accept(request):
    request.headers.replace_header("Accept", "application/json")


def test_discovery_takes_two_requests_and_agrees_with_the_old_format(proxy, widgets):
    discovery = Discovery(connect(proxy.options))
    assert not proxy.requests
    (deployments,) = set(parallel_map(lambda _: discovery.by_kind("apps/v1", "Deployment"), range(6)))
    assert len(proxy.requests) == 2
    assert (deployments.has_status, deployments.aliases) == (True, ("deployment", "deploy"))
    assert "patch" in deployments.verbs
    assert discovery.by_plural(widgets, "widgets").version == "v1"
    assert discovery.by_kind(f"{widgets}/v1beta1", "Widget").version == "v1beta1"
    assert discovery.by_kind("apps/v1", "Absent") is None

    def described():
        built_in = (each for each in discovery.resources() if each.group in ("", "apps", "autoscaling", widgets))
        return {each: (each.has_status, each.aliases, set(each.verbs)) for each in built_in}

    aggregated = described()
    proxy.hook = plain_accept
    discovery.refresh()
    assert described() == aggregated
    assert len(proxy.requests) > 10


def test_a_broken_aggregated_api_is_stale_and_fails_fast(empty_server, tmp_path):
    group = "broken.example.com"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "absent"}
    empty_server.create(
        "/apis/apiregistration.k8s.io/v1/apiservices", {"metadata": {"name": f"v1.{group}"}, "spec": spec}
    )
    eventually(lambda: empty_server.request("GET", f"/apis/{group}/v1")[1] == "service unavailable\n")
    with FaultProxy(empty_server, tmp_path) as proxy:
        client = connect(proxy.options)
        assert refusal(client.get, f"/apis/{group}/v1/things/a").code == 503
        assert len(proxy.requests) == 2
        for proxy.hook in (None, plain_accept):
            assert eventually(lambda: Discovery(client).is_stale(group))
            assert not Discovery(client).is_stale("apps")


def test_a_name_lookup_that_hangs_costs_one_timeout(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: time.sleep(8) or [])
    started = time.monotonic()
    with pytest.raises(UnreachableError, match=r"no answer within 0\.5 s"):
        connect({"host": "https://localhost:1", "api_key": "any", "timeout": 0.5}).get(DEFAULT)
    assert time.monotonic() - started < 4


def test_a_server_that_stops_reading_a_large_body_costs_one_timeout():
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        client = connect({"host": f"http://127.0.0.1:{deaf.getsockname()[1]}", "timeout": 1})
        started = time.monotonic()
        with pytest.raises(UnreachableError, match="no answer within 1 s"):
            client.replace(DEFAULT, {"data": "x" * 20_000_000})
        assert time.monotonic() - started < 4


@pytest.mark.parametrize(("delay", "connections"), [(0.02, 4), (1, 12)], ids=["near", "slow"])
def test_clusters_that_begin_at_once_open_more_connections_only_to_a_slow_hub(proxy, delay, connections):
    connection = hub_connection(proxy.options, {})
    client = Client(connection, "the hub", SharedTransport(connection.endpoint))
    proxy.hook = lambda _: Delay(delay)
    for _ in range(2):
        started = time.monotonic()
        assert all(parallel_map(client.get, [DEFAULT] * 12, workers=12))
    assert time.monotonic() - started < delay + 0.45, "they wait for each other only once"
    assert len({one.client_port for one in proxy.requests}) == connections


@pytest.mark.parametrize(("limit", "silent_requests"), [("IDLE_SECONDS", 0), ("BUSY_SECONDS", 1)])
@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_a_connection_that_was_dropped_while_idle_is_replaced(proxy, monkeypatch, limit, silent_requests, method):
    """After a long pause it is not tried at all, and after a short one its silence is not the server's."""
    for module in (deadline, transport):
        monkeypatch.setattr(module, limit, 0)
    client = connect(proxy.options, timeout=1)
    client.get(DEFAULT)
    dropped = proxy.requests.pop().client_port
    proxy.hook = lambda request: Silence() if request.client_port == dropped else None
    answer = client.get(DEFAULT) if method == "GET" else client.merge_patch(DEFAULT, {})
    assert answer["metadata"]["name"] == "default"
    assert [one.client_port for one in proxy.requests].count(dropped) == silent_requests
