"""Which releases a rollback of the fleet concerns, and which commits count as older."""

from itertools import count

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import ReleaseChange, Run
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.model import Release, ReleaseHistory
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.holds import Proposal, held_as_older
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.rollback import ClusterHistory, select_latest


def histories(*deploys, unfinished=()):
    """Each deploy is a run, and what it changes on each cluster. The last of `unfinished` clusters is being undone."""
    stacks, seconds = {}, count()
    for run, changes in deploys:
        for cluster, works in changes.items():
            release_history = stacks.setdefault(cluster, [])
            release_history.append(
                ReleaseChange(len(release_history) + 1, run, f"2030-01-01T00:00:{next(seconds):02}Z", works)
            )
    return {
        name: ClusterHistory(tuple(release_history[:-1]), (release_history[-1],))
        if name in unfinished
        else ClusterHistory(tuple(release_history))
        for name, release_history in stacks.items()
    }


def going(found, works=()):
    return "".join(name for name, one in select_latest(found, works).items() if one.whole or one.works)


FIRST = Run("first"), {name: {"app": "1", "db": "1"} for name in "abc"}
ROTATION = Run("rotation"), {name: {"db": "2"} for name in "abc"}


@pytest.mark.parametrize(
    ("deploys", "expected"),
    [
        ([], "abc"),
        ([(Run("x"), {"b": {"app": "2"}})], "b"),
        ([(Run("x"), {"a": {"app": "2"}}), (Run("y"), {"b": {"app": "3"}})], "b"),
        ([(Run("x"), {"a": {"app": "2"}}), (Run("y"), {"b": {"app": "2"}})], "ab"),
        ([(Run("x"), {"a": {"app": "2a"}}), (Run("y", continues="x"), {"b": {"app": "2b"}})], "ab"),
        ([(Run("x", version="v2"), {"a": {"app": "2a"}}), (Run("y", version="v2"), {"c": {"app": "2c"}})], "ac"),
        (
            [
                (Run("x", version="v2"), {one: {"app": "2"} for one in "ab"}),
                (Run("y", version="v2"), {"b": {"app": "3"}}),
            ],
            "b",
        ),
        ([(Run(one, version="v2-dirty", is_inexact=True), {one: {"app": one}}) for one in "ab"], "b"),
    ],
)
def test_the_latest_release_goes_back_where_it_went(deploys, expected):
    assert going(histories(FIRST, ROTATION, *deploys)) == expected


def test_a_rollback_that_was_cut_short_goes_no_further():
    release = Run("x"), {name: {"app": "2"} for name in "ab"}
    assert going(histories(FIRST, ROTATION, release, unfinished="a")) == "b"
    assert going(histories(FIRST, ROTATION, release, unfinished="ab")) == ""


def test_a_work_goes_back_by_its_own_latest_change():
    found = histories(FIRST, (Run("x"), {"a": {"app": "2"}}), ROTATION)
    assert (going(found, ["app"]), going(found, ["db"])) == ("a", "abc")
    assert select_latest(found, ["app", "db"])["a"].works == {"app": 2, "db": 3}


@pytest.mark.parametrize(
    ("deployed", "run", "is_older"),
    [
        ([Run(commit="bbb", ancestors="aaa")], Run(commit="aaa"), True),
        ([Run(commit="aaa", committed=9)], Run(commit="bbb", committed=1, ancestors="aaa"), False),
        ([Run(commit="bbb", committed=2)], Run(commit="aaa", committed=1), True),
        ([Run(commit="aaa"), Run(commit="bbb")], Run(commit="aaa"), True),
        ([Run(commit="aaa"), Run(commit="bbb"), Run(commit="aaa")], Run(commit="bbb"), False),
        ([Run(commit="bbb")], Run(commit="ccc"), False),
        ([Run(commit="bbb")], Run(), False),
    ],
)
def test_ancestry_counts_before_dates_and_dates_before_the_order_of_deploys(deployed, run, is_older):
    release_history = ReleaseHistory().having(
        *(Release(number, {}, run=one) for number, one in enumerate(deployed, start=1))
    )
    assert bool(held_as_older(Proposal({}, frozenset({"app"})), release_history, run)) is is_older
