"""Provide the released collections, taken from this repository's own history."""

import atexit
import io
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from support.ansible import ROOT, run_playbook

RELEASES = {"0.1.0": "1f182d638b5a3a8b1613a799454ee9a365d155ff", "0.2.0": "d047836cb652ac84adc57f4fbbb5de97aa6e65da"}


@cache
def released_root(version="0.1.0"):
    """Return the released collection's directory, installed for as long as the tests run."""
    commit = RELEASES[version]
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=False)
    assert archive.returncode == 0, (
        f"This test needs commit {commit[:7]}. In a shallow clone, run `git fetch --unshallow`. "
        f"git said: {archive.stderr.decode().strip()}"
    )
    collections = tempfile.mkdtemp(prefix="hubspoke-released-")
    atexit.register(shutil.rmtree, collections)
    root = Path(collections, "ansible_collections/hubspoke/k8s")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 added it
        files.extractall(root)
    return root


def released_environment(version="0.1.0"):
    """Return the environment that makes Ansible find the released collection in place of this checkout."""
    return {"ANSIBLE_COLLECTIONS_PATH": str(released_root(version).parents[2])}


def run_released(playbook, *args, env=None, version="0.1.0", **options):
    """Run a playbook as `run_playbook` does, with the released collection."""
    return run_playbook(playbook, *args, env=(env or {}) | released_environment(version), **options)
