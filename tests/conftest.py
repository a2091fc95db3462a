"""Fixtures: real API servers, started only for the tests that ask for them.

HUBSPOKE_TEST_SANDBOX=DIR   reuse or start the fleet there, and leave it running
HUBSPOKE_TEST_SPOKES=N      start fewer than four spokes
HUBSPOKE_TEST_VERSION=1.30  test against another Kubernetes release
"""

import gc
import importlib
import os
import re
import secrets
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.ansible import COLLECTIONS, ROOT
from support.cluster import Cluster, Fleet, Spokes
from support.waiting import eventually

# Many servers share few cores. These trade memory and parallelism, which tests do not need, for processor time.
THRIFTY_SERVERS = {"GOGC": "300", "GOMAXPROCS": "1"}


def pytest_configure():
    link = COLLECTIONS / "ansible_collections" / "hubspoke" / "k8s"
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(os.path.relpath(ROOT, link.parent))
    # Python remembers that a path entry was missing.
    importlib.invalidate_caches()
    # All that the tests start inherits this. With timers up to 10 ms late, a Go server takes a fifth less time.
    with suppress(OSError):
        Path("/proc/self/timerslack_ns").write_text("10000000")


def pytest_collection_modifyitems(items):
    """Mix the playbook tests, which keep several processes busy, with the engine's, which often wait.

    The unit tests come last, because their short files let the workers finish together.
    """
    items.sort(key=lambda item: (item.path.parent.name == "unit", item.path.name))


def pytest_collection_finish():
    """Keep the garbage collector off all that is loaded by now. In a fork, it would copy every page of it."""
    gc.freeze()


def _start(directory, cleanup, **settings):
    # Imported here, because the link above may not exist when this file is loaded.
    from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
    from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.sandbox import Sandbox, Settings

    version = os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION)
    binaries.provide(version, binaries.TOOLS)
    sandbox = Sandbox(directory, THRIFTY_SERVERS)
    if cleanup:
        cleanup.callback(sandbox.remove)
    sandbox.start(Settings(audit=True, pods=False, version=version, **settings))
    return sandbox


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A hub and four spokes, all with controllers. They have no nodes, so pods stay Pending."""
    from support.site import release_spoke

    kept = os.environ.get("HUBSPOKE_TEST_SANDBOX")
    count = int(os.environ.get("HUBSPOKE_TEST_SPOKES", "4"))
    with ExitStack() as cleanup:
        directory = Path(kept) if kept else tmp_path_factory.mktemp("fleet")
        sandbox = _start(directory, None if kept else cleanup, spokes=count)
        hub, *clusters = (Cluster(sandbox, name) for name in sandbox.servers())
        spokes = Spokes(clusters[:count], on_waking=release_spoke)
        cleanup.callback(spokes.thaw)
        spokes.freeze()
        yield Fleet(hub, spokes, sandbox.directory, sandbox.bin)


@pytest.fixture(autouse=True)
def _freeze_spokes_afterwards(request):
    fleet = request.getfixturevalue("fleet") if "fleet" in request.fixturenames else None
    yield
    if fleet:
        fleet.spokes.freeze()


@pytest.fixture(scope="module")
def bare_server(tmp_path_factory):
    """A factory: each call starts an empty server, without controllers unless asked. It ends with the module."""
    with ExitStack() as cleanup:

        def start(*, controllers=False):
            return Cluster(_start(tmp_path_factory.mktemp("bare"), cleanup, spokes=0, controllers=controllers), "hub")

        yield start


@pytest.fixture
def empty_server(tmp_path_factory):
    """An empty server without controllers, for this test alone."""
    with ExitStack() as cleanup:
        yield Cluster(_start(tmp_path_factory.mktemp("empty"), cleanup, spokes=0, controllers=False), "hub")


@pytest.fixture(scope="session")
def shared():
    """Third-party CRDs and workloads, which are kept beside the checkout."""
    directory = ROOT.parent / "shared"
    if not (directory / "crds").is_dir():
        pytest.skip(f"needs the third-party CRDs and workloads in {directory}")
    return directory


@pytest.fixture(autouse=True)
def _own_run_store(tmp_path_factory):
    """Make each test a run of its own, so that it reads no source that another has cached."""
    from support.runs import begin_run

    begin_run(tmp_path_factory.getbasetemp())


@pytest.fixture
def name(request):
    """A DNS label that no other test or run uses."""
    words = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    return f"t-{words[:16].strip('-')}-{secrets.token_hex(3)}"


@pytest.fixture
def site(request, fleet, name):
    """The hub, and only the first spoke registered, as cluster1, with no works and a namespace for this test."""
    from support.site import Site

    if "new_fleet" in request.fixturenames:  # which would otherwise unregister the spoke again
        request.getfixturevalue("new_fleet")
    made = Site(fleet.hub, fleet.spokes[0], name).set_up()
    yield made
    made.spoke.delete(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{name}.example.com")


@pytest.fixture
def new_fleet(fleet):
    """The fleet, with no cluster registered."""
    from support.site import reset

    reset(fleet.hub, fleet.spokes[:1])  # the others are released as they wake
    return fleet


@pytest.fixture(scope="session")
def upstream_server(tmp_path_factory, shared):
    """A server on which someone else has installed Open Cluster Management's own CRDs."""
    with ExitStack() as cleanup:
        server = Cluster(_start(tmp_path_factory.mktemp("upstream"), cleanup, spokes=0, controllers=False), "hub")
        for path in shared.glob("crds/ocm-*.yaml"):
            server.kubectl("create", "-f", path)
        eventually(lambda: server.get("/apis/work.open-cluster-management.io/v1/manifestworks"))
        yield server


@pytest.fixture
def upstream_site(upstream_server, name):
    """That server as both hub and spoke. It has no controllers."""
    from support.site import Site

    return Site(upstream_server, upstream_server, name).set_up()


@pytest.fixture(params=["site", "upstream_site"], ids=["our-crds", "upstream-crds"])
def any_site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def either_site(request):
    """Our CRDs and upstream's in turn, for a test that has many cases."""
    number = next(iter(request.node.callspec.indices.values()))
    return request.getfixturevalue(("site", "upstream_site")[number % 2])


@pytest.fixture
def releases(site, tmp_path, monkeypatch):
    """A series of releases, through proxies that can inject faults."""
    from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
    from support.proxy import FaultProxy
    from support.series import Releases

    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,) * 3)
    with FaultProxy(site.hub, tmp_path) as hub, FaultProxy(site.spoke, tmp_path) as spoke:
        yield Releases(site, hub, spoke)


@pytest.fixture
def controller(site, tmp_path, monkeypatch):
    """It reads sources as an action plugin does."""
    from support.charts import Controller

    return Controller(site, tmp_path, monkeypatch)


@pytest.fixture
def many_clusters(monkeypatch):
    """Call it to begin a task: from then on this process shares what a task for four clusters would."""
    from ansible_collections.hubspoke.k8s.plugins.module_utils._memo import shared

    def begin():
        monkeypatch.setattr(shared, "clusters", 4)
        monkeypatch.setattr(shared, "_made", {})

    return begin


@pytest.fixture
def shop(new_fleet, name, tmp_path):
    """Four clusters that run version 1, which was deployed without stages."""
    from support.shop import Shop

    made = Shop(new_fleet, name, tmp_path)
    assert made.run("1", hubspoke_stages=None, hubspoke_release_info={"version": "v1"}).failed == []
    return made


@pytest.fixture
def argo(site):
    """A stand-in for Argo CD, on the site's spoke."""
    from support.argocd_stand_in import ArgoCD

    with ArgoCD(site.spoke, f"{site.namespace}-argocd") as made:
        yield made


@pytest.fixture
def flux(site):
    """A stand-in for Flux, on the site's spoke."""
    from support.flux_stand_in import Flux

    with Flux(site.spoke, f"{site.namespace}-flux") as made:
        yield made
