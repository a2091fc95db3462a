"""After any fault one more run converges, and no object is leaked, lost or recreated."""

import itertools
import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._hub import lease
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import client
from support.proxy import Answer, AtWrite, DropReply, FaultProxy, Reset
from support.series import PATIENCE
from support.site import LEASE, RECORDS, failure, ok, run_of
from support.waiting import eventually


def is_object_write(request):
    return request.is_write and "/configmaps" in request.path


@pytest.mark.parametrize("last", [Reset(), DropReply()], ids=["write-lost", "write-done"])
def test_a_controller_may_die_at_any_write(releases, last):
    site, chance = releases.site, random.Random(type(last).__name__)
    # Losing a write leaves what losing the reply to the one before does. So the odd writes reach every state.
    for number in itertools.count(1, 1 if "HUBSPOKE_TEST_SEEDS" in os.environ else 2):
        death = AtWrite(number, last, then=Reset())
        releases.deploy_next(death)
        site.hub.delete(LEASE)
        if chance.random() < 0.5:
            ok(site.apply())
        releases.assert_converges()
        if not death.struck:
            break
    assert number > 20


def test_a_run_succeeds_though_the_first_reply_to_each_write_is_lost(releases):
    lost = set()

    def lose_first_reply(request):
        # A write that the run makes again over a newer version is the same write.
        content = json.loads(request.body) if request.is_write else {}
        for volatile in ("resourceVersion", "managedFields", "generation"):
            content.get("metadata", {}).pop(volatile, None)
        write = (request.method, request.path, "" if "/leases" in request.path else json.dumps(content))
        if not request.is_write or write in lost or (request.method == "PUT" and write[:2] in lost):
            return None
        lost.update((write, write[:2]))
        return DropReply()

    ok(releases.deploy_next(lose_first_reply))
    releases.assert_delivered()


@pytest.mark.parametrize(
    "fault",
    [Answer(429, headers={"Retry-After": "0"}), Answer(500), Answer(503), Answer(502, "Bad Gateway"), Reset()],
    ids=["429", "500", "503", "502", "reset"],
)
def test_a_run_succeeds_though_every_request_fails_once(releases, fault):
    attempts = {}

    def fail_every_other(request):
        count = attempts.setdefault((request.method, request.path, request.body), itertools.count())
        return None if next(count) % 2 else fault

    ok(releases.deploy_next(fail_every_other))
    releases.assert_delivered()


@pytest.mark.parametrize("code", [409, 500])
def test_writes_that_are_refused_for_good_are_made_by_the_next_run(releases, code):
    refusal = {"kind": "Status", "code": code, "reason": "Conflict" if code == 409 else "", "message": "refused"}
    for number in random.Random(code).sample(range(2, 36), 3):
        releases.deploy_next(AtWrite(number, Answer(code, refusal)))
        releases.site.hub.delete(LEASE)
        releases.assert_converges()


def test_listings_may_come_a_page_at_a_time(releases, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 1)
    ok(releases.deploy_next(None))
    releases.assert_delivered()
    assert all(any("continue" in one.query for one in proxy.requests) for proxy in (releases.hub, releases.spoke))


def test_a_token_that_expires_mid_run_is_read_again(releases, tmp_path):
    token, kubeconfig, proxy = tmp_path / "token", tmp_path / "kubeconfig", releases.spoke
    token.write_text("first")
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": proxy.url, "certificate-authority": proxy.ca_file}}],
        "users": [{"name": "it", "user": {"tokenFile": str(token)}}],
    }
    kubeconfig.write_text(json.dumps(config))
    lock, expired = threading.Lock(), threading.Event()

    def expire_at_first_object(request):
        with lock:
            if is_object_write(request) and not expired.is_set():
                token.write_text(proxy.cluster.token)
                expired.set()
        if request.headers["Authorization"] == "Bearer first" and not expired.is_set():
            request.headers.replace_header("Authorization", f"Bearer {proxy.cluster.token}")

    ok(releases.deploy_next(expire_at_first_object, spoke={"kubeconfig": str(kubeconfig)}))
    assert expired.is_set()
    releases.assert_delivered()


@pytest.mark.parametrize("which", ["hub", "spoke"])
def test_a_server_may_restart_mid_run(releases, which):
    server, lock, stopped = getattr(releases.site, which), threading.Lock(), threading.Event()

    def stop_at_first_object(request):
        with lock:
            if is_object_write(request) and not stopped.is_set():
                stopped.set()
                server.stop()

    try:
        result = releases.deploy_next(stop_at_first_object)
    finally:
        with lock:
            server.start()
    failure(result)
    releases.site.hub.delete(LEASE)
    releases.assert_converges()


def test_a_second_run_writes_nothing_until_the_first_has_finished(releases, tmp_path):
    site, writers = releases.site, []
    first_is_writing, second_is_waiting = threading.Event(), threading.Event()

    def first(request):
        if is_object_write(request):
            first_is_writing.set()
            second_is_waiting.wait(PATIENCE)
        if request.is_write and "/leases" not in request.path:
            writers.append("first")

    def second(request):
        if sum(one.path == LEASE for one in hub.requests) > 2:
            second_is_waiting.set()
        if request.is_write and "/leases" not in request.path:
            writers.append("second")

    with (
        FaultProxy(site.hub, tmp_path, second) as hub,
        FaultProxy(site.spoke, tmp_path, second) as spoke,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(releases.deploy_next, first)
        assert first_is_writing.wait(PATIENCE)
        releases.number += 1
        ok(releases.deploy_through(hub, spoke))
        ok(running.result())
    assert second_is_waiting.is_set()
    assert [run for run, _ in itertools.groupby(writers)] == ["first", "second"]
    releases.assert_delivered()


def test_a_run_whose_content_was_replaced_before_its_sync_fails(releases):
    site = releases.site
    ok(site.publish({**releases.works, "right": [site.config_map("steady", release="ours")]}, **run_of("ours")))
    ok(site.publish(releases.works))
    assert "another run has changed it" in failure(site.apply(wait="available", **run_of("ours")))
    releases.assert_converges()


def test_the_lease_of_a_dead_run_is_waited_out(releases):
    site = releases.site
    failure(releases.deploy_next(AtWrite(3, Reset(), then=Reset())))
    site.hub.patch(LEASE, {"spec": {"leaseDurationSeconds": 1}})
    releases.assert_converges()


def test_a_held_lease_is_not_taken_whatever_its_holders_clock_says(site):
    def renewal(tick):
        moment = datetime.now(UTC) - timedelta(seconds=900 - tick)
        return {"holderIdentity": "slow-clock", "leaseDurationSeconds": 2, "renewTime": f"{moment:%FT%T.%fZ}"}

    site.hub.create(LEASE.rpartition("/")[0], {"metadata": {"name": "hubspoke"}, "spec": renewal(0)})
    with ThreadPoolExecutor() as pool:
        run = pool.submit(site.deploy, {"app": [site.config_map("a")]})
        for tick in range(1, 11):  # for longer than its duration
            assert not wait([run], timeout=0.3).done
            assert site.hub.get(LEASE)["spec"]["holderIdentity"] == "slow-clock"
            site.hub.patch(LEASE, {"spec": renewal(tick)})
        assert site.work("app") is None
        ok(run.result())


def test_a_run_that_loses_its_lease_stops_writing(releases, monkeypatch):
    site, leases, late = releases.site, [], []
    hold = lease.Lease.hold
    monkeypatch.setattr(lease.Lease, "hold", lambda self: leases.append(self) or hold(self))

    def take_over_at_first_record(request):
        if not request.is_write or "/leases" in request.path:
            return
        if not leases[-1]._renewer.is_alive():
            late.append(request.path)
        elif RECORDS in request.path:
            site.hub.patch(LEASE, {"spec": {"holderIdentity": "another-run"}})
            leases[-1]._renewer.join(PATIENCE)  # it ends once it has noticed

    assert "stopped writing" in failure(releases.deploy_next(take_over_at_first_record))
    assert late == []
    assert site.hub.get(LEASE)["spec"]["holderIdentity"] == "another-run"
    site.hub.delete(LEASE)
    releases.assert_converges()


@pytest.mark.parametrize("meanwhile", ["nothing", "taken", "taken and released", "refused"])
def test_a_renewal_that_is_late_stops_a_run_only_if_the_lease_may_be_gone(releases, monkeypatch, meanwhile):
    site, after = releases.site, []
    monkeypatch.setattr(lease, "DURATION", 2)
    monkeypatch.setattr(lease.Lease, "_keep_renewing", lambda _: None)

    def outlast_the_lease_at_first_record(request):
        if request.path == LEASE:
            return Answer(403) if after and meanwhile == "refused" and request.method == "PUT" else None
        if request.is_write and (after or RECORDS in request.path):
            after.append(request.path)
            if len(after) == 1:
                time.sleep(2)
                if meanwhile == "taken":
                    site.hub.patch(LEASE, {"spec": {"holderIdentity": "another-run"}})
                elif meanwhile == "taken and released":
                    site.hub.delete(LEASE)
        return None

    result = releases.deploy_next(outlast_the_lease_at_first_record)
    if meanwhile == "nothing":
        ok(result)
        releases.assert_delivered()
    else:
        assert "stopped writing" in failure(result)
        assert after[1:] == []


def test_a_lost_reply_to_a_renewal_does_not_leave_the_lease_behind(releases):
    renewals = []

    def lose_first_renewal(request):
        if is_object_write(request):
            eventually(lambda: len(renewals) > 1, PATIENCE)
        elif request.method == "PUT" and request.path == LEASE:
            renewals.append(request)
            return DropReply() if len(renewals) == 1 else None
        return None

    ok(releases.deploy_next(lose_first_renewal))
    releases.assert_delivered()
