"""Write manifests to a private file."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._kube.errors import InputError
from .._kube.resources import Object
from .._manifest.writing import as_text


def export(manifests: Sequence[Object], destination: str, *, check: bool) -> bool:
    """Write manifests to a file, and return whether it changed. It holds Secrets, so others can never read it."""
    path = Path(destination).expanduser()
    content = as_text(manifests, is_json=path.suffix.lower() == ".json").encode()
    try:
        if path.exists() and path.read_bytes() == content and path.stat().st_mode & 0o777 == 0o600:
            return False
        if not check:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Set `dest` to a file.") from None
    return True
