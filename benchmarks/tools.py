"""Run the tools that are compared. Each delivers a job to every spoke, as its users would."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from . import workload
from .arena import Arena, Fleet
from .workload import Object

_HERE = Path(__file__).resolve().parent
CACHE = _HERE.parent / ".cache"
_PEER = CACHE / "kubernetes-core"


@dataclass(frozen=True)
class Job:
    """A job is a set of objects to deliver to a fleet."""

    arena: Arena
    fleet: Fleet
    namespace: str
    files: list[Path]  # one per work
    objects: list[Object]

    @classmethod
    def of(cls, arena: Arena, fleet: Fleet, *works: list[Object], namespace: str = "") -> Job:
        """Write the works' manifests to files, for a new namespace unless one is given."""
        files = [workload.write(work, arena.home / f"{arena.unique('manifests')}.yaml") for work in works]
        return cls(arena, fleet, namespace or arena.new_namespace(fleet), files, [o for work in works for o in work])

    def seconds(self, tool: Tool) -> float:
        """Time a delivery, then verify it."""
        started = time.perf_counter()
        tool(self)
        seconds = time.perf_counter() - started
        for spoke in self.fleet.kubeconfigs:
            self.arena.apis[spoke].verify(self.objects, self.namespace)
        return seconds


Tool = Callable[[Job], object]


def _play(job: Job, command: Sequence[str | Path], variables: object, **environment: str) -> str:
    options = [f"--inventory={job.fleet.inventory}", "--extra-vars", json.dumps(variables)]
    return job.arena.run([*command, *options], 0, **environment)


def play_works(
    job: Job, works: list[Object], playbook: str, *launcher: str, variables: Object | None = None, **environment: str
) -> str:
    command = [*launcher, str(Path(sys.executable).with_name("ansible-playbook")), f"hubspoke.k8s.{playbook}"]
    environment.setdefault("ANSIBLE_COLLECTIONS_PATH", str(CACHE / "collections"))
    given = {"hubspoke_works": works, "hubspoke_parallel": job.arena.forks, **(variables or {})}
    return _play(job, command, given, **environment)


def play_kubernetes_core(job: Job, playbook: str, variables: object) -> None:
    command = [str(_PEER / "bin" / "ansible-playbook"), str(_HERE / playbook), f"--forks={job.arena.forks}"]
    # It keeps its discovery cache in the temporary directory.
    _play(job, command, variables, ANSIBLE_PIPELINING="true", TMPDIR=str(job.arena.home))


def works_of(job: Job) -> list[Object]:
    return [
        {"name": f"{job.namespace}-{number}", "namespace": job.namespace, "src": str(file)}
        for number, file in enumerate(job.files)
    ]


def _hubspoke(job: Job, playbook: str, *launcher: str) -> str:
    return play_works(job, works_of(job), playbook, *launcher)


def deploy(job: Job) -> None:
    _hubspoke(job, "deploy")


def deploy_released(job: Job) -> None:
    """Deploy with the release that `install_release` has unpacked."""
    play_works(job, works_of(job), "deploy", ANSIBLE_COLLECTIONS_PATH=str(job.arena.home / "released"))


def reconcile(job: Job) -> None:
    _hubspoke(job, "reconcile")


def deploy_megabytes(job: Job) -> float:
    """Deploy, and return the peak memory of all its processes together."""
    return int(_hubspoke(job, "deploy", sys.executable, str(_HERE / "memory.py")).split()[-1]) * 1024 / 1e6


def deploy_unchanged(job: Job) -> None:
    require_unchanged(_hubspoke(job, "deploy"))


def require_unchanged(output: str) -> None:
    if re.search("changed=[1-9]", output):
        raise SystemExit("A deploy that should have found nothing to do has made a change.")


def deploy_in_vain(job: Job, cause: str, **variables: object) -> None:
    """Deploy, and require every host to fail for this cause."""
    command = [Path(sys.executable).with_name("ansible-playbook"), "hubspoke.k8s.deploy"]
    command += [f"--inventory={job.fleet.inventory}", "-e", json.dumps({"hubspoke_works": works_of(job), **variables})]
    output = job.arena.run(command, status=2, ANSIBLE_COLLECTIONS_PATH=str(CACHE / "collections"))
    if min(output.count("failed=1"), output.count(cause)) < len(job.fleet.kubeconfigs):
        raise SystemExit(f"Not every host has failed with {cause!r}:\n{output[-4000:]}")


def ansible_alone(job: Job) -> None:
    _play(job, [Path(sys.executable).with_name("ansible-playbook"), _HERE / "nothing.yml"], {})


def kubernetes_core(job: Job) -> None:
    variables = {"manifests": str(job.files[0]), "target_namespace": job.namespace}
    play_kubernetes_core(job, "kubernetes_core.yml", variables)


def kubectl(job: Job) -> None:
    command = [str(job.arena.sandbox.bin / "kubectl"), "apply", "--server-side", "--force-conflicts"]
    command.append(f"--filename={job.files[0]}")
    # kubectl refuses --namespace when an object names another.
    if job.namespace != "default":
        command.append(f"--namespace={job.namespace}")
    with ThreadPoolExecutor(job.arena.forks) as pool:
        list(pool.map(job.arena.run, ([*command, f"--kubeconfig={file}"] for file in job.fleet.kubeconfigs.values())))


def install_release(arena: Arena, commit: str) -> None:
    """Unpack an earlier release of the collection from this repository's history."""
    root, archive = arena.home / "released/ansible_collections/hubspoke/k8s", arena.home / "released.tar"
    root.mkdir(parents=True)
    arena.run(["git", "-C", _HERE.parent, "archive", f"--output={archive}", "--end-of-options", commit])
    arena.run(["tar", "--extract", f"--file={archive}", f"--directory={root}"])


def install_kubernetes_core() -> str:
    """Install kubernetes.core from PyPI's `ansible`, on the same libraries as ours, and return its version."""
    same_libraries = [f"{name}=={version(name)}" for name in ("ansible-core", "cryptography")]
    if not (_PEER / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", _PEER], check=True)
    subprocess.run([_PEER / "bin" / "pip", "install", "--quiet", "ansible", "kubernetes", *same_libraries], check=True)
    manifest = next(_PEER.glob("lib/*/site-packages/ansible_collections/kubernetes/core/MANIFEST.json"))
    return str(json.loads(manifest.read_bytes())["collection_info"]["version"])
