"""Make templating errors safe to print, since Jinja and its filters quote the text and values that they fail on."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jinja2 import TemplateSyntaxError

_NAME = r"'[\w./-]{1,200}'"
_SAFE_PHRASES = "|".join(
    (
        rf"{_NAME} is undefined|has no attribute {_NAME}|Mandatory variable( {_NAME})? [a-z ]+",
        rf"No (filter|test) named {_NAME}|Could not load \"[\w.]+\"",
        rf"The (filter|test|lookup) plugin (?!'(ansible.builtin.)?template'){_NAME} (failed|was not found)",
        rf"Unable to access the file {_NAME}|{_NAME} not found in search paths?|could not locate file",
        r"[Rr]ecursive loop detected|undecryptable variable|no vault secrets",
    )
)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def templating_fault(error: Exception) -> str:
    """Describe a templating error by known phrases and names only, never by values."""
    findings = list(
        dict.fromkeys(match[0] for match in re.finditer(_SAFE_PHRASES, getattr(error, "message", None) or ""))
    )
    syntax = next((one for one in _chain(error) if isinstance(one, TemplateSyntaxError)), None)
    if syntax:
        findings.insert(0, f"Jinja syntax error in line {syntax.lineno} of the template")
    fault = ": ".join(findings) or "an expression failed"
    if "undefined" not in fault:
        fault += " (the full text is withheld: it may quote a Secret)"
    return fault
