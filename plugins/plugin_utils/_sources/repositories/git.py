"""Resolve refs of a git repository, and fetch single commits into the cache."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple
from functools import partial
from pathlib import Path

from ....module_utils._kube.errors import InputError
from ... import _run_store
from ..context import Context
from ..lock.model import Pin, RemoteSource
from .cache import cached
from .git_cli import Git, GitError
from .git_signatures import Verifier, new_repository
from .git_tree import write_tree
from .model import Repository

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BRANCHES, _TAGS = "refs/heads/", "refs/tags/"
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")


class _UnsignedError(Exception):
    """No key has signed the tag."""


class GitRemote:
    """Reach one git repository. Where it `asks_once`, all of a run share the first answer about its refs."""

    def __init__(
        self, context: Context, url: str, repository: Repository, timeout: float, *, asks_once: bool = False
    ) -> None:
        self._context, self._url, self._repository = context, url, repository
        self._timeout, self._asks_once = timeout, asks_once

    def versions(self) -> Sequence[str]:
        return _tags(self._refs()[0])

    def resolve(self, source: RemoteSource) -> Pin:
        ref = source.ref or "HEAD"
        if _COMMIT.fullmatch(ref.lower()):
            return Pin(source, ref.lower())
        refs, default_branch = self._refs()
        if source.semver:
            ref = _TAGS + self._highest(source.semver, _tags(refs))
        is_full = ref == "HEAD" or ref.startswith("refs/")
        names = [name for name in ([ref] if is_full else [_TAGS + ref, _BRANCHES + ref]) if name in refs]
        if not names:
            hint = " Give a commit with all its digits." if re.fullmatch(r"[0-9a-f]{4,}", ref) else ""
            missing = "default branch. Set `ref`." if ref == "HEAD" else f"branch or tag {ref}. Check `ref`.{hint}"
            raise InputError(f"{self._url} has no {missing}")
        if len({refs[name] for name in names}) > 1:
            raise InputError(f"{self._url}: {ref} is both a tag and a branch. Set `ref` to {' or '.join(names)}.")
        name = default_branch if ref == "HEAD" else names[0]
        return Pin(source, refs[names[0]], re.sub(f"^({_BRANCHES}|{_TAGS})", "", name))

    def directory(self, pin: Pin) -> str:
        repository = self._repository
        if not _COMMIT.fullmatch(pin.revision):
            raise InputError(f"{self._url}: {pin.revision[:80]!r} is not a commit. Run the `lock` playbook again.")
        has_keys = repository.allowed_signers or repository.gpg_keys
        if repository.cosign_keys and not has_keys:
            raise InputError(f"{self._url}: `cosign_keys` cannot check a commit. Give `allowed_signers` or `gpg_keys`.")
        entry = cached(self._context, f"git {self._url} {pin.revision}", partial(self._fetch_commit, pin.revision))
        if has_keys:
            self._check_signature(pin, Path(entry, "commit").read_bytes())
        return os.path.join(entry, "tree")

    def _git(self) -> AbstractContextManager[Git]:
        return Git.opened(self._context, self._url, self._repository, self._timeout)

    def _refs(self) -> tuple[dict[str, str], str]:
        """Return the commit of each ref, and the default branch."""
        key = (self._url.rstrip("/"), astuple(self._repository))
        listing: str = _run_store.once("refs", key, self._listing) if self._asks_once else self._listing()
        refs = {name: commit for commit, name in re.findall(r"(?m)^([0-9a-f]{40,64})\t([^\x00-\x20\x7f]+)$", listing)}
        peeled = {name.removesuffix("^{}"): commit for name, commit in refs.items() if name.endswith("^{}")}
        default = re.search(r"(?m)^ref: ([^\x00-\x20\x7f]+)\tHEAD$", listing)
        return {name: commit for name, commit in refs.items() if "^" not in name} | peeled, default[
            1
        ] if default else ""

    def _listing(self) -> str:
        with self._git() as git:
            return git.ask(["ls-remote", "--symref", "--", self._url]).decode(errors="replace")

    def _highest(self, constraint: str, tags: Sequence[str]) -> str:
        from .ranges import highest, ordered

        if tag := highest(constraint, tags):
            return tag
        latest = ", ".join(ordered(tags)[-3:])
        hint = f"The highest are {latest}." if latest else "It has no tag such as 1.2.3 or v1.2.3."
        raise InputError(f"{self._url}: no tag is in the range {constraint}. {hint}")

    @contextmanager
    def _empty_repository(self, git: Git, draft: str, commit: str) -> Iterator[str]:
        with tempfile.TemporaryDirectory(dir=draft) as directory:
            new_repository(git, directory, commit)
            yield directory

    def _fetch(self, git: Git, directory: str, wanted: str) -> None:
        try:
            git.ask([*_FETCH, "--depth=1", "--", self._url, wanted], directory)
        except GitError as error:
            # Before version 2 of git's protocol, a server need only give out what a ref points at.
            if not re.search(r"unadvertised object|does not support shallow", str(error)):
                raise
            git.ask([*_FETCH, "--", self._url, *(f"+{kind}*:{kind}*" for kind in (_BRANCHES, _TAGS))], directory)

    def _fetch_commit(self, commit: str, draft: str) -> None:
        with self._git() as git, self._empty_repository(git, draft, commit) as directory:
            self._fetch(git, directory, commit)
            heading, _, content = git.run(["cat-file", "--batch"], directory, given=commit.encode()).partition(b"\n")
            if heading.split()[1] != b"commit":
                raise InputError(f"{self._url} has no commit {commit}.")
            Path(draft, "commit").write_bytes(content[:-1])
            write_tree(git, directory, commit, os.path.join(draft, "tree"))

    def _check_signature(self, pin: Pin, commit: bytes) -> None:
        with self._git() as git:
            verifier = Verifier(git, self._repository, self._context.environ, pin.revision)
            if not (verifier.is_signed_commit(commit) or self._has_signed_tag(git, verifier, pin)):
                named = f" ({pin.version})" if pin.version else ""
                raise InputError(
                    f"{self._url}: commit {pin.revision[:12]}{named} has no valid signature, on itself or on that tag, "
                    f"by a key that `hubspoke_repositories` gives for {self._repository.url}. Nothing of it is read."
                )

    def _has_signed_tag(self, git: Git, verifier: Verifier, pin: Pin) -> bool:
        """Check the tag that led to the commit. A good one is cached, since a locked commit outlasts its tag."""
        tag = _TAGS + pin.version
        if not re.fullmatch(r"[^\x00-\x20\x7f~^:?*\[\\]+", pin.version):
            return False

        def fetch(draft: str) -> None:
            with self._empty_repository(git, draft, pin.revision) as directory:
                try:
                    self._fetch(git, directory, f"+{tag}:{tag}")
                except GitError as error:
                    raise _UnsignedError() if "couldn't find remote ref" in str(error) else error from None
                content = git.run(["cat-file", "--batch"], directory, given=os.fsencode(tag)).partition(b"\n")[2][:-1]
            if not verifier.is_signed_tag(content, pin.version):
                raise _UnsignedError
            Path(draft, "tag").write_bytes(content)

        key = f"git-tag {self._url} {pin.revision} {tag}"
        # If the keys have changed since, the tag may have been signed again.
        keys = (key, f"{key} {(self._repository.allowed_signers, self._repository.gpg_keys)!r}")
        try:
            tags = (Path(cached(self._context, one, fetch), "tag").read_bytes() for one in keys)
            return any(verifier.is_signed_tag(content, pin.version) for content in tags)
        except _UnsignedError:
            return False


def _tags(refs: dict[str, str]) -> list[str]:
    return [name.removeprefix(_TAGS) for name in refs if name.startswith(_TAGS)]
