"""Pair a manifest with where it came from."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.resources import Object


@dataclass
class Document:
    """A document is one manifest with its origin, which error messages name."""

    origin: str
    body: Object
