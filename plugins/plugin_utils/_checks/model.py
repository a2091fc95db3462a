"""Define the checks that a cluster can have."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ...module_utils._manifest.download import UrlSource
from ...module_utils._model.check import CheckState


@dataclass(frozen=True)
class Service:
    """This addresses a Service through the API server's proxy."""

    namespace: str
    name: str  # as the proxy takes it: SCHEME:NAME:PORT
    target: str = field(repr=False)  # the path and the query, escaped


@dataclass(frozen=True)
class Prometheus:
    """Every series of an instant query must be within the bounds."""

    address: UrlSource | Service  # with the query
    least: float | None
    most: float | None


@dataclass(frozen=True)
class Http:
    """A GET request must be answered with this status, and a body that holds the text."""

    address: UrlSource | Service
    status: int
    text: str = field(repr=False)


@dataclass(frozen=True)
class Command:
    """A program on the controller must exit with status 0."""

    arguments: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class HelmTest:
    """The test hooks of a work's charts must succeed."""

    work: str


Probe = Prometheus | Http | Command | HelmTest


@dataclass(frozen=True)
class Check:
    """A check is a probe with a name, and says when it is made."""

    name: str
    probe: Probe
    timeout: float
    interval: float  # between two runs during a soak
    stages: tuple[str, ...] = ()  # none stands for all


class Finding(NamedTuple):
    """This is what one run of a probe has found."""

    state: CheckState
    value: str
