"""Store compressed JSON in a Secret, which is the kind that deploying accounts may write on the hub."""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from typing import Any

from .._hub.api import require_known_format
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object

MOST_BYTES = 1_000_000


def packed(value: object) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), compresslevel=3, mtime=0)).decode()


def fits(text: str) -> bool:
    return len(text) * 3 // 4 <= MOST_BYTES


def unpacked(secret: Object, key: str) -> Any:
    """Decode the compressed JSON under one key of a Secret. Raise ValueError if it is damaged."""
    require_known_format(secret)
    try:
        return json.loads(gzip.decompress(base64.b64decode(secret["data"][key])))
    except (KeyError, OSError, EOFError, zlib.error) as error:
        raise ValueError from error


def refused(cluster: str, error: ApiError) -> HubspokeError:
    return HubspokeError(
        f"Cannot keep the history of {cluster}'s works on the hub: {error}. "
        "Grant that right, or set hubspoke_history to 0."
    )
