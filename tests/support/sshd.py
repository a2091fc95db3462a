"""Run a bastion: OpenSSH from conda-forge on loopback, with its own keys, for the user who runs the tests."""

import os
import pwd
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import HOST, free_port
from support.waiting import eventually

_CONFIG = """
ListenAddress {host}:{port}
HostKey {directory}/host
AuthorizedKeysFile {directory}/user.pub
AuthenticationMethods publickey
AllowUsers {user}
PidFile none
# The keys are below the world-writable temporary directory.
StrictModes no
Subsystem sftp internal-sftp
SetEnv HOME={directory}/home
"""
_PRIVATE_MOUNTS = 'mount --bind "$0" /etc/passwd && mount -t tmpfs tmpfs /var && mkdir -m 755 /var/empty && exec "$@"'
_REMEDY = "As root without the right to mount, first run: useradd --system sshd; mkdir -p /var/empty"


@dataclass(frozen=True)
class Bastion:
    """This holds a running bastion's home, log and connection variables."""

    home: Path
    log: Path
    variables: dict  # for a host of the inventory


def conda_programs(name, package):
    prefix = binaries.cache_directory() / name
    binaries.install_once(prefix, [package])
    return prefix / "bin"


def _with_privilege_separation(directory):
    """Return a command prefix that gives root's sshd a private account and empty directory, if the machine has none."""
    has_account = any(account.pw_name == "sshd" for account in pwd.getpwall())
    if os.geteuid() or (has_account and Path("/var/empty").is_dir()):
        return []
    account = "sshd:x:65533:65533::/var/empty:/bin/false\n"
    (directory / "passwd").write_text(Path("/etc/passwd").read_text() + account)
    return ["unshare", "--mount", "sh", "-c", _PRIVATE_MOUNTS, directory / "passwd"]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def running_bastion(directory):
    programs, port, user = conda_programs("openssh", "openssh"), free_port(()), pwd.getpwuid(os.geteuid()).pw_name
    (directory / "home").mkdir()
    for key in ("host", "user"):
        subprocess.run([programs / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / key], check=True)
    (directory / "known_hosts").write_text(f"[{HOST}]:{port} {(directory / 'host.pub').read_text()}")
    (directory / "config").write_text(_CONFIG.format(host=HOST, port=port, directory=directory, user=user))
    variables = {
        "ansible_connection": "ssh",
        "ansible_host": HOST,
        "ansible_port": port,
        "ansible_user": user,
        "ansible_ssh_private_key_file": directory / "user",
        "ansible_ssh_executable": programs / "ssh",
        "ansible_sftp_executable": programs / "sftp",
        # No ControlPersist, which would leave a process behind.
        "ansible_ssh_args": f"-F none -o IdentityAgent=none -o UserKnownHostsFile={directory}/known_hosts",
        "ansible_ssh_use_tty": False,  # only root's sshd can hand over a terminal everywhere
        "ansible_python_interpreter": sys.executable,
        "ansible_remote_tmp": directory / "home/tmp",
    }
    log = directory / "log"
    command = [*_with_privilege_separation(directory), programs / "sshd", "-D", "-e", "-f", directory / "config"]
    with log.open("w") as output, subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=output) as server:
        try:
            eventually(lambda: server.poll() is not None or _listens(port))
            assert server.poll() is None, log.read_text() + _REMEDY
            yield Bastion(directory / "home", log, variables)
        finally:
            server.terminate()
