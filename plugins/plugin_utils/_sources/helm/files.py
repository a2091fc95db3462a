"""Read the files of a chart directory or archive, as Helm loads them."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable
from fnmatch import translate
from typing import BinaryIO

from ....module_utils._kube.errors import InputError

Files = dict[str, bytes]

MAX_CHART_BYTES = 100 * 1024 * 1024  # Helm's own limit
MAX_FILES = 20_000
IGNORE_FILE = ".helmignore"


class SizeBudget:
    """Limit the total size and number of files of a chart and all its subcharts."""

    def __init__(self) -> None:
        self.size, self._count = MAX_CHART_BYTES, MAX_FILES

    def spend(self, size: int) -> None:
        self.size -= size
        self._count -= 1
        if self.size < 0 or self._count < 0:
            raise InputError(
                f"it holds more than {MAX_CHART_BYTES >> 20} MiB or {MAX_FILES:,} files. "
                f"List what is no part of the chart in {IGNORE_FILE}."
            )


def read_file(path: str, size_budget: SizeBudget) -> bytes:
    try:
        if not os.path.isfile(path):
            raise InputError(f"{path} is not a regular file. Remove it, or list it in {IGNORE_FILE}.")
        size_budget.spend(os.path.getsize(path))
        with open(path, "rb", buffering=0) as file:
            return file.readall().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from None


def read_directory(root: str, size_budget: SizeBudget, check: Callable[[str], object]) -> Files:
    """Read a chart directory. `check` refuses a path that must not be followed."""
    for name in ("", "Chart.yaml", IGNORE_FILE):
        check(os.path.join(root, name))
    if not os.path.exists(os.path.join(root, "Chart.yaml")):
        raise InputError(f"{root} has no Chart.yaml. Give the directory that holds it.")
    rules = os.path.join(root, IGNORE_FILE)
    is_ignored = _ignoring(os.fsdecode(read_file(rules, size_budget)) if os.path.exists(rules) else "")
    files, pending = {}, [""]
    try:
        while pending:
            prefix = pending.pop()
            for entry in list(os.scandir(os.path.join(root, prefix))):
                name, is_link = prefix + entry.name, entry.is_symlink()
                is_directory = os.path.isdir(entry) if is_link else entry.is_dir()  # through links, as in Helm
                if entry.name == ".git" or name == IGNORE_FILE or is_ignored(name, is_directory):
                    continue
                if is_link:
                    check(entry.path)
                if is_directory:
                    size_budget.spend(0)
                    pending.append(f"{name}/")
                else:
                    files[name] = read_file(entry.path, size_budget)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read ({error.strerror}).") from None
    return files


def read_archive(content: bytes, name: str, size_budget: SizeBudget) -> Files:
    files = {}
    try:
        # Unzipped first, so that the limit also holds for what tar's headers claim.
        packed = gzip.GzipFile(fileobj=io.BytesIO(content)).read(size_budget.size + 1)
        size_budget.spend(len(packed))
        with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
            for member in archive:
                size_budget.spend(member.size if member.issparse() else 0)
                if member.isfile() and (file := archive.extractfile(member)):
                    path = posixpath.normpath(member.name.replace("\\", "/").partition("/")[2])
                    files[path] = file.read().removeprefix(codecs.BOM_UTF8)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error, tarfile.TarError):
        raise InputError(f"{name} is not a whole chart archive. Make it with `helm package`.") from None
    return files


def write_archive(files: Files, file: BinaryIO) -> None:
    """Pack a chart's files as `helm package` does."""
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(f"chart/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _ignoring(text: str) -> Callable[[str, bool], bool]:
    """Compile a .helmignore into a predicate. Unlike git's, a rule with `!` ignores all that it does not match."""
    rules = []
    for line in [*map(str.strip, text.splitlines()), "templates/.?*"]:
        if line and not line.startswith("#"):
            pattern = line.removeprefix("!").removesuffix("/")
            glob = re.sub(r"\\(.)", r"[\1]", pattern.removeprefix("/").replace("[^", "[!"))
            # A wildcard matches no slash, so a rule that has slashes applies at one depth.
            depth = glob.count("/") if "/" in pattern else None
            rules.append((re.compile(translate(glob)).match, depth, line.endswith("/"), line.startswith("!")))

    def is_ignored(path: str, is_directory: bool) -> bool:
        name, own_depth = path.rpartition("/")[2], path.count("/")
        for match, depth, wants_directory, is_negated in rules:
            applies = (is_directory or not wants_directory) and depth in (None, own_depth)
            if bool(applies and match(name if depth is None else path)) != is_negated:
                return True
        return False

    return is_ignored
