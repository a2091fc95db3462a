"""Parse each distinct content once per run."""

from __future__ import annotations

import hashlib
import os

from ...module_utils._manifest.document import Document
from ...module_utils._manifest.parse import read_documents
from ...module_utils._memo import shared
from .. import _run_store


def parse_once(content: bytes, origin: str, *, is_third_party: bool = False) -> list[Document]:
    def parse() -> object:
        return [
            (document.origin, document.body)
            for document in read_documents(content, origin, is_third_party=is_third_party)
        ]

    def load() -> list[Document]:
        return [Document(*pair) for pair in _run_store.once("documents", key, parse)]

    key = os.fsencode(origin) + b"\0" + content
    return list(shared.once(("documents", hashlib.blake2b(key).digest()), load))
