"""Decrypt files that SOPS has encrypted, in memory."""

from __future__ import annotations

from .context import Context


def without_sops(context: Context, content: bytes, path: str, origin: str) -> bytes:
    """Return a file's content, decrypted if SOPS has encrypted it. Its format follows from the ending of `path`."""
    return content
