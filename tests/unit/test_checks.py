"""Reading checks, judging their answers, and what they make of a release."""

import json
import os
import random
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.check import CheckResult, CheckState
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import ReadinessLevel
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.model import Release, ReleaseHistory, State
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules import history
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._checks import probes, runner
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._checks.model import Check, Finding
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._checks.options import read_checks
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._checks.rules import judge_prometheus
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.paths import UserPaths
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Context
from support.file_server import FileServer, Page
from support.waiting import eventually

SECRET = "only-for-the-server"
ENVIRON = {"PATH": os.defpath}
URL = {"url": "https://prometheus.example.com", "token": SECRET}
QUERY = {**URL, "query": "up", "max": 1}
SERVICE = {"namespace": "shop", "name": "front"}


def read(*entries):
    return read_checks(list(entries), Context("", UserPaths([]), ENVIRON, bytes))


def probe(**kind):
    return read({"name": "a", **kind})[0].probe


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({}, "exactly one of"),
        ({"http": URL, "command": ["true"]}, "exactly one of"),
        ({"http": URL, "name": "a b"}, "give it a `name`"),
        ({"http": URL, "name": "first"}, "an earlier check has this name"),
        ({"http": URL, "stage": "canary"}, "Unsupported option: stage"),
        ({"http": URL, "stages": []}, "`stages` must list"),
        ({"http": URL, "timeout": 0}, "`timeout` is"),
        ({"http": URL, "timeout": "2h"}, "at most 1h"),
        ({"http": SECRET}, "must be a dictionary"),
        ({"http": {**URL, f"token:{SECRET}": None, "body": "x"}}, "Unsupported option"),
        ({"http": {**URL, "contains": True}}, "in quotes"),
        ({"http": {**URL, "status": 2000}}, "an HTTP status"),
        ({"http": {**URL, "service": SERVICE}}, "either `url` or `service`"),
        ({"http": {"service": SERVICE, "token": SECRET}}, "`token` needs `url`"),
        ({"http": {"service": {**SERVICE, "name": "a/../b"}}}, "`name` of `service`"),
        ({"http": {"service": {**SERVICE, "path": "/%2e%2e/%2E%2E/secrets"}}}, "cannot have the segments"),
        ({"http": {"url": f"http://me:{SECRET}@example.com"}}, "would travel unencrypted"),
        ({"http": {"url": f"example.com/?{SECRET}"}}, "not a valid http"),
        ({"prometheus": {**URL, "query": "up"}}, "give `min`, `max` or both"),
        ({"prometheus": {**QUERY, "max": "nan"}}, "`max` must be a number"),
        ({"prometheus": {**QUERY, "min": True}}, "`min` must be a number"),
        ({"prometheus": {**QUERY, "min": 2}}, "could never pass"),
        ({"command": f"smoke {SECRET}"}, "must be a list"),
        ({"command": ["true", 1.10]}, "each as text"),
        ({"command": [f"./smoke {SECRET}"]}, "is not on the controller"),
        ({"helm_test": True}, "the name of a work"),
    ],
)
def test_a_mistake_is_refused_without_quoting_a_credential(entry, words):
    with pytest.raises(InputError, match="hubspoke_checks, entry 2") as raised:
        read({"name": "first", "command": ["true"]}, {"name": "second", **entry})
    assert (words in str(raised.value), SECRET in str(raised.value)) == (True, False), raised.value


def test_a_query_stays_text():
    dice = random.Random(1)
    for _ in range(100):
        query = "q" + "".join(dice.choices('&#?/=+% \n"{}.é', k=12))
        direct = probe(prometheus={"url": "https://example.com/p/?org=1#x", "query": query, "min": 0}).address.url
        proxied = probe(prometheus={"service": {**SERVICE, "path": "p?org=1"}, "query": query, "min": 0}).address.target
        for parts in map(urlsplit, (direct, proxied)):
            assert (parts.path, parse_qs(parts.query)) == ("/p/api/v1/query", {"query": [query], "org": ["1"]})


def vector(*values):
    series = [{"metric": {"label": SECRET}, "value": [1, one]} for one in values]
    return {"status": "success", "data": {"resultType": "vector", "result": series}}


@pytest.mark.parametrize(
    ("answer", "state", "value"),
    [
        (vector("0", "1"), "passed", "0 to 1 (2 series)"),
        ({"status": "success", "data": {"resultType": "scalar", "result": [1, "0.5"]}}, "passed", "0.5"),
        (vector("0", "1.0000001"), "failed", "1.0000001 is above 1 (2 series)"),
        (vector("NaN", "-Inf"), "failed", "-inf is below 0 (2 series)"),
        (vector("0", "NaN"), "unknown", "NaN (2 series)"),
        (vector(), "unknown", "no data"),
        ({"status": "error", "errorType": "bad_data", "error": SECRET}, "unknown", "HTTP 200 (bad_data)"),
        ({"status": "success", "data": {"resultType": "matrix", "result": []}}, "unknown", "nor a scalar"),
        *(
            (odd, "unknown", "numeric result")
            for odd in (vector(SECRET), vector(None), [], SECRET, {"status": "success"})
        ),
    ],
)
def test_only_numbers_within_the_bounds_pass(answer, state, value):
    found = judge_prometheus(probe(prometheus={**QUERY, "min": 0}), 200, json.dumps(answer).encode())
    assert (found.state, found.value.endswith(value), SECRET in found.value) == (state, True, False), found


def test_a_request_has_a_deadline_and_follows_no_redirect(tmp_path):
    with FileServer(tmp_path, token=SECRET) as server:
        server.pages = {
            "/": f"<p>ok {SECRET}".encode(),
            "/moved": Page(status=302, headers={"Location": "/"}),
            "/slow": Page(b"x" * 100, pause=0.1),
            "/cut": Page(b"ok", headers={"Content-Length": 9}),
        }

        def get(path, timeout=10, **options):
            return probes.request(probe(http=server.source(path, **options)), timeout, {}, None)

        assert get("/", contains="ok") == ("passed", "HTTP 200")
        assert get("/", contains="fine") == ("failed", "HTTP 200 without the text of `contains`")
        assert get("/", token="") == ("failed", "HTTP 401, not 200")
        assert get("/moved") == ("failed", "HTTP 302, not 200")
        assert get("/gone", status=404) == ("passed", "HTTP 404")
        assert get("/slow", 0.3) == ("unknown", "no answer within 0.3 s")
        assert (get("/cut").state, get("/", ca_cert="").state) == ("unknown", "unknown")


def test_a_command_gets_its_arguments_as_text_and_ends_with_its_children(tmp_path):
    def run(script, *arguments, timeout=10):
        return probes.run_command(probe(command=["sh", "-c", script, *arguments]), timeout, ENVIRON, "edge")

    assert run("test \"$HUBSPOKE_CLUSTER $0\" = 'edge $(a); b'", "$(a); b") == ("passed", "exit status 0")
    assert run(f"echo {SECRET}; exit 3") == ("failed", "exit status 3")
    assert "did not finish within 0.5 s" in run('sleep 60 & echo $! > "$0"; wait', f"{tmp_path}/pid", timeout=0.5).value
    state = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/stat")
    eventually(lambda: not state.exists() or ") Z " in state.read_text(), 5)


def scripted(letters, timeout=30):
    states = {"p": CheckState.PASSED, "u": CheckState.UNKNOWN}
    findings = (Finding(states[one], "no data") for one in letters)
    return runner.Runner([Check("a", None, timeout, 0)], lambda _: next(findings), print)


def test_three_runs_without_an_answer_are_allowed_and_never_pass(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    soaking = scripted("uuupuuuu")
    assert "".join(soaking.during_soak(is_over=False)[0].state[0] for _ in range(8)) == "uuupuuuf"
    assert scripted("uuup").until_decided()[0].has_passed
    assert scripted("uuuup").until_decided()[0].value == "no data, 4 times in a row"
    assert scripted("up", timeout=1).until_decided()[0].state is CheckState.FAILED


def test_no_health_makes_an_unchecked_release_a_success_or_a_target():
    healthy, first = ReadinessLevel.HEALTHY, Release(1, {}, state=State.SUCCEEDED)
    pending = history.awaiting(Release(2, {}), ["a"])
    failed = history.checked(pending, [CheckResult("a", CheckState.FAILED, "exit status 1")])
    for release in (pending, failed):
        for seen in (history.proved(release, healthy), history.concluded(release, healthy, failures=(), adopted=())):
            assert (seen.state, seen.cause, seen.has_reached(healthy)) == (release.state, release.cause, False)
        assert history.before_rollout(ReleaseHistory((first, release, Release(3, {}))), 2, ["app"]) == first
    assert failed.cause == "check a failed: exit status 1"
    assert history.checked(failed, [CheckResult("a", CheckState.PASSED)]).state is State.SUCCEEDED
    assert history.checked(failed, [CheckResult("b", CheckState.PASSED)], ["a"]).state is State.FAILED
