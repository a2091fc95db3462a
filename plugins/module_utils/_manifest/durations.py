"""Parse durations as people write them, such as 90s or 1h30m."""

from __future__ import annotations

import re

from .._kube.errors import InputError

NEVER = "further notice"  # in place of a moment
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST_DAYS = 3650


def seconds_of(given: object, what: str) -> int:
    text = str(given).strip()
    text += "s" * text.isdecimal()
    if not re.fullmatch(r"([0-9]{1,9}[dhms]){1,4}", text):
        raise InputError(f"{what} is {str(given)[:40]!r}. Give a number of seconds, or text such as 90s, 10m or 2h.")
    seconds = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"([0-9]+)(.)", text))
    if not 0 < seconds <= _LONGEST_DAYS * _UNITS["d"]:
        raise InputError(f"{what} is {text}. Give a duration from 1s to {_LONGEST_DAYS}d.")
    return seconds
