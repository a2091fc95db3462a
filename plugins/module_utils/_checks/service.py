"""Make a GET request to a Service, through the proxy of the spoke's API server."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from urllib.parse import quote

from .._call import Call, Query
from .._hub.binding import read_binding
from .._kube import retry
from .._kube.transport import TransportError
from .._manifest.download import MOST_PROBED_BYTES


@dataclass(frozen=True)
class ServiceReply:
    """Carry what a Service has answered, or why it has not."""

    status: int = 0
    body: str = ""  # in base64
    fault: str = ""


@dataclass(frozen=True)
class GetFromService(Query[ServiceReply]):
    """Ask a Service as the spoke's connection, which needs the right to get `services/proxy`."""

    namespace: str
    name: str  # as the proxy takes it: SCHEME:NAME:PORT
    target: str  # the path and the query, escaped
    timeout: float

    def run(self, call: Call) -> ServiceReply:
        read_binding(call.cluster)  # another cluster's answer would prove nothing
        service = f"/api/v1/namespaces/{quote(self.namespace, safe='')}/services/{quote(self.name, safe=':')}"
        try:
            reply = call.cluster.spoke.get_once(f"{service}/proxy{self.target}", self.timeout)
        except TransportError:
            return ServiceReply(fault=f"no answer within {self.timeout:g} s")
        if reply.status >= 400 and (retry.is_status(reply) or retry.is_broken_aggregated_api(reply)):
            hints = {403: "grant `get` on services/proxy", 404: "there is no such Service"}
            hint = hints.get(reply.status, "it cannot reach a ready pod on that port of the Service")
            return ServiceReply(fault=f"the API server answers HTTP {reply.status}: {hint}")
        if len(reply.data) > MOST_PROBED_BYTES:
            return ServiceReply(fault=f"the answer is larger than {MOST_PROBED_BYTES >> 20} MiB")
        return ServiceReply(reply.status, base64.b64encode(reply.data).decode())
