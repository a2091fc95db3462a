"""Make one request, or run one command, for a check."""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils._call import Ask
from ...module_utils._checks.service import GetFromService
from ...module_utils._kube.errors import HubspokeError
from ...module_utils._manifest.download import UrlSource, get_once
from ...module_utils._model.check import CheckState
from .._sources.programs import Streams, exit_status
from .model import Command, Finding, Http, Prometheus, Service
from .rules import judge_http, judge_prometheus, unknown


def request(probe: Prometheus | Http, timeout: float, environ: Mapping[str, str], ask: Ask) -> Finding:
    try:
        status, body = _get(probe.address, timeout, environ, ask)
    except HubspokeError as error:
        return unknown(str(error).rstrip("."))
    return judge_http(probe, status, body) if isinstance(probe, Http) else judge_prometheus(probe, status, body)


def _get(address: UrlSource | Service, timeout: float, environ: Mapping[str, str], ask: Ask) -> tuple[int, bytes]:
    if isinstance(address, UrlSource):
        return get_once(replace(address, timeout=timeout), environ)
    reply = ask(GetFromService(address.namespace, address.name, address.target, timeout))
    if reply.fault:
        raise HubspokeError(reply.fault)
    return reply.status, base64.b64decode(reply.body)


def run_command(probe: Command, timeout: float, environ: Mapping[str, str], cluster: str) -> Finding:
    """Run the program. Its output is discarded, since nothing can tell whether that holds a Secret."""
    with open(os.devnull, "wb") as nowhere:
        try:
            environment, streams = {**environ, "HUBSPOKE_CLUSTER": cluster}, Streams(None, nowhere, nowhere)
            status = exit_status(probe.arguments, environment, timeout, "`command`", streams)
        except HubspokeError as error:
            return Finding(CheckState.FAILED, str(error).removeprefix("`command`: ").rstrip("."))
    value = f"exit status {status}" if status >= 0 else f"ended by signal {-status}"
    return Finding(CheckState.FAILED if status else CheckState.PASSED, value)
