"""Judge the answers that checks get. No finding quotes an answer, which may hold anything."""

from __future__ import annotations

import json
import math

from ...module_utils._model.check import CheckState
from .model import Finding, Http, Prometheus

TOLERATED = 3  # runs in a row without a usable answer
_ERROR_TYPES = ("bad_data", "canceled", "execution", "internal", "not_found", "timeout", "unavailable")


def unknown(value: str) -> Finding:
    return Finding(CheckState.UNKNOWN, value)


def judge_http(probe: Http, status: int, body: bytes) -> Finding:
    if status != probe.status:
        return Finding(CheckState.FAILED, f"HTTP {status}, not {probe.status}")
    if probe.text.encode(errors="replace") not in body:
        return Finding(CheckState.FAILED, f"HTTP {status} without the text of `contains`")
    return Finding(CheckState.PASSED, f"HTTP {status}")


def judge_prometheus(probe: Prometheus, status: int, body: bytes) -> Finding:
    """Require every series to be within the bounds. One that is outside them outweighs another's NaN."""
    values = _values(status, body)
    if isinstance(values, str):
        return unknown(values)
    numbers = sorted(one for one in values if not math.isnan(one))
    among = f" ({len(values)} series)" * (len(values) > 1)
    if numbers and probe.most is not None and numbers[-1] > probe.most:
        return Finding(CheckState.FAILED, f"{_shown(numbers[-1], probe.most)} is above {probe.most:.15g}{among}")
    if numbers and probe.least is not None and numbers[0] < probe.least:
        return Finding(CheckState.FAILED, f"{_shown(numbers[0], probe.least)} is below {probe.least:.15g}{among}")
    if not values or len(numbers) < len(values):
        return unknown(f"NaN{among}" if values else "no data")
    return Finding(
        CheckState.PASSED, " to ".join(dict.fromkeys(f"{one:g}" for one in (numbers[0], numbers[-1]))) + among
    )


def _shown(value: float, bound: float) -> str:
    return repr(value) if f"{value:g}" == f"{bound:g}" else f"{value:g}"


def _values(status: int, body: bytes) -> list[float] | str:
    """Return the value of each series, or what is wrong with the answer."""
    try:
        answer = json.loads(body)
        if answer["status"] != "success" or status != 200:
            kind = f" ({answer['errorType']})" if answer.get("errorType") in _ERROR_TYPES else ""
            return f"the query fails with HTTP {status}{kind}"
        kind, result = answer["data"]["resultType"], answer["data"]["result"]
        if kind not in ("scalar", "vector"):
            return "the query gives neither an instant vector nor a scalar"
        return [float(text) for _, text in ([result] if kind == "scalar" else (one["value"] for one in result))]
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
        return f"HTTP {status} with an answer that is not a query's numeric result"


def tolerated(finding: Finding, misses: int, *, has_time: bool = True) -> Finding:
    """Fail a check that has had no usable answer `misses` times in a row, if that is too often or time is up."""
    if finding.state is CheckState.UNKNOWN and (misses > TOLERATED or not has_time):
        return Finding(CheckState.FAILED, finding.value + f", {misses} times in a row" * (misses > 1))
    return finding
