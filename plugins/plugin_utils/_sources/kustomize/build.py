"""Build the `kustomize` source."""

from __future__ import annotations

import os
import re
from functools import partial

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.document import Document
from ....module_utils._options import Spec
from ... import _run_store
from ..context import Context
from ..entries import source_options
from ..parsing import parse_once
from ..places import Place, place_of
from ..programs import find_program, run_program

KUSTOMIZE: Spec = {
    "path": {"type": "str", "required": True},
    "load_restrictor": {
        "type": "str",
        "choices": ["LoadRestrictionsRootOnly", "LoadRestrictionsNone"],
        "default": "LoadRestrictionsRootOnly",
    },
    "timeout": {"type": "float", "default": 120},
}


def read_kustomization(context: Context, source: object) -> tuple[Place, list[Document]]:
    """Build one entry of `kustomize`."""
    options = source_options("kustomize", KUSTOMIZE, source)
    if "://" in options["path"]:
        raise InputError("`kustomize` takes a directory. List a remote base in its kustomization.yaml.")
    place = place_of(context, options["path"], "kustomize")
    origin = f"kustomization {place.shown()}"
    text = kustomized(context, place.path, options, origin)
    return place, parse_once(text.encode(errors="surrogateescape"), f"{origin} (rendered)")


def kustomized(context: Context, directory: str, options: Object, origin: str) -> str:
    if not os.path.isdir(directory):
        raise InputError(f"{origin}: not a directory. Give the directory that holds the kustomization.yaml.")
    program = find_program(("kustomize", "kubectl"), context.environ)
    verb = "kustomize" if os.path.basename(program) == "kubectl" else "build"
    command = [program, verb, f"--load-restrictor={options['load_restrictor']}", "--", directory]
    build = partial(run_program, command, context.environ, options["timeout"], origin, _redacted)
    # Only kustomize knows which files an overlay reads, so a result serves the hosts of one task and no later one.
    text: str = _run_store.once("kustomize", (command, context.id), build)
    return text


def _redacted(error_text: str) -> str:
    """Redact kustomize's error, which quotes whole patches, objects and secretGenerator literals."""
    unquoted = re.sub(r'`[^`]*`|"(?:[^"\\]|\\.)*"', "(hidden)", error_text.strip())
    unquoted = re.sub(r"(?<=://)[^/\s]*@|\?[^\s']+", "", unquoted)
    start, *rest = re.split(r"[\[{\n]|(?<=literal source)|(?<=utf8 bytes)", unquoted, maxsplit=1)
    return f"{start} ... Run `kustomize build` on it to see the rest, which may quote values." if rest else start
