"""Start, grow, repair and remove the sandbox in one directory."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from . import access, binaries, loopback
from .files import holds, locked, write_private
from .nodes import Nodes
from .process import Process
from .servers import Etcd, Server

MAX_SPOKES = 50


@dataclass(frozen=True)
class Settings:
    """These settings say which servers a sandbox runs."""

    spokes: int = 2
    controllers: bool = True
    audit: bool = False
    version: str = binaries.DEFAULT_VERSION
    pods: bool = True


@dataclass
class _State:
    """This holds what later runs must know about a sandbox. A port is recorded once its server's credentials exist."""

    made_directory: bool = False
    controllers: bool = True
    audit: bool = False
    pods: bool = False
    programs: dict[str, str] = field(default_factory=dict)
    etcd_ports: list[int] = field(default_factory=list)  # the last is for peers; 0.2.0 had one for clients before it
    ports: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_stored(cls, stored: Object) -> _State:
        return cls(
            made_directory=stored["made_directory"],
            controllers=stored["controllers"],
            audit=stored["audit"],
            pods=stored.get("pods", False),  # 0.2.0 had none
            programs=stored["programs"],
            etcd_ports=stored["etcd_ports"],
            ports=stored["ports"],
        )

    def as_stored(self) -> Object:
        return {
            "made_directory": self.made_directory,
            "controllers": self.controllers,
            "audit": self.audit,
            "pods": self.pods,
            "programs": self.programs,
            "etcd_ports": self.etcd_ports,
            "ports": self.ports,
        }

    def has_nodes(self, server: Server) -> bool:
        return self.pods and server.name != access.HUB

    def free_port(self) -> int:
        return loopback.free_port([*self.etcd_ports, *self.ports.values()])


@dataclass(frozen=True)
class _Launch:
    process: Process
    command: list[str]
    is_ready: Callable[[], bool]


class Sandbox:
    """Manage the hub and spokes of one sandbox directory."""

    def __init__(self, directory: Path, environment: Mapping[str, str] | None = None) -> None:
        """Open the sandbox in a directory. `environment` is for the servers that this object starts."""
        self.directory = directory.resolve()
        self._environment = environment
        self.inventory = self.directory / access.INVENTORY
        self.bin = self.directory / "bin"
        self._private = self.directory / ".servers"
        self._state_file = self._private / "sandbox.json"

    def servers(self) -> dict[str, Server]:
        """Return the servers by name: the hub, then the spokes."""
        return {name: Server(self._private / name, port) for name, port in self._load().ports.items()}

    def kubeconfig(self, name: str) -> Path:
        return access.kubeconfig_path(self.directory, name)

    def describe(self) -> dict[str, object]:
        """Describe how to reach the sandbox, without any credential."""
        clusters = {
            name: {"url": server.url, "kubeconfig": str(self.kubeconfig(name))}
            for name, server in self.servers().items()
        }
        return {"inventory": str(self.inventory), "bin": str(self.bin), "clusters": clusters}

    def start(self, settings: Settings, *, check: bool = False) -> list[str]:
        """Have the hub and at least `settings.spokes` spokes ready. Return what changed, or would change."""
        if sys.platform != "linux":
            raise HubspokeError("The sandbox runs on Linux only.")
        if not 0 <= settings.spokes <= MAX_SPOKES:
            raise InputError(f"A sandbox has 0 to {MAX_SPOKES} spokes, not {settings.spokes}.")
        names = [access.HUB, *(f"cluster{number}" for number in range(1, settings.spokes + 1))]
        required = ["etcd", "kube-apiserver", *(["kube-controller-manager"] if settings.controllers else [])]
        self._refuse_foreign_files(names)
        if check:
            state = self._configured(settings, binaries.find(settings.version))
            changes = [f"create {name}" for name in names if name not in state.ports]
            if not set(required) <= state.programs.keys():
                return [f"install Kubernetes {settings.version}", *changes]
            return changes + (self._converge(state, check=True) if state.ports else [])

        programs = binaries.provide(settings.version, required)
        made_directory = not self.directory.exists()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self.directory):
            state = self._configured(settings, programs)
            state.made_directory |= made_directory
            return self._create(state, names) + self._converge(state, check=False)

    def remove(self, *, check: bool = False) -> list[str]:
        """End the processes that this sandbox started and delete its files, and nothing else."""
        if not self._state_file.exists():
            return []
        with locked(self.directory):
            state, servers = self._load(), self.servers().values()
            processes = [process for each in servers for process in _processes(each)]
            running = [each for each in (*processes, Process(self._private / "etcd", "etcd")) if each.pid]
            if not check:
                for process in running:
                    process.stop()
                self._delete_files(state)
        return [*(f"stop {each.label}" for each in running), "delete the sandbox's files"]

    def stop_server(self, name: str) -> None:
        """Take one cluster down; its data and port are kept."""
        server = self._server(name)
        with locked(self.directory):
            for process in _processes(server):
                process.stop()

    def start_server(self, name: str) -> None:
        server = self._server(name)
        with locked(self.directory):
            _launch(self._tiers(self._load(), [server]), self._environment)

    def _server(self, name: str) -> Server:
        servers = self.servers()
        if name not in servers:
            raise InputError(f"The sandbox in {self.directory} has no {name!r}; it has: {', '.join(servers)}.")
        return servers[name]

    def _load(self) -> _State:
        if not self._state_file.exists():
            return _State()
        if self._private.stat().st_uid != os.getuid():
            raise InputError(f"The sandbox in {self.directory} belongs to another user. Choose another directory.")
        try:
            return _State.from_stored(json.loads(self._state_file.read_bytes()))
        except (ValueError, TypeError, KeyError) as error:
            raise HubspokeError(
                f"{self._state_file} is damaged. End the processes named in {self._private}/*/*.process "
                "and delete the sandbox's files."
            ) from error

    def _save(self, state: _State) -> None:
        write_private(self._state_file, json.dumps(state.as_stored()))

    def _configured(self, settings: Settings, programs: dict[str, Path]) -> _State:
        state = self._load()
        state.controllers, state.audit = settings.controllers, settings.audit
        state.pods = settings.pods and settings.controllers  # without controllers, nothing makes pods
        state.programs = {name: str(path) for name, path in programs.items()}
        return state

    def _refuse_foreign_files(self, names: Sequence[str]) -> None:
        desired = access.paths(self.directory, names)
        if self._state_file.exists():
            ours = access.paths(self.directory, list(self._load().ports))
            desired = [path for path in desired if path not in ours]
        else:
            desired += [self._private, *(self.bin / tool for tool in binaries.TOOLS)]
        if foreign := [path for path in desired if os.path.lexists(path)]:
            raise InputError(f"{foreign[0]} was not written by a sandbox. Move it, or choose another directory.")

    def _create(self, state: _State, names: Sequence[str]) -> list[str]:
        self._private.mkdir(mode=0o700, exist_ok=True)
        self._save(state)
        if not state.etcd_ports:
            state.etcd_ports.append(state.free_port())
            self._etcd(state).create()
        missing = [name for name in names if name not in state.ports]
        for name in missing:
            state.ports[name] = state.free_port()
            Server(self._private / name, state.ports[name]).create()
        self._save(state)
        return [f"create {name}" for name in missing]

    def _etcd(self, state: _State) -> Etcd:
        return Etcd(self._private / "etcd", state.etcd_ports[-1])

    def _tiers(self, state: _State, servers: Sequence[Server]) -> list[list[_Launch]]:
        """Group the processes to launch into tiers, each of which needs the one before it."""
        etcd, program = self._etcd(state), {name: Path(path) for name, path in state.programs.items()}
        nodes = [Nodes(each) for each in servers if state.has_nodes(each)]
        scheduler = program.get("kube-scheduler")  # KUBEBUILDER_ASSETS may lack it
        return [
            [_Launch(etcd.process, etcd.command(program["etcd"]), etcd.is_ready)],
            [
                _Launch(s.api, s.api_command(program["kube-apiserver"], etcd, audit=state.audit), s.api_is_ready)
                for s in servers
            ],
            [
                _Launch(s.controllers, s.controllers_command(program[s.controllers.program]), s.controllers_are_ready)
                for s in servers
                if state.controllers
            ]
            + [_Launch(n.scheduler, n.scheduler_command(scheduler), lambda: True) for n in nodes if scheduler]
            + [_Launch(n.simulator, n.simulator_command(has_scheduler=bool(scheduler)), n.are_ready) for n in nodes],
        ]

    def _converge(self, state: _State, *, check: bool) -> list[str]:
        servers = list(self.servers().values())
        tiers = self._tiers(state, servers)
        wanted = {each.process for tier in tiers for each in tier}
        unwanted = [
            process for each in servers for process in _processes(each) if process not in wanted and process.pid
        ]
        unwanted_nodes = [Nodes(each) for each in servers if not state.has_nodes(each) and Nodes(each).are_installed]
        files = {path: text for path, text in access.render(self.directory, servers).items() if not holds(path, text)}
        tools = {self.bin / name: Path(path) for name, path in state.programs.items() if name in binaries.TOOLS}
        links = {link: target for link, target in tools.items() if link.resolve() != target.resolve()}
        changes = [
            *(f"stop {process.label}" for process in unwanted),
            *(f"start {each.process.label}" for tier in tiers for each in tier if not each.process.runs(each.command)),
            *(f"write {path.relative_to(self.directory)}" for path in (*files, *links)),
            *(f"delete the nodes of {nodes.server.name}" for nodes in unwanted_nodes),
        ]
        if check:
            return changes
        for path, text in files.items():
            write_private(path, text)
        for link, target in links.items():
            self.bin.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target)
        for process in unwanted:
            process.stop()
        for server in filter(state.has_nodes, servers):
            Nodes(server).install()
        _launch(tiers, self._environment)
        for nodes in unwanted_nodes:
            nodes.uninstall()
        return changes

    def _delete_files(self, state: _State) -> None:
        links = [self.bin / tool for tool in binaries.TOOLS if (self.bin / tool).is_symlink()]
        for path in (*access.paths(self.directory, list(state.ports)), *links):
            path.unlink(missing_ok=True)
        shutil.rmtree(self._private)
        for directory in (self.bin, self.directory) if state.made_directory else (self.bin,):
            with suppress(OSError):  # it holds the user's own files
                directory.rmdir()


def _processes(server: Server) -> list[Process]:
    """Return all the processes that a cluster can have, in the order in which to stop them."""
    return [Nodes(server).simulator, Nodes(server).scheduler, server.controllers, server.api]


def _launch(tiers: Sequence[Sequence[_Launch]], environment: Mapping[str, str] | None) -> None:
    for tier in tiers:
        for each in tier:
            each.process.start(each.command, environment)
        for each in tier:
            each.process.wait_until(each.is_ready)
