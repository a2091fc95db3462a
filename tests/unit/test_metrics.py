"""The .prom report and the example alerts, as Prometheus's own tool judges them."""

import shutil
import subprocess

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.fleet import Unlisted, fleet_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.metrics import metrics_of
from support.ansible import ROOT
from support.outcomes import failing, outcome, pause, work

LAST = "hubspoke_work_last_success_timestamp_seconds"
ROLLBACK = {"project": "default", "release": 4, "works": ["web"], "held": ["web"]}
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool, from Prometheus")


def metrics(now, outcomes, earlier="", unlisted=()):
    return metrics_of(now, fleet_of(outcomes, is_status=True), unlisted, earlier) + "\n"


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def promtool(*arguments, stdin=""):
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_last_success_outlasts_a_failure_a_pause_and_an_outage():
    first = metrics(100, {name: outcome(work(), work("db")) for name in ("a", "b")})
    failed = outcome(work(), work("db"), work("new", applied=False), work("held", paused=True), **failing("no"))
    second = samples(metrics(200, {"a": failed, "b": outcome(msg="silent", reachable=False)}, first))
    assert {series.removeprefix(LAST): value for series, value in second.items() if series.startswith(LAST)} == {
        '{cluster="a",work="web",project="default"}': "100",
        '{cluster="a",work="db",project="default"}': "200",
        '{cluster="a",work="new",project="default"}': "0",
        '{cluster="a",work="held",project="default"}': "0",
        '{cluster="b",work="web",project="default"}': "100",
        '{cluster="b",work="db",project="default"}': "100",
    }
    assert second['hubspoke_cluster_reachable{cluster="b"}'] == "0"


@needs_promtool
def test_promtool_accepts_the_metrics_and_each_alert_fires_on_them(tmp_path):
    outcomes = {
        "a": outcome(work(health="failed", drifted=["x", "y"], synced=False, paused=False), unpublished=["new"]),
        "b": outcome(work(health="failed", drifted=["x"], paused=True), pauses=[pause()]),
        "c": outcome(msg="silent", reachable=False),
        "e": outcome(work(), rollbacks=[ROLLBACK], stopped_rollouts={"shop": "It has failed."}),
    }
    promtool("check", "metrics", stdin=metrics(1, outcomes | {'x"} 1\n\\': outcome(work('"'))}))
    series = samples(metrics(10**9, outcomes, unlisted=[Unlisted("d", [])]))
    expected = {
        "WorkUnhealthy": "a",
        "WorkDrifted": "a",
        "ClusterSilent": "c",
        "PauseForgotten": "b",
        "ClusterUnlisted": "d",
        "ReleaseRolledBack": "e",
        "RolloutStopped": "e",
    }
    assert series['hubspoke_work_held{cluster="e",work="web",project="default"}'] == "1"
    firing = [
        {"labels": f'{{alertname="Hubspoke{alert}",cluster="{cluster}"}}', "value": 1}
        for alert, cluster in expected.items()
    ]
    test = {
        "interval": "5m",
        "input_series": [{"series": name, "values": f"{value}+0x320"} for name, value in series.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname, cluster) (ALERTS{alertstate="firing"})',
                "eval_time": "26h",
                "exp_samples": firing,
            }
        ],
    }
    suite = {"rule_files": [str(ROOT / "examples/alerts.yml")], "evaluation_interval": "5m", "tests": [test]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", tmp_path / "test.yml")
