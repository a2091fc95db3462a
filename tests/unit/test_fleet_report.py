"""The fleet's table, artifacts and files."""

import json
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.files import write_file
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.fleet import Unlisted, fleet_of, stats_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.formats import REPORT
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.lines import failure_lines, result_lines
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.table import table_lines
from support.outcomes import HOSTILE, failing, outcome, pause, work


def change(name, outcome, code=""):
    identity = {"kind": "Job", "namespace": "x", "name": name, "work": "web"}
    return {**identity, "outcome": outcome, "reason": "why", "code": code}


def table(outcomes, is_status=False, unlisted=()):
    return [" ".join(line.split()) for line in table_lines(fleet_of(outcomes, is_status=is_status), unlisted)]


class Page(HTMLParser):
    def __init__(self, path, outcomes):
        super().__init__()
        self.tags, self.texts = set(), []
        write_file(REPORT, path, outcomes, is_status=True)
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_table_shows_each_state():
    outcomes = {
        "a": outcome(work(drifted=["ConfigMap x/y"], version="v2", synced=False), unpublished=["new"]),
        "b": outcome(work(), msg="b: broken", rolled_back={"web": 2}),
        "c": outcome(msg="silent", reachable=False),
        "d": None,
        "e": outcome(work(paused=True, synced=True), pauses=[pause("web")]),
    }
    assert table(outcomes, unlisted=[Unlisted("f", ["old"])]) == [
        "Failed: b, c. The causes are printed above.",
        "CLUSTER WORK APPLIED AVAILABLE HEALTHY DRIFTED RELEASE VERSION SYNCED NOTE",
        "a web yes yes yes 1 3 v2 NO",
        "a new - - - - - - NO not published",
        "b web yes yes yes - 3 - - rolled back to release 3",
        "b - - - - - - - - (failed)",
        "c - - - - - - - - (unreachable)",
        "d - - - - - - - - (skipped)",
        "e web yes yes yes - 3 - yes paused",
        "f old - - - - - - - (not in the inventory)",
        "e: work web is paused by operator until it is resumed: a hotfix",
        "Waited for: available.",
    ]


def test_a_large_fleet_has_equal_rows_folded_and_the_odd_ones_named():
    outcomes = {f"c{n}": outcome(work(release=n % 10 + 1, version="v2"), work("db")) for n in range(200)}
    outcomes["c7"] = outcome(work(version="v1"), work("db"))
    outcomes |= {f"c{n}": outcome(work(health="failed"), work("db"), **failing(f"c{n} broke")) for n in range(10, 18)}
    assert table(outcomes)[:-1] == [
        "c10, c11, c12 and 5 more: CLUSTER broke",
        "CLUSTER WORK APPLIED AVAILABLE HEALTHY DRIFTED RELEASE VERSION SYNCED NOTE",
        "200 clusters db yes yes yes - 3 - -",
        "191 clusters web yes yes yes - 1..10 v2 -",
        "8 clusters web yes yes FAILED - 3 - - (failed): c10, c11, c12, c13, c14, c15 and 2 more",
        "c7 web yes yes yes - 3 v1 -",
    ]


def test_what_many_objects_fail_for_is_one_line_after_the_others(tmp_path):
    effects = [{"work": "web", "object": f"Job j{n}", "text": f"work web, Job j{n}: held back"} for n in range(39)]
    result = {"msg": "It failed.", "failures": [*effects, {"work": "web", "object": "Job x", "text": "Job x: a typo"}]}
    told = ["Job x: a typo", "work web, Job j0, Job j1, Job j2 and 36 more: held back"]
    assert failure_lines("c1", result) == ["c1 failed:", *(f"- {text}" for text in told)]
    outcomes = {name: outcome(work(), **result) for name in ("c1", "c2")}
    assert table(outcomes)[:2] == [f"c1, c2: {text}" for text in told]
    texts = [text for text in Page(tmp_path / "f.html", outcomes).texts if text in (*told, "c1, c2", "Cluster")]
    assert texts == [told[0], "c1, c2", told[1], "c1, c2", "Cluster"]


def test_text_stays_text_in_markdown(tmp_path):
    broken = work(health="failed", version=HOSTILE, problems=[HOSTILE + "\n# more"])
    write_file(REPORT, tmp_path / "f.md", {"c1": outcome(broken, pauses=[pause(reason=HOSTILE)])})
    tokens = MarkdownIt("commonmark").enable("table").parse((tmp_path / "f.md").read_text())
    spans = [span for token in tokens for span in token.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert [span.type for span in spans if HOSTILE in span.content] == ["code_inline"] * 3
    assert [sum(token.type == kind for token in tokens) for kind in ("heading_open", "td_open")] == [1, 10]


@pytest.mark.parametrize(("count", "lines"), [(1, 1), (9, 5)])
def test_causes_are_grouped_and_bounded(count, lines):
    problems = [f"work web, Job x/j{index}: failed" for index in range(count)]
    broken = work(health="failed", problems=problems)
    outcomes = {f"c{index}": outcome(broken, **failing(*problems)) for index in range(200)}
    causes = table(outcomes)[:-3]
    assert causes[0] == "c0, c1, c2 and 197 more: work web, Job x/j0: failed"
    assert len(causes) == lines


def test_a_failure_is_one_cause_though_the_works_status_repeats_it():
    broken = work(health="failed", problems=["work web, Job x/j: refused"])
    [cluster] = fleet_of({"a": outcome(broken, **failing("late: work web, Job x/j: refused"))}, is_status=False)
    assert cluster.as_data()["causes"] == [{"work": "web", "text": "late: work web, Job x/j: refused"}]


def test_the_page_blames_the_work_that_failed_and_not_one_that_is_named(tmp_path):
    page = Page(tmp_path / "f.html", {"a": outcome(work("app"), work("db"), **failing("work app waits", work="db"))})
    assert [text for text in page.texts if text in ("app", "db")] == ["db", "app"]


def test_notes_tell_what_runs(tmp_path):
    works = (work("refused", running=2), work("current", running=3), work("new", running=0))
    outcomes = {"a": outcome(*works, **failing("no", work="refused"))}
    assert table(outcomes)[2:5] == [
        "a refused yes yes yes - 3 - - (failed) the earlier release runs",
        "a current yes yes yes - 3 - -",
        "a new yes yes yes - 3 - -",
    ]
    notes = [text for text in Page(tmp_path / "f.html", outcomes).texts if text.startswith("work ")]
    assert notes == ["work refused: the earlier release runs"]


def test_the_table_names_projects_only_where_there_are_several():
    assert table({"a": outcome(work(project="shop"), work("db"))})[:3] == [
        "CLUSTER PROJECT WORK APPLIED AVAILABLE HEALTHY DRIFTED RELEASE VERSION SYNCED NOTE",
        "a shop web yes yes yes - 3 - -",
        "a default db yes yes yes - 3 - -",
    ]
    assert "PROJECT" not in table({"a": outcome(work(project="shop"))})[0]


def test_lines_go_by_codes_and_tell_a_failed_object_once():
    objects = [change("a", "kept", "foreign"), change("b", "kept"), change("c", "created", "promoted")]
    objects += [change("told", "failed"), change("untold", "failed")]
    result = {"failed": True, "objects": objects, **failing("refused", subject="Job x/told")}
    assert result_lines("c1", result) == ["c1: kept Job x/b (why)", "c1: promoted Job x/c", "c1: failed Job x/untold"]
    assert failure_lines("c1", result) == ["c1: refused"]


def test_many_failures_are_listed_up_to_a_limit():
    lines = failure_lines("c1", {"failed": True, **failing(*map(str, range(32)))})
    assert (lines[:2], lines[-2:]) == (["c1 failed:", "- 0"], ["- 29", "- and 2 more"])


@pytest.mark.parametrize(
    ("checked", "is_status", "told"), [("available", False, 0), ("healthy", False, 1), ("none", True, 1)]
)
def test_slowness_is_one_line_and_only_when_health_matters(checked, is_status, told):
    slow = outcome(work(health="progressing", problems=["one", "two"]), checked=checked)
    assert table({"a": slow}, is_status)[:-3] == ["a: not healthy yet: one (and 1 more)"] * told


def test_slices_share_no_artifact_key():
    names = ["a-b", "a_b", "a.b", "A-b"]
    keys = {key for name in names for key in stats_of(fleet_of({name: None}, is_status=False))["data"]}
    assert len(keys) == len(names)
    assert all(key.isidentifier() for key in keys)


def test_text_from_clusters_stays_text_on_the_page(tmp_path):
    page = Page(tmp_path / "f.html", {HOSTILE: outcome(work(HOSTILE, "failed", problems=[HOSTILE, "\ud800"]))})
    assert not page.tags & {"script", "img", "link"}
    assert page.texts.count(HOSTILE) == 5


def test_the_page_puts_failures_first(tmp_path):
    outcomes = {"c10": outcome(work()), "c2": outcome(work()), "y": None, "z": outcome(work(health="failed"))}
    assert [text for text in Page(tmp_path / "f.html", outcomes).texts if text in outcomes] == ["z", "y", "c2", "c10"]


def test_a_report_leaves_no_draft_behind(tmp_path):
    (tmp_path / "taken.json").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        write_file(REPORT, tmp_path / "taken.json", {})
    write_file(REPORT, tmp_path / "f.json", {})
    assert json.loads((tmp_path / "f.json").read_text())["format_version"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.json", "taken.json"]


def test_foreign_fields_are_told_once_under_the_table():
    added = [{"object": "ConfigMap x/a", "manager": "portal", "fields": [f"data.{key}" for key in "abcd"]}]
    lines = table({name: outcome(work(foreign_fields=added)) for name in ("c1", "c2")}, is_status=True)
    assert "c1, c2: work web, ConfigMap x/a: portal added data.a, data.b, data.c and 1 more" in lines


def test_stages_group_the_table_and_the_files_and_what_the_hub_says_stays_text(tmp_path):
    def staged(stage, position, phase, stop=""):
        return outcome(work(), rollout={"stage": stage, "position": position, "phase": phase, "stop": stop})

    outcomes = {
        "a": staged(HOSTILE, 1, "soaking", stop=HOSTILE),
        "b": staged("canary", 0, "proved"),
        "c": outcome(work()),
    }
    lines = table(outcomes)
    assert (lines[1], lines[5]) == ("-- Stage canary: 1 proved", "-- In no stage")
    assert [line[0] for line in lines[2:7:2]] == ["b", "a", "c"] and lines[4].endswith("soaking")
    plain = Page(
        tmp_path / "plain.html", {"b": staged("canary", 0, "proved", stop="Held."), "a": staged("x", 1, "soaking")}
    )
    assert Page(tmp_path / "fleet.html", outcomes).tags == plain.tags
    write_file(REPORT, tmp_path / "fleet.md", outcomes)
    html = MarkdownIt().enable("table").render((tmp_path / "fleet.md").read_text())
    assert "<script" not in html and "Stage canary: 1 proved" in html


@pytest.mark.parametrize(
    ("phase", "total"), [("proved", "✓ 1 ok"), ("soaking", "… 1 pending"), ("taken-back", "↑ 1 outdated")]
)
def test_a_cluster_is_green_only_with_a_release_that_it_has_proved(tmp_path, phase, total):
    outcomes = {"a": outcome(work(), rollout={"stage": "canary", "position": 0, "phase": phase})}
    assert total in Page(tmp_path / "fleet.html", outcomes).texts
