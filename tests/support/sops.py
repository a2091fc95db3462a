"""Provide the program sops and its Ansible collection, installed on first use."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries

_COLLECTION = "ansible_collections/community/sops/"


def sops_prefix():
    """Return a directory that has sops in `bin`, and is also a collections path."""
    prefix = binaries.cache_directory() / "sops"
    binaries.install_once(prefix, ["go-sops", "age"])
    if not (prefix / _COLLECTION).exists():
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", scratch, "ansible==12.*"]
            subprocess.run(download, check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(scratch, [name for name in wheel.namelist() if name.startswith(_COLLECTION)])
            Path(scratch, "ansible_collections").rename(prefix / "ansible_collections")
    return prefix
