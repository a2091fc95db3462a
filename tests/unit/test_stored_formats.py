"""What earlier releases stored is read into the right fields, and is written again with the same spelling."""

import json

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._health.watchers.model import State as WatcherState
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.watchers.model import current_state
from ansible_collections.hubspoke.k8s.plugins.module_utils._hub.pauses import Pause, conditions_with, pauses_of
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.applied_work import (
    AppliedWork,
    HookGroup,
    Hooks,
    LastApplied,
    ObservedRelease,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.chart import Render, renders_as_text, renders_in
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import ReadinessLevel, RevisionRef, Run
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.secrets import SecretValues
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.history import _history_from, _stored
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.model import Release, ReleaseHistory, State
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.sandbox import Sandbox, _State

# The JSON in this file was printed by the code of commit d047836.
NOTES = {
    "hubspoke.k8s/memory": (
        '{"applied":"g1","fingerprints":["f1"],"jobs":{"j":{"uid":"u","created":"c","outcome":"o"}}}'
    ),
    "hubspoke.k8s/seen": '{"hub":"h","release":1,"latest":2,"revision":3,"adopted":{"u":4}}',
    "hubspoke.k8s/hooks": (
        '{"groups":{"g":{"occasion":"o","action":"sync","runs":{"n":{"uid":"u","outcome":"o","cause":"c"}}}}}'
    ),
}


def annotated(notes):
    return AppliedWork({"metadata": {"name": "web", "annotations": notes}})


def test_the_annotations_of_an_applied_manifest_work():
    found = annotated(NOTES)
    group = HookGroup("o", "sync", {"n": {"uid": "u", "outcome": "o", "cause": "c"}})

    assert not found.fault
    assert found.last_applied == LastApplied("g1", ["f1"], {"j": {"uid": "u", "created": "c", "outcome": "o"}})
    assert found.observed_release == ObservedRelease("h", 1, 2, 3, {"u": 4})
    assert found.hooks.group("g") == group
    written = found.last_applied, found.observed_release, Hooks({"g": group.as_stored()})
    assert [json.dumps(one.as_stored(), separators=(",", ":")) for one in written] == list(NOTES.values())


def test_a_missing_key_has_its_default_and_an_unknown_one_is_ignored():
    found = annotated({"hubspoke.k8s/seen": '{"release":7,"later":true}'})

    assert (found.observed_release, found.fault) == (ObservedRelease(release=7), "")


@pytest.mark.parametrize("text", ['{"release":"7"}', '{"release":true}', "[]", "null", "{"])
def test_a_value_of_another_type_is_malformed(text):
    assert "is malformed" in annotated({"hubspoke.k8s/seen": text}).fault


def test_the_renders_of_charts():
    text = (
        '[{"chart": "ns/db", "id": "i", "input": "in", "patches": "p", "is_upgrade": true, "members": "m", '
        '"crd_count": 1, "unconfirmed": [["a", "b", "c", "d"]], "succeeds_helm": true, '
        '"leftovers": [["e", "f", "g", "h"]], "forgets_helm": true}, {"chart": "ns/web"}]'
    )
    renders = [
        Render("ns/db", "i", "in", "p", True, "m", 1, [list("abcd")], True, [list("efgh")], True),
        Render("ns/web"),
    ]

    assert renders_in(text) == renders
    assert renders_as_text(renders) == text


def test_secret_values_and_the_name_that_follows_from_them():
    text = '{"annotations": {"a": "b"}, "digest": "dg", "key": "k", "secrets": {"d": {"fields": {}}}}'
    values = SecretValues.from_stored(json.loads(text))

    assert values == SecretValues("k", {"d": {"fields": {}}}, {"a": "b"}, "dg")
    assert (values.text, values.name) == (text, "hubspoke-values-f98aa9a627921b677c3e2abc1e59964d")


def test_pauses():
    text = (
        '{"format": "1", "pauses": [{"work": "web", "by": "ann", "reason": "why", "since": "2024-01-01T00:00:00Z", '
        '"until": ""}]}'
    )
    pauses = [Pause("web", "ann", "why", "2024-01-01T00:00:00Z", "")]
    stored = {"type": "hubspoke.k8s/Paused", "status": "True", "reason": "Paused", "message": text}

    assert pauses_of({"status": {"conditions": [stored]}}) == pauses
    assert conditions_with({}, "", pauses)[0].items() >= (stored | {"message": text[:-1] + ', "ended": []}'}).items()


def test_the_state_of_a_watcher():
    text = '{"format":"1","uid":"u","generation":1,"started":1.5,"met":["a"],"status":"Started"}'
    watcher = {"metadata": {"uid": "u", "generation": 1, "annotations": {"hubspoke.k8s/watch": text}}}
    state = WatcherState(1.5, ["a"], "Started")

    assert current_state(watcher) == state
    assert state.as_text(watcher) == text


def test_the_state_file_of_a_sandbox(tmp_path):
    text = (
        '{"made_directory": true, "controllers": false, "audit": true, "programs": {"etcd": "/e"}, '
        '"etcd_ports": [1, 2], "ports": {"hub": 3}}'
    )
    state = _State(True, False, True, False, {"etcd": "/e"}, [1, 2], {"hub": 3})

    assert _State.from_stored(json.loads(text)) == state
    assert state.as_stored() == json.loads(text) | {"pods": False}
    assert Sandbox(tmp_path)._etcd(state).peer_port == 2  # which etcd has stored as its own


def test_a_release_history_keeps_every_key_and_adds_none_under_run():
    stored = json.loads(
        '{"releases": [{"number": 1, "works": {"web": [2, "d"]}, "changed": ["web"], "run": {"id": "i", "by": "b", '
        '"version": "v", "commit": "c", "message": "m", "url": "u", "stage": "s", "skipped_stages": true}, '
        '"started": "t", "state": "open", "reached": 3, "adopted": ["a"], "continued_by": "n", "takes_back": "3"}], '
        '"latest": 3, "finished_jobs": ["j"]}'
    )
    run = Run("i", "b", "v", "c", "m", "u", "s", True)
    release = Release(
        1, {"web": RevisionRef(2, "d")}, ("web",), run, "t", State.OPEN, ReadinessLevel.HEALTHY, ("a",), "n", "3"
    )
    history = ReleaseHistory((release,), 3, ("j",))
    written = json.loads(json.dumps(_stored(history)))

    assert _history_from(stored) == history
    assert written.pop("releases")[0].items() >= stored.pop("releases")[0].items()
    assert written.items() >= stored.items()
