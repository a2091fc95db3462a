"""Unpacking an artifact's layers."""

import gzip
import io
import os
import random
import tarfile
from contextlib import suppress

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories import archive
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories.model import BAD_LINK

FILE, LINK, DIRECTORY = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE


def tar(*members):
    """Pack members, each a name, a type, and a content or target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as file:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type, member.size, member.linkname = (kind, len(text), "") if kind == FILE else (kind, 0, text)
            file.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def unpack(root, *layers):
    root.mkdir(parents=True)
    unpacker = archive.Unpacker(str(root))
    for layer in layers:
        unpacker.add_archive(gzip.compress(layer, 1))
    unpacker.finish()


def test_links_inside_are_kept_and_others_lead_nowhere(tmp_path):
    (tmp_path / "private").write_text("private")
    links = {"in": "d/a", "up": "../private", "absolute": str(tmp_path / "private"), "here": ".", "by": "here/.."}
    unpack(tmp_path / "root", tar(("./d/a", FILE, "text"), *((name, LINK, to) for name, to in links.items())))
    assert (tmp_path / "root/in").read_text() == "text"
    assert {os.readlink(tmp_path / "root" / name) for name in ("up", "absolute", "by")} == {BAD_LINK}


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (tar(("../a", FILE, "")), "could lead out"),
        (tar(("/dev/null/a", FILE, "")), "could lead out"),
        (tar(("a\\b", FILE, "")), "could lead out"),
        (tar(("a/" * 101 + "b", FILE, "")), "too long or too deep"),
        (tar(("a" * 256, FILE, "")), "too long or too deep"),
        (tar(("a", FILE, ""), ("b", tarfile.LNKTYPE, "a")), "hard link"),
        (tar(("a", tarfile.FIFOTYPE, "")), "a device"),
        (tar(("a", FILE, "1"), ("./a", FILE, "2")), "twice"),
        (tar(("a", LINK, ".."), ("a/b", FILE, "")), "twice"),
        (tar(("a", FILE, "1"), ("b", FILE, "2"))[:1024], "not a whole"),
        (tar(("a", FILE, "1"), ("b", FILE, "2")).replace(b"b\0\0", b"c\0\0"), "not a whole"),
        (b"kind: ConfigMap", "not a whole"),
        (tar(("a", FILE, "x" * 2**20)), "more than 1 MiB"),
        (tar(*((f"{number}/a", FILE, "") for number in range(6))), "10 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused(tmp_path, monkeypatch, layer, cause):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(archive, "MAX_FILES", 10)
    with pytest.raises(InputError, match=cause):
        unpack(tmp_path / "root", layer)
    assert os.listdir(tmp_path) == ["root"]


def test_no_archive_writes_or_leads_outside(tmp_path):
    chance, finished = random.Random(1), 0

    def path(*parts):
        return "/".join(chance.choices(parts, k=chance.randint(1, 3)))

    for number in range(300):
        root = tmp_path / str(number) / "1/2/3/root"
        kinds = chance.choices([FILE, LINK, LINK, DIRECTORY], k=4)
        members = [(path("a", "b", "c", "."), kind, path("a", "b", ".", "..")) for kind in kinds]
        with suppress(InputError):
            unpack(root, tar(*members[:2]), tar(*members[2:]))
            finished += 1
            assert all(one.resolve().is_relative_to(root) for one in root.rglob("*") if os.path.exists(one))
        assert all(one.is_relative_to(root) or root.is_relative_to(one) for one in (tmp_path / str(number)).rglob("*"))
    assert finished > 50
