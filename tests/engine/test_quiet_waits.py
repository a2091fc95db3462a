"""A wait in which nothing moves is watched, and polled where that does not work."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import poll
from ansible_collections.hubspoke.k8s.plugins.module_utils._reconcile import wait as stillness
from support.kubelet import kubelet
from support.proxy import Answer, FaultProxy, Silence
from support.site import failure, ok
from support.waiting import eventually


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    """No round is due by the clock alone."""
    monkeypatch.setattr(poll, "_LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(stillness, "_QUIET_SECONDS", 0.2)
    monkeypatch.setattr(stillness, "_LONGEST_SECONDS", 25)


def watches(proxy):
    return [one for one in proxy.requests if "watch" in one.query]


def is_left_alone(*proxies):
    before = [len(proxy.requests) for proxy in proxies]
    time.sleep(1)
    return before == [len(proxy.requests) for proxy in proxies]


def wait_for(site, pool, **connections):
    return pool.submit(site.deploy, {"app": [site.deployment("web")]}, wait="healthy", wait_timeout=45, **connections)


@pytest.mark.parametrize("ending", ["healthy", "overtaken"])
def test_a_quiet_wait_makes_no_request_and_notices_its_end(site, tmp_path, ending):
    with FaultProxy(site.hub, tmp_path) as hub, FaultProxy(site.spoke, tmp_path) as spoke, ThreadPoolExecutor() as pool:
        running = wait_for(site, pool, hub=hub.options, spoke=spoke.options)
        eventually(lambda: watches(hub) and watches(spoke) and is_left_alone(hub, spoke), timeout=15)
        if ending == "healthy":
            with kubelet(site.namespace, site.spoke):
                ok(running.result(15))
        else:
            ok(site.publish({"app": [site.deployment("web", "web:2")]}))
            assert "another run has changed it" in failure(running.result(15))


def at_watches(fault):
    return lambda request: fault if "watch" in request.query else None


def test_a_watch_that_shows_nothing_only_delays_the_end(site, tmp_path, monkeypatch):
    monkeypatch.setattr(stillness, "_LONGEST_SECONDS", 3)
    with FaultProxy(site.spoke, tmp_path, at_watches(Silence())) as spoke, ThreadPoolExecutor() as pool:
        running = wait_for(site, pool, spoke=spoke.options)
        eventually(lambda: watches(spoke))
        with kubelet(site.namespace, site.spoke):
            ok(running.result(15))


def test_an_account_that_may_not_watch_polls(site, tmp_path):
    with FaultProxy(site.spoke, tmp_path, at_watches(Answer(403))) as spoke, ThreadPoolExecutor() as pool:
        running = wait_for(site, pool, spoke=spoke.options)
        eventually(lambda: watches(spoke))
        assert not is_left_alone(spoke)
        with kubelet(site.namespace, site.spoke):
            ok(running.result(15))
        assert len(watches(spoke)) == 1
