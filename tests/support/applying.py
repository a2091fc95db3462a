"""Provide the helpers that the tests of applying share."""

from pathlib import Path

from support.site import ok

_CASES = Path(__file__).parent.parent / "cases"


def case(site, number):
    """Return the manifests of a numbered case, with its objects in the test's own namespace."""
    (path,) = _CASES.glob(f"{number:02}-*")
    return path.read_text().replace(f"case-{number:02}", site.namespace)


def settle(site, manifests, **options):
    result = ok(site.plan_and_deploy({"app": {"manifests": manifests, **options}}))
    site.assert_settled({"app": {"manifests": manifests, **options}})
    return result


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def container(workload):
    return pod_spec(workload)["containers"][0]


def env(*pairs):
    return [dict(zip(("name", "value"), pair.split("=", 1), strict=True)) for pair in pairs]


def with_env(workload, *pairs):
    container(workload)["env"] = env(*pairs)
    return workload
