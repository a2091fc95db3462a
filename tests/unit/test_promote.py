import random

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.dump import as_text
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.references import built_in_references
from ansible_collections.hubspoke.k8s.plugins.module_utils._promote.clean import manifest, template
from ansible_collections.hubspoke.k8s.plugins.module_utils._promote.karmada import policy_name


@pytest.mark.parametrize(
    ("namespace", "name", "kind", "expected"),
    [
        ("ns-foo", "foo", "rand", "foo-b4978784"),
        ("ns-foo", "system:foo", "rand", "system.foo-b4978784"),
        ("default", "app", "/v1, Kind=ConfigMap", "app-75f5f4f477"),
        ("", "system:Viewer", "rbac.authorization.k8s.io/v1, Kind=ClusterRole", "system.viewer-54499c54c"),
    ],
)
def test_policy_names_are_karmadas(namespace, name, kind, expected):
    assert policy_name(namespace, name, kind) == expected


def test_cleaning_goes_by_group_as_well_as_kind():
    knative = {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": "a"},
        "spec": {"clusterIP": "x"},
    }
    assert template(knative) == knative


def test_every_generated_token_of_an_account_goes():
    secrets = [{"name": name} for name in ("a-token-1", "a-token-2", "own")]
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}, "secrets": secrets}
    assert template(account)["secrets"] == [{"name": "own"}]


def test_only_a_portable_claim_loses_its_volume():
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "a"},
        "spec": {"volumeName": "pv", "x": 1},
    }
    assert manifest(claim, is_autoscaled=False)["spec"] == claim["spec"]
    assert manifest(claim, is_autoscaled=False, portable=True)["spec"] == {"x": 1}


@pytest.mark.parametrize("is_json", [False, True])
def test_an_export_reads_back_as_it_was(is_json):
    dice = random.Random(0)
    pieces = [
        "y",
        "N",
        "on",
        "null",
        "~",
        "1e3",
        "089",
        "0o7",
        "1_0",
        "22:30",
        "=",
        "<<",
        "\n",
        " ",
        "#",
        ": ",
        "\r",
        "\x85",
        "é",
        "---",
    ]
    texts = ["".join(dice.choices(pieces, k=dice.randint(0, 3))) for _ in range(2000)]
    obj = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "data": {text: text for text in texts if text != "<<"},
        "numbers": [1, 1.5, True],
    }
    assert [one.body for one in read_documents(as_text([obj], is_json=is_json), "export")] == [obj]


POD = {"containers": [{"envFrom": [{"configMapRef": {"name": "a"}}]}]}
TLS = [{"secretName": "a"}, {"hosts": ["no-secret"]}]


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "expected"),
    [
        *(("apps/v1", kind, {"template": {"spec": POD}}, ["ConfigMap a"]) for kind in ("DaemonSet", "ReplicaSet")),
        ("batch/v1", "Job", {"template": {"spec": POD}}, ["ConfigMap a"]),
        ("batch/v1", "CronJob", {"jobTemplate": {"spec": {"template": {"spec": POD}}}}, ["ConfigMap a"]),
        ("networking.k8s.io/v1", "Ingress", {"tls": TLS}, ["Secret a"]),
        (
            "multicluster.x-k8s.io/v1alpha1",
            "ServiceImport",
            {},
            ["Service derived-x", "EndpointSlice kubernetes.io/service-name=derived-x"],
        ),
    ],
)
def test_built_in_references(api_version, kind, spec, expected):
    found = built_in_references({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec})
    assert [f"{one.kind} {one.name or one.selector}" for one in found] == expected
