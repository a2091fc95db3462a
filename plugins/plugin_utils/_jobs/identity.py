"""Identify this run, who started it, and the version of their project."""

from __future__ import annotations

import getpass
import hashlib
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._model.release import verbatim
from .. import _run_store

_GIT_SECONDS = 20
_ANCESTORS = 100
_DIRTY = "-dirty"
_SHORT_COMMIT = 7
_LONGEST_TEXT = 500


def run_identity(
    variables: Mapping[str, object], directories: Sequence[str], given: Object | None = None, read: Sequence[str] = ()
) -> Object:
    """Describe this run. The first of `directories` in a git checkout speaks for the sources, which are `read`."""
    # Ansible makes that directory anew for each run, with a random name.
    run = os.fsencode(f"{os.uname().nodename} {_run_store.access().directory}")
    checkout = next(filter(None, map(_checkout_of, directories)), "")
    found = _of_checkout(checkout, read) if checkout else {}
    found = found if found.get("commit") else _of_awx_job(variables)
    told, job = told_info(given or {}), variables.get("awx_job_id")
    if not str(found.get("commit", "")).startswith(told.get("commit", "")):
        found |= {"committed": 0, "ancestors": ""}
    if told.keys() & {"version", "commit"} and not str(found.get("version", "")).endswith(_DIRTY):
        found["is_inexact"] = False
    return {
        "id": hashlib.sha256(run).hexdigest()[:16],
        "by": str(variables.get("awx_user_name") or _local_user()),
        "url": f"{host.rstrip('/')}/#/jobs/playbook/{job}" if job and (host := os.environ.get("AWX_HOST")) else "",
        **found,
        **told,
    }


def _of_awx_job(variables: Mapping[str, object]) -> Object:
    """Take the version from AWX's variables.

    AWX gives a job no .git, and names the project's commit even to a job that runs another branch.
    """
    commit, branch = (str(variables.get(name) or "") for name in ("awx_project_revision", "awx_job_scm_branch"))
    if branch and branch != variables.get("awx_project_scm_branch"):
        if not re.fullmatch(r"[0-9a-f]{7,64}", branch):
            return {"version": branch[:_LONGEST_TEXT], "is_inexact": True}
        commit = branch
    return {"commit": commit, "version": commit[:_SHORT_COMMIT]} if commit else {}


def _of_checkout(checkout: str, read: Sequence[str]) -> Object:
    """Take the version from git.

    An untracked file makes it dirty only where the run reads that file, so that a report does not.
    """
    found: Object = dict(_run_store.once("checkout", checkout, partial(_described, checkout)))
    sources, untracked = list(map(Path, read)), [Path(checkout, name) for name in found.pop("untracked")]
    if found.pop("is_modified") or any(
        not {"group_vars", "host_vars"}.isdisjoint(path.parts) or any(map(path.is_relative_to, sources))
        for path in untracked
    ):
        found |= {"version": found["version"] + _DIRTY, "is_inexact": True}
    return found


def told_info(given: Object) -> dict[str, str]:
    """Validate what the user has said of the release. Of a message, only the start is kept."""
    told = {name: verbatim(value, f"`{name}` of `hubspoke_release_info`") for name, value in given.items()}
    if long := [name for name, text in told.items() if name != "message" and len(text) > _LONGEST_TEXT]:
        raise InputError(f"`{long[0]}` of `hubspoke_release_info` is over {_LONGEST_TEXT} characters. Shorten it.")
    return {name: text[:_LONGEST_TEXT] for name, text in told.items() if text}


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return str(os.getuid())


def _checkout_of(directory: str) -> str:
    return next((str(one) for one in (Path(directory), *Path(directory).parents) if os.path.exists(one / ".git")), "")


def _described(checkout: str) -> Object:
    head = _git(checkout, "log", "-1", "--no-show-signature", "--format=%H %ct %s") or ""
    commit, _, rest = head.partition(" ")
    committed, _, message = rest.partition(" ")
    ancestors = _git(checkout, "rev-list", "--skip=1", f"--max-count={_ANCESTORS}", "HEAD") or ""
    untracked = _git(checkout, "ls-files", "--others", "--exclude-standard", "-z") or ""
    return {
        "version": _git(checkout, "describe", "--tags", "--always") or "",
        "commit": commit,
        "message": message[:_LONGEST_TEXT],
        "committed": int(committed or 0),
        "ancestors": " ".join(one[:10] for one in ancestors.split()),
        "is_modified": _git(checkout, "status", "--porcelain", "--untracked-files=no") != "",
        "untracked": list(filter(None, untracked.split("\0"))),
    }


def _git(checkout: str, *arguments: str) -> str | None:
    """Return what git prints, or None if it fails. It leaves the index alone."""
    command = ["git", "--no-optional-locks", "-C", checkout, *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
