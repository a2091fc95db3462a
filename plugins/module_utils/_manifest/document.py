"""A manifest together with where it came from."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.resources import Object


@dataclass
class Document:
    origin: str
    body: Object
