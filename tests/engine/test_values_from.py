"""`values_from` and `substitute_from`, read on a real spoke."""

import base64
import json

from support import klusterlet
from support.proxy import Answer, FaultProxy
from support.site import facts_of, failure, ok, path_of
from support.sources import SECRET


def named(kind, name, **more):
    return {"kind": kind, "name": name, **more}


def charted(controller, site, *references, **work):
    templates = site.config_map("app", size="{{ .Values.size }}"), site.secret("login", token="{{ .Values.token }}")
    return {"helm": {"chart": controller.chart(*templates), "values_from": list(references)}, **work}


def substituted(site, *references, **work):
    return {"manifests": [site.config_map("app", size="is ${size:=none}")], "substitute_from": list(references), **work}


def size(site):
    return site.live(site.config_map("app"))["data"]["size"]


def test_a_chart_is_rendered_again_for_its_values_and_edits_alone(controller, site):
    values, vault = site.config_map("values", **{"values.yaml": "size: 1"}), site.secret("vault", token=SECRET)
    site.make(values)
    site.make(vault)
    token = named("Secret", "vault", key="token", target_path="token")
    work = charted(controller, site, named("ConfigMap", "values"), token, named("Secret", "none", optional=True))
    assert SECRET not in json.dumps([ok(controller.deploy(work, diff=True)), site.work("app")])
    assert base64.b64decode(site.live(site.secret("login"))["data"]["token"]).decode() == SECRET
    assert "input" not in site.work("app")["metadata"]["annotations"]["hubspoke.k8s/charts"]

    site.spoke.patch(path_of(values), {"data": {"values.yaml": "size: 1  # the same", "other": "a"}})
    site.spoke.patch(path_of(vault), {"metadata": {"labels": {"a": "b"}}})
    assert (ok(controller.deploy(work))["changed"], controller.renders) == (False, 0)

    site.spoke.patch(path_of(values), {"data": {"values.yaml": "size: x${size}"}})
    for number in (2, 3):
        ok(controller.deploy(work | {"substitute": {"size": number}}))
        assert size(site) == f"x{number}"


def test_what_the_run_delivers_counts_before_it_exists_and_over_what_is_live(controller, site):
    for number in (1, 2):
        source = site.config_map("vars", size="x${number}")
        provider = {"name": "vars", "manifests": [source], "substitute": {"number": number}}
        work = charted(controller, site, named("ConfigMap", "vars", key="size", target_path="size"))
        ok(controller.deploy(work, provider))
        assert size(site) == f"x{number}"
    assert not ok(controller.deploy(work, provider))["changed"]

    chart = controller.chart(site.config_map("made", size="3"), name="maker")
    provider = {"name": "vars", "helm": {"chart": chart, "name": "maker"}}
    work = substituted(site, named("ConfigMap", "made"), depends_on=["vars"])
    ok(controller.deploy(work, provider))
    assert size(site) == "is 3"

    site.spoke.patch(path_of(site.config_map("made")), {"data": {"size": "4"}})
    identifier = {"resource": "configmaps", "namespace": site.namespace, "name": "made"}
    config = {"resourceIdentifier": identifier, "updateStrategy": {"type": "CreateOnly"}}
    ok(controller.deploy(work, provider | {"manifest_configs": [config]}))
    assert size(site) == "is 4"


def test_a_failed_read_is_not_absence(controller, site, tmp_path):
    assert "vars does not exist" in failure(controller.deploy(substituted(site, named("ConfigMap", "vars"))))
    work = substituted(site, named("ConfigMap", "vars", optional=True))
    with FaultProxy(site.spoke, tmp_path, lambda one: Answer(403) if one.path.endswith("/vars") else None) as proxy:
        assert "vars cannot be read on cluster1" in failure(controller.deploy(work, spoke=proxy.options))
    assert "vars cannot be read" in failure(controller.deploy(work, module="work_publish", verify_spoke=False))
    assert site.work("app") is None
    ok(controller.deploy(work))
    assert size(site) == "is none"


def test_status_compares_with_the_spokes_values_or_says_that_it_cannot(controller, site, tmp_path):
    source, work = site.config_map("vars", size="1"), substituted(site, named("ConfigMap", "vars"))
    site.make(source)
    ok(controller.deploy(work))
    assert facts_of(ok(controller.status(work)), "synced") == {"app": True}
    site.spoke.patch(path_of(source), {"data": {"size": "2"}})
    assert facts_of(ok(controller.status(work)), "synced") == {"app": False}
    with FaultProxy(site.spoke, tmp_path, lambda one: Answer(403) if one.path.endswith("/vars") else None) as proxy:
        assert "sources of work app is unknown" in json.dumps(controller.status(work, spoke=proxy.options)["warnings"])


def test_a_work_reads_only_what_its_executor_may(controller, site):
    site.make(source := site.config_map("vars", size="1"))
    executor = {"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": site.namespace, "name": "ci"}}}
    work = substituted(site, named("ConfigMap", "vars", optional=True), executor=executor)
    for others in ([], [{"name": "vars", "manifests": [source]}]):
        assert "executor may not get ConfigMap" in failure(controller.deploy(work, *others))
    site.spoke.kubectl("-n", site.namespace, "create", "role", "ci", "--verb=*", "--resource=configmaps")
    site.spoke.kubectl(
        "-n", site.namespace, "create", "rolebinding", "ci", "--role=ci", f"--serviceaccount={site.namespace}:ci"
    )
    ok(controller.deploy(work))
    assert size(site) == "is 1"


def test_an_agent_cluster_has_only_what_its_works_deliver(controller, site):
    klusterlet.join(site)
    work = substituted(site, named("ConfigMap", "vars", optional=True), depends_on=["vars"])
    assert "because a klusterlet serves it" in failure(controller.deploy(work, module="work_publish"))
    del work["depends_on"]
    ok(
        controller.deploy(
            work, {"name": "vars", "manifests": [site.config_map("vars", size="1")]}, module="work_publish"
        )
    )
    assert site.work("app")["spec"]["workload"]["manifests"][0]["data"] == {"size": "is 1"}


def test_no_digest_on_the_hub_confirms_a_guess_at_a_secret(controller, site):
    site.make(site.secret("vault", token=SECRET))
    chart = controller.chart(site.config_map("app", size="{{ if .Values.token }}set{{ end }}"))
    work = {"helm": {"chart": chart, "values_from": [named("Secret", "vault", key="token", target_path="token")]}}
    ok(controller.deploy(work))
    assert "input" not in site.work("app")["metadata"]["annotations"]["hubspoke.k8s/charts"]
    assert (ok(controller.deploy(work))["changed"], controller.renders) == (False, 0)
    site.spoke.patch(path_of(site.secret("vault")), {"stringData": {"token": ""}})
    ok(controller.deploy(work))
    assert size(site) == ""
    ok(site.roll_back())
    assert size(site) == "set"
    assert "input" not in site.work("app")["metadata"]["annotations"]["hubspoke.k8s/charts"]
