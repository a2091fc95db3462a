"""Edit what a work's sources hold, in Flux's order: patches, then images, then variables."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ....module_utils._kube.resources import Object
from ....module_utils._manifest.document import Document
from ..entries import as_list
from ..references import references_in
from .patches import Patches

if TYPE_CHECKING:
    from .images import Image
    from .substitution import Substitution


class Edits:
    """Apply one work's `patches`, `images`, `substitute` and `substitute_from` for one cluster."""

    def __init__(self, options: Object, work: str, environ: Mapping[str, str]) -> None:
        self.patches = Patches(as_list(options["patches"]), work, options["namespace"], environ)
        self._entries: list[Object] = options["images"] or []
        self._images: list[Image] = []
        self.substitution: Substitution | None = None
        self.references = references_in(
            options["substitute_from"], f"`substitute_from` of {work}", options["namespace"]
        )
        self.is_waiting = bool(self.references)  # until those are read, nothing is substituted
        if self._entries:
            from . import images  # most runs need neither

            numbered = enumerate(self._entries, start=1)
            self._images = [images.Image(one, f"`images` of {work} (entry {number})") for number, one in numbered]
        if options["substitute"] or self.references:
            from . import substitution

            self.substitution = substitution.Substitution(options["substitute"] or {}, work)

    @property
    def digest(self) -> str:
        if not (self._entries or self.substitution):
            return self.patches.digest
        facts = [self.patches.digest, self._entries, self.substitution and self.substitution.variables]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    def applied(self, documents: list[Document]) -> list[Document]:
        documents = self.patches.applied(documents)
        for image in self._images:
            documents = image.applied(documents)
        return self.substitution.applied(documents) if self.substitution and not self.is_waiting else documents
