"""Provide the programs sops and age, and the Ansible collection for sops, installed on first use."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries

_COLLECTION = "ansible_collections/community/sops/"


def sops_programs():
    prefix = binaries.cache_directory() / "sops"
    binaries.install_once(prefix, ["go-sops", "age"])
    return prefix / "bin"


class AgeKey:
    """A new key, with the environment in which sops finds it."""

    def __init__(self):
        self._programs = sops_programs()
        text = subprocess.run([self._programs / "age-keygen"], capture_output=True, text=True, check=True).stdout
        self.recipient = text.partition("# public key: ")[2].split()[0]
        self.environ = {"PATH": str(self._programs), "SOPS_AGE_KEY": text.split()[-1]}

    def encrypted(self, content, file_format="yaml", only=""):
        """`only` is a regular expression for the keys to encrypt."""
        command = [self._programs / "sops", "encrypt", f"--age={self.recipient}", "--filename-override=file"]
        command += [f"--input-type={file_format}", f"--output-type={file_format}"]
        command += [f"--encrypted-regex={only}"] * bool(only)
        raw = content.encode() if isinstance(content, str) else content
        return subprocess.run(command, input=raw, stdout=subprocess.PIPE, env={}, check=True).stdout.decode()


def sops_prefix():
    """Return a directory that has sops in `bin`, and is also a collections path."""
    prefix = sops_programs().parent
    if not (prefix / _COLLECTION).exists():
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", scratch, "ansible==12.*"]
            subprocess.run(download, check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(scratch, [name for name in wheel.namelist() if name.startswith(_COLLECTION)])
            Path(scratch, "ansible_collections").rename(prefix / "ansible_collections")
    return prefix
