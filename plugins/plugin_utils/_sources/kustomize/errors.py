"""Make Kustomize's errors safe to print."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_PHRASES = re.compile(
    r"no such file or directory|is not in or below|cycle detected|unable to find one of '[\w.', ]{,60}'"
    r"|may not add resource with an already registered id|failed to find unique target for patch|no matches for Id"
    r"|no resource matches strategic merge patch|unable to parse SM or JSON patch|(replace|add|remove|test) operation"
    r" does not apply|missing (metadata\.name|kind|Resource metadata)|MalformedYAMLError|yaml: line \d{1,6}\b"
    r"|invalid Kustomization|unknown field|cannot unmarshal|kustomization\.yaml is empty|invalid literal source"
    r"|not a valid key name|illegally repeats the key|cannot merge or replace|behavior must be merge or replace"
    r"|nothing selected by|unable to find field|external plugins disabled|no repo specified for pull"
    r"|not a valid chart repository or cannot be reached|not found in|failed to (fetch|download)|execution error"
    r"|parse error|nil pointer evaluating|don't meet the specifications of the schema|requires helm V3"
)


def redacted(error_text: str) -> str:
    """Redact an error, which quotes whole patches, objects and secretGenerator literals."""
    unquoted = re.sub(r'`[^`]*`|"(?:[^"\\]|\\.)*"', "(hidden)", error_text.strip())
    unquoted = re.sub(r"(?<=://)[^/\s]*@|\?[^\s']+", "", unquoted)
    start, *rest = re.split(r"[\[{\n]|(?<=literal source)|(?<=utf8 bytes)", unquoted, maxsplit=1)
    return f"{start} ... Run `kustomize build` on it to see the rest, which may quote values." if rest else start


def withheld(error_text: str, paths: Iterable[str]) -> str:
    """Keep only fixed phrases and the names of known files, for an error that can hold a value in any form."""
    phrases = dict.fromkeys(match[0] for match in _PHRASES.finditer(error_text))
    words = set(re.findall(r"[^\s/'\"`:,()]+", error_text))
    names = sorted(words & {os.path.basename(path) for path in paths})
    said = "; ".join(phrases) + (f" (it names {', '.join(names)})" if names else "")
    advice = "text is withheld, because it may quote a value. To see it, run `kustomize build` on a decrypted copy."
    return f"{said}. The rest of its {advice}" if said else f"its {advice}"
