"""A plan as JSON, Markdown and a page."""

import json
import random
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from ansible_collections.hubspoke.k8s.plugins.module_utils._approval.formats import as_stored
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.approval import PLANNED, ClusterPlan
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.files import write_file
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.formats import PLAN
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.identity import identity_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.plan import risk_lines
from support.outcomes import HOSTILE, failing, outcome, pause


def change(name, result="configured", diff="@@ -1 +1 @@\n-a\n+b", **more):
    identity = {"work": "web", "api_version": "v1", "kind": "ConfigMap", "namespace": "x", "name": name}
    shown = {"diff": "", "risks": [{"risk": "deletions", "adopted": False}]} if result == "deleted" else {"diff": diff}
    return {**identity, "outcome": result, "reason": "why", "risks": [], **shown, **more}


def planned(*changes, **facts):
    return outcome(plan=list(changes), changed=bool(changes), **facts)


@pytest.fixture
def written(tmp_path):
    def write(extension, outcomes):
        write_file(PLAN, tmp_path / f"plan{extension}", outcomes)
        return (tmp_path / f"plan{extension}").read_text()

    return write


def test_clusters_with_the_same_change_are_folded_and_deletions_come_first(written):
    outcomes = {name: planned(change("a", diff=f" ip: {name}\n+b"), change("z", "deleted")) for name in ("c1", "c2")}
    outcomes |= {"c3": planned(change("a", diff="+other")), "c4": planned()}
    plan = json.loads(written(".json", outcomes))
    assert [(one["name"], one["clusters"]) for one in plan["changes"]] == [
        ("z", ["c1", "c2"]),
        ("a", ["c1", "c2"]),
        ("a", ["c3"]),
    ]
    assert (plan["format_version"], plan["changed"], plan["complete"]) == (1, True, True)
    for extension in (".md", ".html"):
        text = written(extension, outcomes)
        places = [text.index(one) for one in ("0 to create, 3 to change, 2 to delete, on 3 of 4", "x/z", "+other")]
        assert places == sorted(places)


def test_a_cluster_that_could_not_be_planned_is_not_called_unchanged(written):
    assert "Nothing would change." in written(".md", {"c1": planned()})
    outcomes = {"c1": planned(), "c2": planned(**failing("no answer")), "c3": None}
    plan = json.loads(written(".json", outcomes))
    assert (plan["changed"], plan["complete"], plan["failures"][0]["clusters"]) == (False, False, ["c2"])
    assert "incomplete: 2 of" in written(".md", outcomes)


@pytest.mark.parametrize("seed", range(6))
def test_markdown_fits_a_comment_and_says_what_it_cut(written, seed):
    chance = random.Random(seed)
    count, line = chance.choice([60, 3000]), "+" + chance.choice("aü😀`") * chance.choice([80, 900])
    changes = [
        change(f"c{n}", diff="\n".join([line] * chance.choice([20, 300] if count < 99 else [1]))) for n in range(count)
    ]
    text = written(".md", {"c1": planned(*changes, change("gone", "deleted"))})
    assert 30_000 < len(text.encode()) < 65_536
    last = MarkdownIt().parse(text)[-2].content
    assert (last.startswith("**Cut to fit"), "x/gone" in text) == (True, True)
    missing = count - text.count("**Change**")
    assert (f"{missing} of the changes" in last, count > 99) == (missing > 0, missing > 0)


def test_text_stays_text(written):
    hostile = change(HOSTILE, diff=f"+{HOSTILE}\n+```\n`````\r# title", work=HOSTILE)
    outcomes = {"c1": planned(hostile, pauses=[pause(reason=HOSTILE)], warnings=[HOSTILE], **failing(HOSTILE))}
    tokens = MarkdownIt().parse(written(".md", outcomes))
    spans = [span for token in tokens for span in token.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    assert [span.type for span in spans if HOSTILE in span.content] == ["code_inline"] * 5
    assert [token.content for token in tokens if token.type == "fence"] == [f"+{HOSTILE}\n+```\n````` # title\n"]
    tags, page = set(), HTMLParser()
    page.handle_starttag = lambda tag, attrs: tags.add(tag)
    page.feed(written(".html", outcomes))
    assert (tags & {"script", "img", "a"}, "ins" in tags) == (set(), True)


NO_RISK = dict.fromkeys(("unknown", "deletions", "adoptions", "recreations", "restarts", "images", "rbac", "hooks"), 0)


def image(to, name="web"):
    return change(name, risks=[{"risk": "restarts"}, {"risk": "images", "container": "main", "from": "a:1", "to": to}])


def test_risks_are_folded_counted_and_come_first(written):
    outcomes = {"c1": planned(image("a:2")), "c2": planned(image("a:2")), "c3": planned(image("a:3"), warnings=["hm"])}
    plan = json.loads(written(".json", outcomes))
    assert plan["risk_counts"] == NO_RISK | {"restarts": 3, "images": 3}
    assert [(one["to"], one["clusters"]) for one in plan["risks"]["images"]] == [("a:2", ["c1", "c2"]), ("a:3", ["c3"])]
    assert (plan["risks"].keys(), len(plan["risks"]["restarts"])) == (NO_RISK.keys(), 1)
    for extension in (".md", ".html"):
        text = written(extension, outcomes)
        places = [text.index(one) for one in ("Risks: Restarts 3, Images 3.", "main: a:1 -", "Warnings", "Changes")]
        assert places == sorted(places)


@pytest.mark.parametrize(
    ("found", "cause"),
    [(None, "not-planned"), (planned(**failing("no answer")), "not-planned"), (outcome(changed=True), "not-shown")],
)
def test_what_cannot_be_known_is_a_risk(written, found, cause):
    outcomes = {"c1": planned(change("a"))}
    assert json.loads(written(".json", outcomes))["risk_counts"] == NO_RISK
    assert "No risk was found." in written(".md", outcomes)
    plan = json.loads(written(".json", outcomes | {"c2": found}))
    assert plan["risk_counts"] == NO_RISK | {"unknown": 1}
    assert [(one["cause"], one["clusters"]) for one in plan["risks"]["unknown"]] == [(cause, ["c2"])]
    assert all("Risks: Unknown 1." in written(extension, outcomes | {"c2": found}) for extension in (".md", ".html"))


def test_a_long_list_of_one_risk_hides_no_other(written):
    grant = change("role", risks=[{"risk": "rbac", "grants": [f"{n} on {'ü' * 900}" for n in range(50)]}])
    text = written(".md", {"c1": planned(*(change(f"c{n}", "deleted") for n in range(5000)), grant)})
    assert len(text.encode()) < 65_536
    assert f"- {5000 - text.count('x/c')} more are cut" in text
    assert all(one in text for one in ("Deletions 5000, RBAC grants 1", "7 on ü", "42 more are cut"))


def test_text_in_a_risk_stays_text(written):
    risks = [{"risk": "rbac", "grants": [HOSTILE, f"\n# {HOSTILE}"]}, *image(HOSTILE)["risks"]]
    outcomes = {HOSTILE: planned(change(HOSTILE, work=HOSTILE, risks=risks))}
    spans = [span for token in MarkdownIt().parse(written(".md", outcomes)) for span in token.children or ()]
    assert {span.type for span in spans if "alert" in span.content} == {"code_inline"}
    assert not [tag for tag in ("<script", "<img") if tag in written(".html", outcomes)]


@pytest.mark.parametrize("extension", [".md", ".html", ".json"])
def test_every_format_has_the_identity(written, extension):
    part = as_stored(ClusterPlan("deploy", "shop", "hub", "spoke", content={"app": "1"}))
    outcomes = {"c1": planned(change("a"), **{PLANNED: {"plan": part, "commit": "c0ffee", "version": "v1.2"}})}
    identity, text = identity_of(outcomes), written(extension, outcomes)
    assert [one for one in (identity.id, "shop", "c0ffee", "v1.2", identity.digests["c1"]) if one not in text] == []


def test_the_terminal_has_the_first_few_risks_and_is_silent_if_none_were_sought():
    deletions = [change(f"\x1b{n}", "deleted") for n in range(5)]
    assert risk_lines({"c1": outcome(changed=True, **{PLANNED: {"changes": deletions}})}) == [
        "Risks: Deletions 5.",
        *(f"  Deletions: ConfigMap x/ {n} on c1" for n in range(3)),
        "  Deletions: 2 more; hubspoke_plan lists them all",
    ]
    assert (risk_lines({"c1": planned()}), risk_lines({"c1": outcome(changed=True)})) == (["No risk was found."], [])
