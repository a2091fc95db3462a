"""What a manifest with the hook annotations of Argo CD, Helm or both is taken for."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.hooks import (
    hook_of,
    is_helm_test,
    is_only_helm_test,
)


def annotated(argo, helm, suffix="", **others):
    notes = {f"argocd.argoproj.io/hook{suffix}": argo, f"helm.sh/hook{suffix}": helm, **others}
    return {"metadata": {"annotations": {key: text for key, text in notes.items() if text}}}


@pytest.mark.parametrize(
    ("argo", "helm", "events", "is_test"),
    [
        ("Skip", "pre-install", (), False),
        ("PostSync", "test", ("PostSync",), False),
        ("Sync", "post-install,post-upgrade", ("Sync",), False),
        ("Skip,PreSync", "", ("PreSync",), False),
        ("PreSync,Later", "", ("PreSync",), False),
        ("Later", "pre-upgrade", ("pre-upgrade",), False),
        ("Later", "", (), False),
        ("", "test", (), True),
    ],
)
def test_argo_cds_events_overrule_helms(argo, helm, events, is_test):
    manifest = annotated(argo, helm)
    assert (hook_of(manifest).events, is_helm_test(manifest)) == (events, is_test)


@pytest.mark.parametrize(
    ("argo", "helm", "policies"),
    [
        ("HookFailed", "hook-succeeded", {"HookFailed", "HookSucceeded"}),
        ("", "hook-succeeded", {"HookSucceeded"}),
        ("Never", "", {"BeforeHookCreation"}),
    ],
)
def test_the_delete_policies_of_both_tools_add_up(argo, helm, policies):
    manifest = annotated(argo, helm, "-delete-policy", **{"argocd.argoproj.io/hook": "PreSync"})
    assert hook_of(manifest).cleanups == policies


def test_a_test_that_is_also_an_install_hook_is_delivered():
    both = annotated("", "post-install,test")
    assert (hook_of(both).events, is_helm_test(both), is_only_helm_test(both)) == (("post-install",), True, False)
    assert is_only_helm_test(annotated("", "test"))
