"""The stack of releases, as pure functions. A work's digest is its content, here one letter."""

from dataclasses import replace

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import ReadinessLevel, RevisionRef, Run
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.model import Release, ReleaseHistory, State
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.history import (
    Intent,
    Live,
    Replacement,
    earlier_revision,
    pushed,
    reconstructed,
    rewound,
    trimmed,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._releases.rules.rollback import automatic_target


def revision_refs(text):
    """ "a1x b2y": work a at revision 1 with content x, and so on."""
    return {word[0]: RevisionRef(int(word[1]), word[2:]) for word in text.split()}


def release_history(*sets, **top):
    releases = [
        Release(n, revision_refs(text), state=State.SUCCEEDED, reached=ReadinessLevel.HEALTHY)
        for n, text in enumerate(sets, 1)
    ]
    return ReleaseHistory().having(*releases[:-1], replace(releases[-1], **top))


def shown(result):
    return [
        " ".join(
            f"{name}{revision_ref.revision}{revision_ref.digest}" for name, revision_ref in sorted(one.works.items())
        )
        for one in result.standing
    ]


OPEN = {"state": State.OPEN, "reached": ReadinessLevel.NONE}
# The stack; what the hub holds; what is to be published; the stack after.
PUSHES = {
    "the first": (ReleaseHistory(), "", "ax", ["a1x"]),
    "a change": (release_history("a1x b1x"), "a1x b1x", "ay bx", ["a1x b1x", "a2y b1x"]),
    "a removal": (release_history("a1x b1x"), "a1x b1x", "ax", ["a1x b1x", "a1x"]),
    "a work comes back under a new number": (
        release_history("a1x b1x", "a1x"),
        "a1x",
        "ax by",
        ["a1x b1x", "a1x", "a1x b2y"],
    ),
    "a half-published release is continued": (
        release_history("a1x b1x", "a2y b2y", **OPEN),
        "a2y b1x",
        "ay by",
        ["a1x b1x", "a2y b2y"],
    ),
    "or abandoned": (release_history("a1x b1x", "a2y b2y", **OPEN), "a2y b1x", "ay bz", ["a1x b1x", "a2y b3z"]),
    "or abandoned for the one before": (release_history("a1x", "a2y", **OPEN), "a1x", "ax", ["a1x"]),
    "a hand edit is no release": (release_history("a1x"), "a1", "ax", ["a1x"]),
    "nor is bringing back what vanished": (release_history("a1x b1x"), "b1x", "ax bx", ["a1x b1x"]),
    "what vanished cannot be returned to": (release_history("a1x b1x"), "b1x", "by", ["b1x", "b2y"]),
    "what arrived by other means stays": (release_history("a1x"), "a1x b1x", "ay bx", ["a1x b1x", "a2y b1x"]),
    "the same run adds to its own": (
        release_history("a1x", "a2y", run=Run("us"), **OPEN),
        "a2y",
        "ay bx",
        ["a1x", "a2y b1x"],
    ),
    "another run does not": (
        release_history("a1x", "a2y", run=Run("them"), **OPEN),
        "a2y",
        "az",
        ["a1x", "a2y", "a3z"],
    ),
    "a rollback that was cut short stays": (release_history("a1x", rolls_back="2-2"), "a2y", "az", ["a1x", "a3z"]),
}


@pytest.mark.parametrize("case", PUSHES)
def test_publishing(case):
    before, held, desired, expected = PUSHES[case]
    live, digests = Live(revision_refs(held)), {word[0]: word[1] for word in desired.split()}
    written = [
        name
        for name, digest in digests.items()
        if name not in live.revision_refs or live.revision_refs[name].digest != digest
    ]
    recording = pushed(before, live, Intent(digests, written, 0, Run("us")))
    assert shown(recording.release_history) == expected
    assert pushed(recording.release_history, live, Intent(digests, written, 0, Run("us"))) == recording, (
        "a retry changes nothing"
    )


def test_what_was_published_with_no_history_becomes_a_release():
    recording = pushed(release_history("a1x"), Live(revision_refs("a2y"), release=4), Intent({"a": "z"}, ["a"], 4))
    assert (shown(recording.release_history), recording.number) == (["a1x", "a2y", "a3z"], 5)


def test_the_release_history_is_bounded():
    assert shown(trimmed(release_history("a1x", "a2y", "a3z"), 1)) == ["a2y", "a3z"]


@pytest.mark.parametrize(
    ("sets", "expected"),
    [
        (["a1x b1x", "a2y b1x"], ["a1x b1x"]),
        (["a1x b1x", "a2y b1x", "a2y b2y"], ["a1x b1x", "a1x b2y"]),
        (["a1x b1x", "a2y b2y", "a3z b2y"], ["a1x b1x", "a2y b2y"]),
        (["a1x b1x", "b2y"], ["a1x b1x", "a1x b2y"]),
        (["a1x", "b1x", "a2y b1x"], None),
    ],
)
def test_one_work_goes_back_and_no_release_keeps_what_was_rolled_back(sets, expected):
    before = release_history(*sets)
    found = earlier_revision(before, "a")
    assert (found and shown(rewound(before, {"a": (found[0].number, found[1])}))) == expected


FAILED = {"state": State.FAILED, "reached": ReadinessLevel.APPLIED, "changed": ("a",)}
UNPROVED = release_history("a1x", "a2y", reached=ReadinessLevel.AVAILABLE).having(
    Release(3, revision_refs("a3z"), **FAILED)
)


@pytest.mark.parametrize(
    ("before", "level", "failed", "expected"),
    [
        (release_history("a1x", "a2y", **FAILED), ReadinessLevel.HEALTHY, {"a"}, 1),
        (release_history("a1x", "a2y", **FAILED), ReadinessLevel.NONE, {""}, 1),
        (UNPROVED, ReadinessLevel.HEALTHY, {"a"}, 1),
        (UNPROVED, ReadinessLevel.AVAILABLE, {"a"}, 2),
        (release_history("a1x b1x", "b1x", **FAILED), ReadinessLevel.HEALTHY, {"b"}, 1),
        (
            release_history("a1x b1x", "a2y b1x", **FAILED),
            ReadinessLevel.HEALTHY,
            {"b"},
            "what failed is no part of release 2",
        ),
        (
            release_history("a1x", "a2y"),
            ReadinessLevel.HEALTHY,
            {"a"},
            "release 2 had become healthy before, so it is not what failed",
        ),
        (release_history("a1x", **FAILED), ReadinessLevel.HEALTHY, {"a"}, "no earlier release has become healthy"),
    ],
)
def test_the_target_of_an_automatic_rollback(before, level, failed, expected):
    target = automatic_target(before, Live(before.top.works), level, failed, None)
    assert getattr(target, "number", target) == expected
    assert (
        automatic_target(before, Live(before.top.works), level, failed, {"a": "other"})
        == "another run has published since"
    )


@pytest.mark.parametrize(
    ("replacements", "expected"),
    [
        (
            [("a", 1, 0, "t1", 10), ("b", 1, 3, "t2", 30), ("a", 2, 4, "t2", 50)],
            ["a1 b1", "a2 b1", "a2 b2y", "a3z b2y"],
        ),
        ([("a", 1, 0, "t1", 10), ("b", 1, 2, "t1", 20), ("a", 2, 3, "t2", 50)], ["a1 b1", "a2 b2y", "a3z b2y"]),
        ([("a", 1, 0, "t1", 10), ("b", 1, 2, "t2", 11), ("a", 2, 3, "t3", 50)], ["a1 b1", "a2 b2y", "a3z b2y"]),
    ],
)
def test_releases_are_rebuilt_from_the_revisions_of_format_1(replacements, expected):
    assert (
        shown(reconstructed(Live(revision_refs("a3z b2y"), 4), [Replacement(*one) for one in replacements])) == expected
    )
