"""Strategic merge patches, and patches that do not say their type, against the real Kustomize."""

import os

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.document import Document
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.edits.patches import Patches
from support.sources import SECRET

WEB = {"name": "web", "image": "web:1", "args": ["a"], "env": [{"name": "A", "value": "on"}]}
SIDECAR = {"name": "proxy", "image": "proxy:1"}
NEW_IMAGE = {"name": "web", "image": "web:2"}


@pytest.fixture
def environ(tmp_path, monkeypatch):
    found = binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)
    return {"KUBEBUILDER_ASSETS": str(found["helm"].parent), "HOME": str(tmp_path)}


def pods(*containers):
    return {"spec": {"template": {"spec": {"containers": list(containers)}}}}


def workload(*containers, api_version="apps/v1", kind="Deployment", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata or {"name": "web"}, **pods(*containers)}


def patched(environ, objects, patch, **entry):
    patches = Patches([{"target": {"version": "v1"}, "patch": patch, **entry}], "work shop", "shop", environ)
    return [one.body for one in patches.applied([Document("file", one) for one in objects])]


def test_a_strategic_patch_merges_lists_by_key_in_each_target(environ):
    others = [{"name": "web", "namespace": "other"}, {"generateName": "web-"}]
    objects = [workload(WEB, SIDECAR), *(workload(WEB, SIDECAR, **one) for one in others)]
    merged = WEB | NEW_IMAGE
    assert patched(environ, objects, pods(NEW_IMAGE), type="strategic") == [
        one | pods(merged, SIDECAR) for one in objects
    ]


def test_a_strategic_patch_deletes_an_item_or_an_object(environ):
    objects = [workload(WEB, SIDECAR)]
    assert patched(environ, objects, pods({"name": "proxy", "$patch": "delete"}), type="strategic") == [workload(WEB)]
    assert patched(environ, objects, {"$patch": "delete"}, type="strategic") == []


def test_a_strategic_patch_keeps_the_types_of_values(environ):
    def deployment(surge, **labels):
        return workload(name="web", labels=labels) | {"spec": {"strategy": {"rollingUpdate": {"maxSurge": surge}}}}

    patch = {key: deployment(1, a="true", b="1.10")[key] for key in ("spec", "metadata")}
    assert patched(environ, [deployment("25%", a="x", c="089")], patch, type="strategic") == [
        deployment(1, a="true", b="1.10", c="089")
    ]


def test_a_failure_of_kustomize_quotes_no_value(environ):
    with pytest.raises(InputError, match="failed: its text is withheld") as caught:
        patched(environ, [workload(WEB)], {"spec": {"$patch": SECRET}}, type="strategic")
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("has_kustomize", [True, False])
def test_a_patch_with_two_readings_needs_a_type(environ, has_kustomize):
    environ, objects = environ if has_kustomize else {}, [workload(WEB, SIDECAR)]
    with pytest.raises(InputError, match=r"spec\.template\.spec\.containers of Deployment web.*`type: strategic`"):
        patched(environ, objects, pods(NEW_IMAGE))
    assert patched(environ, objects, pods(NEW_IMAGE), type="merge") == [workload(NEW_IMAGE)]


def test_a_patch_with_one_reading_needs_no_type(environ):
    assert patched(environ, [workload(WEB)], pods(WEB | NEW_IMAGE)) == [workload(WEB | NEW_IMAGE)]
    custom = {"api_version": "example.com/v1", "kind": "Widget"}
    assert patched(environ, [workload(WEB, SIDECAR, **custom)], pods(NEW_IMAGE)) == [workload(NEW_IMAGE, **custom)]
    assert patched({}, [workload()], pods(WEB)) == [workload(WEB)]
