"""Define a remote source, and the exact content that it stands for."""

from __future__ import annotations

from typing import Literal, NamedTuple


class RemoteSource(NamedTuple):
    """A remote source is what a user asks a server for. It holds no credential."""

    kind: Literal["git", "oci", "chart", "url"]
    url: str  # of a chart, its repository's
    chart: str = ""  # its name
    ref: str = ""  # a branch, tag, commit or digest
    semver: str = ""  # a range; of a chart, also an exact version


class Pin(NamedTuple):
    """A pin is the exact content that a remote source stands for."""

    source: RemoteSource
    revision: str  # a commit, or sha256:HEX of an artifact's manifest, a chart's archive or a URL's content
    version: str = ""  # the tag, branch or chart version that led to it
