"""Parse `hubspoke_serial`, which comes as a number, a list, or from `-e` and surveys as the text of either."""

from __future__ import annotations

import re

_UNSET = ("", "none", "null", "~", "false", "no", "off")
_SIZE = re.compile(r"[0-9]+%?")


def batch_sizes(serial: object) -> list[int | str]:
    """Return the batch sizes, or none if all hosts go at once.

    An invalid size stays text, for `are_sizes` to refuse.
    """
    parts = serial if isinstance(serial, list | tuple) else str(serial or "").strip().strip("[]").split(",")
    texts = [str(part).strip(" '\"") for part in parts]
    sizes = [int(text) if text.isdecimal() else text for text in texts]
    # To Ansible a batch of 0 is all the remaining hosts, but one of 0% is one host.
    is_at_once = not sizes or sizes[0] == 0 or (len(texts) == 1 and texts[0].lower() in _UNSET)
    return [] if is_at_once else sizes


def are_sizes(sizes: list[int | str]) -> bool:
    return all(_SIZE.fullmatch(str(size)) for size in sizes)
