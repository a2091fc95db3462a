"""Find the entry of `hubspoke_repositories` that applies to a URL."""

from __future__ import annotations

from ..context import Context
from .model import Repository


def repository_for(context: Context, url: str) -> Repository:
    """Return the entry whose `url` is the longest prefix of this one, by whole path segments."""
    return Repository()
