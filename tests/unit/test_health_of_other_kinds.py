"""The conventions for kinds that we do not know, and users' scripts."""

import codecs
import time

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._health.assess import script_for, scripted_health
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.objects import awaits_first_status, health_of
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.health_scripts import read_health_scripts


def widget(**status):
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"generation": 2}, "status": status}


def having(*texts, **more):
    """Each text is TYPE STATUS [REASON]."""
    return {"conditions": [dict(zip(("type", "status", "reason"), one.split(), strict=False)) for one in texts], **more}


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (having("Available False NoPods"), "Available is False: NoPods"),
        (having("DatabaseReady Unknown"), "DatabaseReady is Unknown"),
        (having("Ready True", "Synced False"), "Synced is False"),
        (having("Ready True", "Degraded True"), "Degraded is True"),
        (having("NotReady True"), "NotReady is True"),
        (having("Unavailable True"), "Unavailable is True"),
        (having("InvalidSpec True"), "InvalidSpec is True"),
        (having("example.com/SyncFailed True"), "example.com/SyncFailed is True"),
        (having("Progressing False RolloutAborted"), "Progressing is False: RolloutAborted"),
        ({"parents": [having("Accepted True"), having("Accepted False")]}, "Accepted is False"),
        ({"phase": "Failed", "message": "no disk"}, "its phase is Failed: no disk"),
        ({"state": "CREATE_IN_PROGRESS"}, "its state is CREATE_IN_PROGRESS"),
        ({"phase": "Ready", "health": "red"}, "its health is red"),
        ({"health": {"status": "Degraded"}}, "its health is Degraded"),
        ({"applicationState": {"state": "FAILED"}}, "its applicationState is FAILED"),
        ({"ready": False}, "not ready"),
    ],
)
def test_a_error_holds_a_wait_and_never_ends_it(status, cause):
    assert health_of(widget(**status)) == ("Progressing", cause)


@pytest.mark.parametrize(
    "status",
    [
        {},
        having("Ready True", "BackupReady False", "LastBackupFailed True"),
        having("Degraded False NoErrors", "Progressing False AsExpected", "Paused False", "Active False"),
        having("NoErrors True", "FailureDomainsReady True"),
        having("ScalingActive False FailedGetResourceMetric"),
        having("Available True", backupStatus="Failed"),
        {
            "conditions": [
                *having("Ready True")["conditions"],
                {"type": "Failed", "status": "True", "observedGeneration": 1},
            ]
        },
        {"lastBackupStatus": "Failed", "history": [{"status": "failed"}]},
        {"status": "Recovered from the last error"},
        {"phase": "Running", "ready": 0, "observedGeneration": "7c9f5d"},
        {"conditions": [None, "Ready", {}, {"type": 3}, {"type": "3"}], "state": 2, "phase": "", "": [1]},
    ],
)
def test_what_is_no_error(status):
    assert health_of(widget(**status)).state == "Healthy"


@pytest.mark.parametrize(("age", "is_awaited"), [(2, True), (-2, True), (60, False), (-3600, False)])
def test_a_first_status_is_awaited_briefly_whatever_the_clocks_say(age, is_awaited):
    obj = {"metadata": {"creationTimestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))}}
    assert (awaits_first_status(obj), awaits_first_status({**obj, "status": {}})) == (is_awaited, False)


@pytest.mark.parametrize(
    ("group", "kind", "place"),
    [
        ("s3.cloud.io", "Bucket", "s3.cloud.io/Bucket"),
        ("s3.cloud.io", "Policy", "_.cloud.io/_"),
        ("iam.aws.cloud.io", "Role", "_.cloud.io/_"),
        ("example.com", "BigWidget", "example.com/*Widget"),
        ("", "Service", "Service"),
        ("cloud.io", "Bucket", ""),
        ("example.com", "Service", ""),
        ("example.com", "Pod", ""),
    ],
)
def test_which_script_is_for_a_kind(group, kind, place):
    places = ("s3.cloud.io/_", "s3.cloud.io/Bucket", "_.cloud.io/_", "example.com/*Widget", "Service", "_Pod")
    assert script_for(dict.fromkeys(places, ""), group, kind) == place


def judged(script, obj=None):
    return scripted_health({"_/_": script, "_": script}, obj or widget(phase="Up"))


@pytest.mark.parametrize(
    ("script", "state", "cause"),
    [
        ("return {status = 'Healthy'}", "Healthy", ""),
        ("return {status = 'Degraded', message = obj.status.phase:lower()}", "Failed", "up"),
        ("return {status = 'Suspended'}", "Progressing", "_/_/health.lua says Suspended"),
        (
            "goto done; error('x'); ::done:: return {status = 'Degraded', message = table.getn({1}) .. ''}",
            "Failed",
            "1",
        ),
        ("return {status = 'Unknown', message = require('os').date('%H', 0)}", "Progressing", "00"),
        ("hs = {status = 'Healthy'}", "Progressing", "must return a table whose status is"),
        ("return {status = 'healthy'}", "Progressing", "must return a table whose status is"),
        ("return (", "Progressing", "_/_/health.lua is broken: script:1: unexpected symbol"),
        ("return obj.spec.size", "Progressing", "is broken: it raises an error (script:1: attempt to index field"),
        ("::again:: goto again", "Progressing", "more than 1 second"),
    ],
)
def test_what_a_script_says(script, state, cause):
    health = judged(script)
    assert health.state == state
    assert cause in health.cause


@pytest.mark.parametrize("dialect", ["", "::label::"])
def test_a_script_sees_no_secret_and_nothing_of_the_machine(dialect):
    names = "io or python or debug or package or load or loadstring or dofile or os.getenv or os.execute or os.remove"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {}, "data": {"key": "aHVudGVyMg=="}}
    script = f"{dialect} return {{status = 'Degraded', message = tostring({names}) .. obj.data.key}}"
    assert judged(script, secret).cause == "nil(hidden)"


def write(root, place, content):
    (root / place).mkdir(parents=True)
    (root / place / "health.lua").write_bytes(content)


def test_scripts_are_read_as_windows_saves_them(tmp_path):
    write(tmp_path, "example.com/Widget", codecs.BOM_UTF8 + b"-- caf\xc3\xa9\r\nreturn {status = 'Healthy'}\r\n")
    for place in ("Service", ".git/Widget", "example.com/Widget/testdata"):
        write(tmp_path, place, b"")
    scripts = read_health_scripts(str(tmp_path))
    assert sorted(scripts) == ["Service", "example.com/Widget"]
    assert scripted_health(scripts, widget()).state == "Healthy"


@pytest.mark.parametrize(
    ("place", "content", "complaint"),
    [
        ("../elsewhere", b"", "scripts cannot be read"),
        ("too/deep/Widget", b"", "holds no script"),
        ("example.com", b"", "example.com/health.lua is for no kind"),
        ("example.com/Widget", "return {}".encode("utf-16"), "Widget/health.lua is not UTF-8"),
    ],
)
def test_a_wrong_directory_is_refused(tmp_path, place, content, complaint):
    write(tmp_path, place.removeprefix("../") if ".." in place else f"scripts/{place}", content)
    with pytest.raises(InputError, match=complaint):
        read_health_scripts(str(tmp_path / "scripts"))
