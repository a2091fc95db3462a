"""What a release remembers of its remote sources, and what is decided by that."""

import hashlib
import json
from dataclasses import replace

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._codec import decode, encode
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import Hold, RollbackRecord, Run, WorkPin
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases import history
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.model import ReleaseHistory, State
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.history import (
    Intent,
    Live,
    pushed,
    renamed,
    rewound,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.holds import changes_of
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.rollback import (
    ClusterHistory,
    pinned_at,
    select_latest,
    weigh_holds,
)
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.files import write_file
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.formats import PLAN


def pin(work, version):
    commit = hashlib.sha256(f"{work} {version}".encode()).hexdigest()[:40]
    return WorkPin(work, "git", f"https://git.example.com/{work}.git", "", "", "*", commit, version)


def run(identity="", **versions):
    """Every run has the same commit of the project."""
    return Run(identity, version="v7", commit="7" * 40, pins=tuple(pin(*one) for one in versions.items()))


def deployed(*steps, cluster="", held=()):
    """Each step has the versions of the works that it reads. A work's content is its version."""
    made = ReleaseHistory()
    for number, versions in enumerate(steps):
        works = made.top.works if made.top else {}
        declared = {name: one for name, one in versions.items() if not (name in held and name in works)}
        digests = {name: one.digest for name, one in works.items()} | {
            name: cluster + one for name, one in declared.items()
        }
        written = [name for name in declared if name not in works or works[name].digest != digests[name]]
        intent = Intent(digests, written, 0, run(f"{cluster}{number}", **versions), f"2026-01-0{number + 1}T00:00:00Z")
        made = pushed(made, Live(works, declared=frozenset(declared)), intent).release_history
        made = made.having(replace(made.top, state=State.SUCCEEDED))
    return made


def versions_in(release):
    return {one.work: one.version for one in release.run.pins}


def test_a_work_that_is_left_out_or_held_back_keeps_its_pins():
    made = deployed({"a": "1", "b": "1", "c": "1"}, {"a": "2", "b": "2"}, held=["b"])
    assert versions_in(made.top) == {"a": "2", "b": "1", "c": "1"}
    assert changes_of(made)[-1].title == "release v7 (a 2)"


def test_pins_follow_a_partial_rollback_and_a_rename():
    made = deployed({"a": "1", "b": "1"}, {"a": "2", "b": "2"})
    made = rewound(made, {"a": (1, made.releases[0].works["a"])})
    assert versions_in(renamed(made, {"a": "z"}, {}).top) == {"z": "1", "b": "2"}


def test_pins_are_stored_and_travel_and_a_history_without_them_opens():
    made = deployed({"a": "1"}, {"a": "2"})
    made = replace(made, rollbacks=(RollbackRecord(changes_of(made)[-1]),))
    stored = json.loads(json.dumps(history._stored(made)))
    assert history._history_from(stored) == made
    assert decode(Run, encode(made.top.run)) == made.top.run
    del stored["releases"][0]["pins"]
    assert [versions_in(one) for one in history._history_from(stored).releases] == [{}, {"a": "2"}]


@pytest.mark.parametrize(
    ("name", "works", "numbers"),
    [
        ("1", (), [1]),  # b, which still has it, does not stand for a
        ("1", ["b"], [1, 2, 3]),
        ("2", (), []),  # a and b never had it together
        ("2", ["a"], [2]),
        (pin("a", "2").revision[:7], (), [2]),
        (pin("a", "2").revision[:6], (), []),
    ],
)
def test_a_release_is_found_by_a_source(name, works, numbers):
    made = deployed({"a": "1", "b": "1"}, {"a": "2"}, {"a": "3"}, {"b": "2"})
    assert [one.number for one in pinned_at(made.standing, name, works)] == numbers


def test_runs_agree_on_the_sources_that_both_read():
    ours = run(a="1", b="1")
    assert [ours.agrees_with(one.sources) for one in (run(a="1", c="9"), run(), run(a="1", b="2"))] == [
        True,
        True,
        False,
    ]
    assert not ours.agrees_with(ours._replace(commit="8" * 40).sources)
    assert run().sources == ("v7", "7" * 40)


def test_another_commit_of_a_source_is_another_release_to_roll_back():
    steps = {
        "x": [{"a": "1"}, {"a": "2"}, {"a": "3"}],
        "y": [{"a": "1"}, {"a": "2"}],
        "z": [{"a": "1"}, {"a": "3", "b": "1"}],
    }
    histories = {name: ClusterHistory.of(deployed(*own, cluster=name)) for name, own in steps.items()}
    assert {name: one.whole for name, one in select_latest(histories, ()).items()} == {"x": 3, "y": 0, "z": 2}


def test_a_rollback_in_another_slice_holds_until_the_source_moves_on():
    hold = Hold("canary", RollbackRecord(changes_of(deployed({"a": "1"}, {"a": "2"}))[-1]))
    assert [weigh_holds([(hold, None)], run(a=version))[0][0].is_current for version in "23"] == [True, False]


@pytest.mark.parametrize("ending", ["md", "html", "json"])
def test_a_plan_names_each_commit_once(tmp_path, ending):
    outcome = {"changed": False, "checked": "none", "module": "work_deploy", "pins": [pin("a", "v1.2.0")._asdict()]}
    write_file(PLAN, path := tmp_path / f"plan.{ending}", dict.fromkeys(("cluster1", "cluster2"), outcome))
    assert [path.read_text().count(text) for text in (pin("a", "v1.2.0").revision, "v1.2.0")] == [1, 1]
