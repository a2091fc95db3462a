"""Reach a sandbox server through the official client, which the product does not use for requests."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from kubernetes.client import ApiClient, Configuration
from kubernetes.config import load_kube_config
from kubernetes.dynamic import DynamicClient
from kubernetes.dynamic.exceptions import DynamicApiError

from support.waiting import eventually

__all__ = ["Cluster", "Fleet", "Recording", "Request", "Spokes", "eventually"]

_LONGEST_EVENT = 65536
USER_AGENT = "test/fixture"
WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection", "post", "put"}


@dataclass(frozen=True)
class Request:
    """This describes one request from a server's audit log."""

    verb: str
    uri: str
    user_agent: str
    user: str


@dataclass
class Recording:
    """A recording holds the requests made in a `recording` block, once that ends."""

    requests: list[Request] = field(default_factory=list)

    @property
    def writes(self):
        """Return the requests that write, dry runs included."""
        return [request for request in self.requests if request.verb in WRITE_VERBS]


def _connect(kubeconfig):
    configuration = Configuration()
    load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)
    configuration.retries, configuration.proxy = False, None
    client = ApiClient(configuration)
    client.user_agent = USER_AGENT
    # Tests name paths, so nothing needs discovering.
    return DynamicClient(client, discoverer=lambda *_: None)


class Cluster:
    """Read, write, stop and start one sandbox server for a test."""

    def __init__(self, sandbox, name):
        self._sandbox = sandbox
        self._server = sandbox.servers()[name]
        self.name = name
        self.url = self._server.url
        self.token = self._server.token
        self.ca_file = str(self._server.ca_file)
        self.kubeconfig = str(sandbox.kubeconfig(name))
        self._client = _connect(self.kubeconfig)

    def __repr__(self):
        return f"<Cluster {self.name} {self.url}>"

    @property
    def options(self):
        """Return the value for a module's `hub` or `spoke`."""
        return {"kubeconfig": self.kubeconfig}

    def kubectl(self, *args, stdin=None, check=True):
        command = [self._sandbox.bin / "kubectl", f"--kubeconfig={self.kubeconfig}", *map(str, args)]
        home = {"HOME": str(self._server.directory)}
        done = subprocess.run(command, input=stdin or "", env=home, capture_output=True, text=True, check=False)
        assert not (check and done.returncode), f"kubectl {args} on {self.name}: {done.stderr}"
        return done

    def request(self, method, path, body=None, content_type=None):
        """Send a request, and return the status code and the body, parsed if it is JSON."""
        options = {"content_type": content_type or "application/json", "serialize": False, "_request_timeout": 60}
        try:
            response = self._client.request(method, path, body, **options)
            code, headers, content = response.status, response.headers, response.data
        except DynamicApiError as error:
            if not error.status:  # no answer
                raise
            code, headers, content = error.status, error.headers, error.body or ""
        text = content.decode() if isinstance(content, bytes) else content
        return code, json.loads(text) if "json" in headers.get("Content-Type", "") else text

    def get(self, path):
        return self._expect("GET", path, missing_ok=True)

    def items(self, path):
        """List the objects at a path. A kind that is not served has none."""
        return (self.get(path) or {}).get("items") or []

    def create(self, path, obj):
        return self._expect("POST", path, obj)

    def patch(self, path, merge_patch, manager="test"):
        query = ("&" if "?" in path else "?") + urlencode({"fieldManager": manager})
        return self._expect("PATCH", path + query, merge_patch, "application/merge-patch+json")

    def delete(self, path):
        return self._expect("DELETE", path, missing_ok=True)

    def stop(self):
        self._sandbox.stop_server(self.name)
        self._client = _connect(self.kubeconfig)  # the old one's connections are dead

    def freeze(self):
        self._signal(signal.SIGSTOP)

    def thaw(self):
        self._signal(signal.SIGCONT)
        self._client = _connect(self.kubeconfig)  # the server now closes the connections that have been idle

    def _signal(self, number):
        for process in (self._server.api, self._server.controllers):
            if pid := process.pid:
                os.kill(pid, number)

    def start(self):
        self._sandbox.start_server(self.name)

    @contextmanager
    def storage_stopped(self):
        """Stop a sandbox of this one server, etcd included, and yield etcd's data directory."""
        from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.process import Process

        etcd = self._server.directory.parent / "etcd"
        self.stop()
        Process(etcd, "etcd").stop()
        yield etcd / "data"
        self.start()

    @contextmanager
    def recording(self):
        """Record the requests made inside the block, less the control plane's, this object's and kubectl's.

        The server logs a request before serving it, so every answered request is already in the file.
        """
        recording = Recording()
        with self._server.audit_log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LONGEST_EVENT))
            unfinished = log.read().rpartition(b"\n")[2]
            yield recording
            lines = (unfinished + log.read()).split(b"\n")[:-1]
        for line in lines:
            event = json.loads(line)
            agent = event.get("userAgent", "")
            if not agent.startswith((USER_AGENT, "kubectl/")):
                recording.requests.append(
                    Request(event["verb"], event["requestURI"], agent, event["user"].get("username", ""))
                )

    def _expect(self, method, path, body=None, content_type=None, *, missing_ok=False):
        code, answer = self.request(method, path, body, content_type)
        if missing_ok and code == 404:
            return None
        assert code < 300, f"{method} {path} on {self.name}: {code} {answer}"
        return answer


class Spokes(Sequence):
    """Hold a fleet's spokes. All but the first are frozen until a test takes them from here.

    Even an idle API server takes processor time, and most tests need one spoke.
    """

    def __init__(self, clusters, on_waking):
        self._clusters, self._on_waking, self._frozen = clusters, on_waking, set()

    def __len__(self):
        return len(self._clusters)

    def __getitem__(self, index):
        found = self._clusters[index]
        for cluster in self._frozen.intersection(found if isinstance(index, slice) else [found]):
            self._frozen.remove(cluster)
            cluster.thaw()
            self._on_waking(cluster)
        return found

    def freeze(self):
        for cluster in set(self._clusters[1:]) - self._frozen:
            self._frozen.add(cluster)
            cluster.freeze()

    def thaw(self):
        while self._frozen:
            self._frozen.pop().thaw()


@dataclass(frozen=True)
class Fleet:
    """A fleet is the hub and spokes of one sandbox."""

    hub: Cluster
    spokes: Sequence[Cluster]
    dir: Path
    bin: Path

    def inventory(self, spokes=None, **variables):
        """Build an inventory for `run_playbook`, of all spokes or the given ones."""
        hosts = {each.name: {"hubspoke_spoke": each.options} for each in (self.spokes if spokes is None else spokes)}
        return {"all": {"vars": {"hubspoke_hub": self.hub.options, **variables}}, "spokes": {"hosts": hosts}}
