"""Keep what was fetched, by commit or digest, for later and parallel runs.

An entry is a directory. It has its content in `files`, which appears by a rename, and in `summary` a size and a digest
of the listing. Each process that reads it holds a shared lock on `use` until it ends, and eviction needs that lock
alone. The kernel releases the locks of a killed run.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ....module_utils._kube.errors import InputError
from ... import _run_store
from ..context import Context

MAX_CACHE_BYTES = 2 * 1024**3
_BLOCK = 4096
_held: dict[Path, int] = {}  # a descriptor of `use`, by entry


def cached(context: Context, key: str, fill: Callable[[str], None]) -> str:
    """Return the directory for a key that names fixed content. If there is none, `fill` writes into an empty one."""
    try:
        entry = _root(context) / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
        _hold(entry)
        with (entry / "fill").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_intact(entry):
                _fill(entry, fill)
                _evict(entry.parent)
    except OSError as error:
        raise InputError(
            f"The cache of repositories cannot be written ({error.strerror}). "
            "Make room, or set XDG_CACHE_HOME to another directory."
        ) from None
    return str(entry / "files")


def hold(path: str) -> bool:
    """Keep a directory that another process got from `cached` until this one ends. Tell whether it is still there."""
    entry = re.match(r".*?/repositories-1/[0-9a-f]{32}(?=/files)", path)
    try:
        if entry:
            _hold(Path(entry[0]))
    except OSError:
        return False
    return os.path.isdir(path)


def _root(context: Context) -> Path:
    home = context.environ.get("HOME") or os.path.expanduser("~")
    base = context.environ.get("XDG_CACHE_HOME", "")
    root = Path(base if os.path.isabs(base) else os.path.join(home, ".cache"), "hubspoke", "repositories-1")
    with suppress(OSError):
        if root.is_absolute():
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = root.stat()
            # Whoever else can write there could change what is delivered.
            if status.st_uid == os.geteuid() and not status.st_mode & 0o022 and os.access(root, os.W_OK):
                return root.resolve()
    return _run_store.directory().resolve() / root.name


def _hold(entry: Path) -> None:
    while not (entry in _held and _is_current(_held[entry], entry)):  # it may be evicted while we wait
        entry.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            descriptor = os.open(entry / "use", os.O_RDWR | os.O_CREAT, 0o600)
        except FileNotFoundError:
            continue
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        _held[entry] = descriptor
    os.utime(entry / "use")


def _is_current(descriptor: int, entry: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(entry / "use"))
    except FileNotFoundError:
        return False


def _is_intact(entry: Path) -> bool:
    """Notice files that a cleaner, an editor or a crash has changed, since a missing manifest would be pruned."""
    try:
        return (entry / "summary").read_bytes() == _summary(str(entry / "files"))
    except OSError:
        return False


def _summary(root: str) -> bytes:
    digest, size, pending = hashlib.sha256(), 0, [root]
    while pending:
        with os.scandir(pending.pop()) as listing:
            for one in sorted(listing, key=lambda one: one.name):
                status = one.stat(follow_symlinks=False)
                facts = (status.st_size, int(status.st_mtime)) if one.is_file(follow_symlinks=False) else (0, 0)
                digest.update(os.fsencode(f"{one.path[len(root) :]}\0{facts}\0"))
                size += (facts[0] // _BLOCK + 1) * _BLOCK
                pending += [one.path] if one.is_dir(follow_symlinks=False) else []
    return f"{size} {digest.hexdigest()}".encode()


def _fill(entry: Path, fill: Callable[[str], None]) -> None:
    (entry / "summary").unlink(missing_ok=True)
    for leftover in filter(Path.is_dir, entry.iterdir()):
        shutil.rmtree(leftover, ignore_errors=True)
    draft = tempfile.mkdtemp(prefix="draft-", dir=entry)  # a killed run's program may still write to its own
    try:
        fill(draft)
        os.rename(draft, entry / "files")
        (entry / "summary").write_bytes(_summary(str(entry / "files")))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _evict(root: Path) -> None:
    """Remove what killed runs have left, and then the entries used longest ago, until the rest fits."""
    entries = []
    for entry in root.iterdir():
        try:
            size = int((entry / "summary").read_bytes().partition(b" ")[0])
            entries.append(((entry / "use").stat().st_mtime, size, entry))
        except (OSError, ValueError):
            _remove(entry)
    total = sum(size for _, size, _ in entries)
    for _, size, entry in sorted(entries):
        if total > MAX_CACHE_BYTES and _remove(entry):
            total -= size


def _remove(entry: Path) -> bool:
    try:
        with (entry / "use").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not _is_current(lock.fileno(), entry):
                return False
            (entry / "summary").unlink(missing_ok=True)
            shutil.rmtree(entry.rename(entry.with_name(f"evicted-{uuid.uuid4().hex}")), ignore_errors=True)
    except OSError:
        return False
    return True
