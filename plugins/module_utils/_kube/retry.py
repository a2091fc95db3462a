"""Decide which replies are worth another attempt, and after how long."""

from __future__ import annotations

import random
import re

from .transport import Reply

_BACKOFF_SECONDS = (0.05, 0.15, 0.3, 0.5, 1.0)
_THROTTLED_ATTEMPTS = 10
# Most 500s repeat for ever (server-side apply reports bad manifests so); these come from storage or the network.
_TRANSIENT = re.compile(
    r"etcdserver: (?!request is too large|mvcc)|rpc error: code = (Unavailable|DeadlineExceeded|Canceled)"
    r"|connection (refused|reset)|context (deadline exceeded|canceled)|\bEOF\b|i/o timeout|http2: "
    r"|no endpoints available|try again|resource quota evaluation timed out"
)
_DETERMINISTIC = re.compile(r"failed to (create typed|convert|prune|create manager|update object|merge)")


def backoff(attempt: int) -> float | None:
    """Return the pause after the failed attempt of that number, from 0, or None when the attempts are used up."""
    return _BACKOFF_SECONDS[attempt] * random.uniform(0.9, 1.1) if attempt < len(_BACKOFF_SECONDS) else None


def pause_after(reply: Reply, attempt: int) -> float | None:
    """Return the seconds to wait before asking again, or None if the reply is final."""
    if reply.status not in (429, 500, 502, 503, 504):
        return None
    if (asked := reply.headers.get("Retry-After", "")).isdecimal():
        return max(float(asked), _BACKOFF_SECONDS[0]) if attempt < _THROTTLED_ATTEMPTS else None
    if is_broken_aggregated_api(reply):
        return backoff(attempt) if attempt == 0 else None
    if reply.status == 500 and is_status(reply):
        message = str((reply.document or {}).get("message"))
        if _DETERMINISTIC.search(message) or not (_TRANSIENT.search(message) or _is_bare_internal_error(reply)):
            return None
    return backoff(attempt)


def is_status(reply: Reply) -> bool:
    document = reply.document or {}
    # The server's own timeout filter leaves out the kind.
    return document.get("kind") == "Status" or (document.get("reason") == "Timeout" and "Audit-Id" in reply.headers)


def is_from_kubernetes(reply: Reply) -> bool:
    """Tell whether an API server wrote the reply, and not something in front of it."""
    return is_status(reply) or "Audit-Id" in reply.headers


def is_broken_aggregated_api(reply: Reply) -> bool:
    signs = reply.data.strip() == b"service unavailable" or b"error trying to reach service" in reply.data
    return reply.status == 503 and signs and is_from_kubernetes(reply)


def _is_bare_internal_error(reply: Reply) -> bool:
    return (reply.document or {}).get("reason") in ("InternalError", "ServerTimeout")
