"""What follows from a term that matches no host, and from orphaning options."""

from dataclasses import asdict

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import FaultsError
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Report
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.placement import Unmatched
from ansible_collections.hubspoke.k8s.plugins.module_utils._prune.rules import orphan
from ansible_collections.hubspoke.k8s.plugins.module_utils._publish.placement import placed

EXCLUDED = {"excludes": True, "is_selected": True}
GROUP, WILDCARD, UNPARSED = {"is_group": True}, {"wildcard": "x.*"}, {"unparsed": "hosts.yml is broken"}


@pytest.mark.parametrize(
    ("term", "hub_knows", "expected"),
    [
        ({}, False, "keeps warns"),
        ({}, True, ""),
        (GROUP, True, "keeps"),
        (WILDCARD, False, "keeps"),
        (WILDCARD, True, ""),
        ({**GROUP, "is_selected": True}, False, ""),
        (EXCLUDED, False, "refuses"),
        (EXCLUDED, True, ""),
        ({"excludes": True}, False, "warns"),
        (EXCLUDED | GROUP, False, ""),
        (EXCLUDED | GROUP | UNPARSED, False, "refuses"),
        (EXCLUDED | WILDCARD, False, "warns"),
        (EXCLUDED | WILDCARD | UNPARSED, False, "refuses"),
    ],
)
def test_a_term_that_matches_no_host(term, hub_knows, expected):
    prepared = {"declarations": [], "faults": [], "project": "default", "unlisted": "prune"}
    prepared["unmatched"], report = [asdict(Unmatched("shop", "x", **term))], Report()
    try:
        doubts = placed(prepared, "cluster1", lambda _: hub_knows, report).doubts
    except FaultsError:
        found = ["refuses"]
    else:
        found = ["keeps"] * ("shop" in doubts) + ["warns"] * len(report.warnings)
    assert found == expected.split()


def rule(name="a", resource="configmaps", **fields):
    return {"resource": resource, "namespace": "shop", "name": name, **fields}


def selective(*rules, policy="SelectivelyOrphan"):
    return {"propagationPolicy": policy, "selectivelyOrphans": {"orphaningRules": list(rules)}}


ORPHAN = {"propagationPolicy": "Orphan"}


@pytest.mark.parametrize(
    ("stored", "asked", "expected"),
    [
        ({}, ORPHAN, ORPHAN),
        (ORPHAN, selective(rule()), ORPHAN),
        (selective(rule()), {"propagationPolicy": "Foreground"}, selective(rule())),
        (selective(rule()), selective(rule(group=""), rule("b")), selective(rule(), rule("b"))),
        (selective(rule(), policy="Foreground"), selective(rule("b")), selective(rule("b"))),
    ],
)
def test_a_removal_never_spares_less_than_the_work_did(stored, asked, expected):
    assert orphan.widened(stored, asked) == expected


@pytest.mark.parametrize(
    ("option", "fault"),
    [
        ({"propagationPolicy": "orphan"}, "is not known"),
        ({"propogationPolicy": "Orphan"}, "is not known"),
        ({"selectivelyOrphans": {"orphaningRules": [rule()]}}, "would be ignored"),
        (selective("a"), "must be a map"),
    ],
)
def test_a_removal_that_may_have_meant_to_orphan_is_refused(option, fault):
    (found,) = orphan.deletion_policy_faults(option)
    assert fault in found


@pytest.mark.parametrize(
    ("option", "is_idle"),
    [
        (selective(rule()), False),
        (selective(rule(resource="ingresses", group="networking.k8s.io")), False),
        (selective(rule(resource="mice", group="example.com")), False),
        (selective(rule(resource="mouses", group="example.com")), True),
        (selective(rule(resource="ingress", group="networking.k8s.io")), True),
        (selective(rule(resource="ingresses")), True),
        (selective(rule(resource="ConfigMap")), True),
        (selective(rule(resource="secrets")), True),
        (selective(rule(namespace="")), True),
        (selective(rule("*")), True),
        (selective(rule(), policy="Foreground"), True),
    ],
)
def test_a_rule_that_spares_nothing_warns(option, is_idle):
    kinds = {"v1": "ConfigMap", "networking.k8s.io/v1": "Ingress", "example.com/v1": "Mouse"}
    metadata = {"name": "a", "namespace": "shop"}
    manifests = [{"apiVersion": version, "kind": kind, "metadata": metadata} for version, kind in kinds.items()]
    spec = {"group": "example.com", "names": {"kind": "Mouse", "plural": "mice"}}
    spec["versions"] = [{"name": "v1", "served": True}]
    manifests.append({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec})
    assert len(list(orphan.idle_rules("shop", option, manifests))) == is_idle
