"""Keep text from a server from steering the terminal, whichever of Ansible's callbacks prints it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_FOR_PEOPLE = frozenset(
    (
        "msg",
        "warnings",
        "text",
        "object",
        "reason",
        "message",
        "problems",
        "waiting_for",
        "before_header",
        "after_header",
    )
)


def printable(text: str) -> str:
    """Replace every control character with a space, so that the text stays on one line."""
    return "".join(char if char.isprintable() else " " for char in text)


def harmless(text: str) -> str:
    """Replace each control character but the line break with a space."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def some_of(names: Sequence[str], most: int = 3) -> str:
    """List the first few names, and count the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def with_harmless_messages(value: Any, *, is_message: bool = False) -> Any:
    """Copy a module's result with its messages made printable. A Kubernetes object in it stays exact."""
    if isinstance(value, dict) and "apiVersion" not in value:
        return {key: with_harmless_messages(item, is_message=key in _FOR_PEOPLE) for key, item in value.items()}
    if isinstance(value, list):
        return [with_harmless_messages(item, is_message=is_message) for item in value]
    return harmless(value) if is_message and isinstance(value, str) else value
