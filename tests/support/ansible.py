"""Run ansible-playbook as a user would, untouched by the developer's own configuration."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
COLLECTIONS = ROOT / ".cache" / "collections"
PROGRAMS = Path(sys.executable).parent

_INHERITED = ("KUBEBUILDER_ASSETS", "SSL_CERT_FILE", "SSL_CERT_DIR", "TMPDIR", "LD_LIBRARY_PATH")
_RECAP_LINE = re.compile(r"^(\S+)\s+: (ok=\d+.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Run:
    """This holds the exit status and output of one playbook run."""

    rc: int
    output: str

    @property
    def recap(self):
        """Parse the play recap into `{host: {"ok": 3, "changed": 0, "unreachable": 0, "failed": 0, ...}}`."""
        lines = _RECAP_LINE.findall(self.output.rpartition("PLAY RECAP")[2])
        return {host: {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", counts)} for host, counts in lines}


def clean_environment(home):
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "HOME": str(home),
        "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
        "LC_ALL": "C.UTF-8",
        # The sandbox's programs are downloaded once, not once per scratch home.
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "ANSIBLE_HOME": str(home / ".ansible"),
        "ANSIBLE_ASYNC_DIR": str(home / ".ansible/async"),
        "ANSIBLE_REMOTE_TMP": str(home / ".ansible/tmp"),
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_NOCOLOR": "1",
    }


def run_tool(program, *args, home, stdin=""):
    command = [str(PROGRAMS / program), *map(str, args)]
    done = subprocess.run(
        command, input=stdin, cwd=home, env=clean_environment(home), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def report_states(report):
    return {cluster["name"]: cluster["state"] for cluster in json.loads(report.read_text())["clusters"]}


def run_playbook(playbook, *args, inventory=None, extra_vars=None, env=None, cwd=None, timeout=600):
    """Run ansible-playbook in a scratch home.

    `playbook` is a name, a path or a list of plays; `inventory` a dictionary or a path. None in `env` unsets.
    """
    with tempfile.TemporaryDirectory(prefix="hubspoke-run-") as scratch:
        home = Path(scratch)

        def as_file(name, content):
            if not isinstance(content, dict | list):
                return str(content)
            plain = json.loads(json.dumps(content, default=os.fspath))
            (home / name).write_text(yaml.safe_dump(plain, sort_keys=False))
            return str(home / name)

        command = [str(PROGRAMS / "ansible-playbook"), as_file("playbook.yml", playbook), *map(str, args)]
        if inventory is not None:
            command += ["--inventory", as_file("inventory.yml", inventory)]
        if extra_vars:
            command += ["--extra-vars", "@" + as_file("extra-vars.yml", extra_vars)]
        environment = clean_environment(home) | (env or {})
        done = subprocess.run(
            command,
            cwd=cwd or home,
            env={name: str(value) for name, value in environment.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
    print(done.stdout)  # pytest shows it when the test fails
    return Run(done.returncode, done.stdout)
