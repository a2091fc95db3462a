import pytest

from support.waiting import eventually


@pytest.fixture
def site(new_fleet, name):
    """The hub, and only the first spoke registered, as cluster1, with no works and a namespace for this test."""
    from support.site import Site

    made = Site(new_fleet.hub, new_fleet.spokes[0], name).set_up()
    yield made
    made.spoke.delete(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{name}.example.com")


@pytest.fixture
def new_fleet(fleet):
    """The fleet, with no cluster registered."""
    from support.site import reset

    reset(fleet.hub, fleet.spokes)
    return fleet


@pytest.fixture(scope="session")
def upstream_server(bare_server, shared):
    """A server on which someone else has installed Open Cluster Management's own CRDs."""
    server = bare_server()
    for path in shared.glob("crds/ocm-*.yaml"):
        server.kubectl("create", "-f", path)
    eventually(lambda: server.get("/apis/work.open-cluster-management.io/v1/manifestworks"))
    return server


@pytest.fixture
def upstream_site(upstream_server, name):
    """That server as both hub and spoke. It has no controllers."""
    from support.site import Site

    return Site(upstream_server, upstream_server, name).set_up()


@pytest.fixture(params=["site", "upstream_site"], ids=["our-crds", "upstream-crds"])
def any_site(request):
    return request.getfixturevalue(request.param)
