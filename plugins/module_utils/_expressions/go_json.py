"""Write JSON as Go does, so that a klusterlet and our sync report the same text."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

_ESCAPED = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def go_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{go_json(key)}:{go_json(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(go_json, value)) + "]"
    if isinstance(value, float):
        is_plain = value == 0 or 1e-6 <= abs(value) < 1e21
        return format(Decimal(repr(value)).normalize(), "f" if is_plain else "e")
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPED)
