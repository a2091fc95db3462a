"""Which run this is, who started it, and from which version."""

import subprocess

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs.identity import run_identity
from support.runs import begin_run


@pytest.fixture
def new_run(tmp_path_factory, monkeypatch):
    def start():
        begin_run(tmp_path_factory.mktemp("run"))

    start()
    return start


def git(directory, *args):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", "-C", directory, *settings, *args], check=True, capture_output=True)


def test_a_run_has_one_id_and_awx_names_the_rest(new_run, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "local")
    monkeypatch.setenv("AWX_HOST", "https://awx.example.com/")
    first = run_identity({}, [str(tmp_path)])
    assert first == {"id": first["id"], "by": "local", "url": ""}
    job = {"awx_user_name": "operator", "awx_project_revision": "abcdef0123", "awx_job_id": 7}
    told = {"by": "operator", "version": "abcdef0", "commit": "abcdef0123"}
    assert run_identity(job, [str(tmp_path)]) == first | told | {"url": "https://awx.example.com/#/jobs/playbook/7"}
    new_run()
    assert run_identity({}, [str(tmp_path)])["id"] != first["id"]


def test_git_is_asked_once_a_run_and_may_have_no_answer(new_run, tmp_path, monkeypatch):
    def told(given=None):
        found = run_identity({}, ["/", str(tmp_path / "playbooks")], given)
        return found.get("version", ""), len(found.get("commit", "")), found.get("message", "")

    (tmp_path / "playbooks").mkdir()
    git(tmp_path, "init")
    assert told() == ("", 0, "")
    git(tmp_path, "commit", "--allow-empty", "--message", "First of all\n\nMore")
    git(tmp_path, "tag", "v1")
    assert told() == ("", 0, "")
    new_run()
    assert told() == ("v1", 40, "First of all")
    assert told({"version": 2, "message": "x" * 600, "commit": None}) == ("2", 40, "x" * 500)
    new_run()
    monkeypatch.setenv("PATH", "")
    assert told() == ("", 0, "")


@pytest.mark.parametrize("version", [1.10, True, ["1"], "v" * 501])
def test_a_version_that_yaml_may_have_changed_is_refused(new_run, version):
    with pytest.raises(InputError, match="`version` of `hubspoke_release_info`"):
        run_identity({}, [], {"version": version})


def test_uncommitted_changes_are_not_the_clean_version(new_run, tmp_path):
    def told():
        new_run()
        found = run_identity({}, [str(tmp_path)], read=[str(tmp_path / "manifests")])
        return found["version"], found.get("is_inexact", False)

    (tmp_path / "manifests").mkdir()
    (tmp_path / "manifests/a.yaml").write_text("one")
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "--message", "First")
    git(tmp_path, "tag", "v1")
    (tmp_path / "report.html").touch()
    assert told() == ("v1", False)
    (tmp_path / "manifests/b.yaml").touch()
    assert told() == ("v1-dirty", True)
    (tmp_path / "manifests/b.yaml").unlink()
    (tmp_path / "manifests/a.yaml").write_text("two")
    assert told() == ("v1-dirty", True)


@pytest.mark.parametrize(
    ("branch", "expected"),
    [("main", ("aaaaaaa", "a" * 40, False)), ("b" * 40, ("bbbbbbb", "b" * 40, False)), ("fix", ("fix", "", True))],
)
def test_an_awx_job_from_another_branch_is_not_the_projects_commit(new_run, branch, expected):
    job = {"awx_project_revision": "a" * 40, "awx_project_scm_branch": "main", "awx_job_scm_branch": branch}
    found = run_identity(job, [])
    assert (found["version"], found.get("commit", ""), found.get("is_inexact", False)) == expected
