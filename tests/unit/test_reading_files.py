"""Which files a path stands for."""

import os

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.files import manifest_files, read_file
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.limits import MAX_BYTES


def create(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("a: 1")


def found(root):
    return [os.path.relpath(path, root) for path in manifest_files(str(root))]


def test_a_file_of_any_name_is_itself(tmp_path):
    create(tmp_path, "app.txt")
    assert [read_file(path) for path in manifest_files(str(tmp_path / "app.txt"))] == [b"a: 1"]


def test_a_directory_gives_its_manifests_depth_first_by_name(tmp_path):
    create(tmp_path, "z.json", "a.yaml", "a/b.yml", "B.YAML", "README.md", ".git/c.yaml")
    assert found(tmp_path) == ["B.YAML", "a/b.yml", "a.yaml", "z.json"]


def test_a_mounted_config_map_gives_each_file_once(tmp_path):
    create(tmp_path, "..2024/a.yaml", "..2024/sub/b.yaml")
    for link, target in {"..data": "..2024", "a.yaml": "..data/a.yaml", "sub": "..data/sub"}.items():
        (tmp_path / link).symlink_to(target)
    assert found(tmp_path) == ["a.yaml", "sub/b.yaml"]


def test_links_neither_loop_nor_repeat_a_file(tmp_path):
    create(tmp_path, "app/a.yaml", "other.yaml")
    for link, target in {"loop": ".", "up": "..", "b.yaml": "a.yaml", "self": "self"}.items():
        (tmp_path / "app" / link).symlink_to(target)
    assert found(tmp_path / "app") == ["a.yaml"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("kustomization.yaml", "`kustomize`"), ("sub/Chart.yaml", "`helm`"), ("notes.txt", "holds no .yaml")],
)
def test_a_directory_that_is_not_plain_manifests_is_refused(tmp_path, name, message):
    create(tmp_path, name)
    with pytest.raises(InputError, match=message):
        found(tmp_path)


@pytest.mark.parametrize("function", [manifest_files, read_file])
@pytest.mark.parametrize("name", ["missing", "nul\0"])
def test_a_missing_path_is_refused(tmp_path, function, name):
    with pytest.raises(InputError, match="cannot be read"):
        function(str(tmp_path / name))


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read every directory")
def test_an_unreadable_subdirectory_is_not_skipped(tmp_path):
    create(tmp_path, "a.yaml")
    (tmp_path / "locked").mkdir(mode=0)
    with pytest.raises(InputError, match="locked: cannot be read"):
        found(tmp_path)
    (tmp_path / "locked").rmdir()


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.yaml")
    with pytest.raises(InputError, match="not a regular file"):
        read_file(str(tmp_path / "a.yaml"))


def test_an_oversized_file_is_refused(tmp_path):
    create(tmp_path, "a.yaml")
    os.truncate(tmp_path / "a.yaml", MAX_BYTES + 1)
    with pytest.raises(InputError, match="32 MiB"):
        read_file(str(tmp_path / "a.yaml"))
