"""Evaluate `hubspoke_windows`: the times at which a cluster may get a new release."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...module_utils._kube.errors import InputError
from ...module_utils._manifest.durations import NEVER, seconds_of
from ...module_utils._options import Spec
from .validation import validated

_SPEC: Spec = {
    "kind": {"type": "str", "choices": ["allow", "deny"], "default": "allow"},
    "schedule": {"type": "raw", "required": True},
    "duration": {"type": "raw", "required": True},
    "timezone": {"type": "str", "default": "UTC"},
}
_HORIZON, _MOST_STEPS = timedelta(days=366), 5000


class Window(NamedTuple):
    """A deploy window is a recurring period in which releases are allowed or denied."""

    allows: bool
    schedule: str
    duration: timedelta  # of elapsed time, whatever the clocks do meanwhile
    zone: ZoneInfo

    def starts(self, moment: datetime, *, reverse: bool = False) -> Iterator[datetime]:
        from cronsim import CronSim

        return (start.astimezone(UTC) for start in CronSim(self.schedule, moment.astimezone(self.zone), reverse))

    def next_start(self, moment: datetime) -> datetime | None:
        return next((start for start in self.starts(moment) if start > moment), None)

    def end(self, moment: datetime) -> datetime | None:
        """Return when the window ends, or None if it is not open at this moment.

        The search starts an hour ahead, because in a repeated hour the clock is behind starts that have passed.
        """
        started = (
            start for start in self.starts(moment + timedelta(hours=1, seconds=1), reverse=True) if start <= moment
        )
        start = next(started, None)
        return start + self.duration if start and start + self.duration > moment else None


def windows_of(given: object, cluster: str) -> list[Window]:
    if given in (None, ""):
        return []
    if not isinstance(given, list) or not all(isinstance(one, dict) for one in given):
        raise InputError(f"hubspoke_windows of {cluster} must be a list, each with a `schedule` and a `duration`.")
    windows = []
    for number, entry in enumerate(given, start=1):
        try:
            windows.append(_window(validated(_SPEC, entry)))
        except InputError as error:
            raise InputError(f"hubspoke_windows of {cluster}, entry {number}: {error}") from None
    return windows


def _window(options: dict[str, object]) -> Window:
    try:
        from cronsim import CronSim, CronSimError
    except ImportError:
        raise InputError("windows need the Python package cronsim on the controller. Install it.") from None
    schedule, remedy = str(options["schedule"]), 'Give five cron fields in quotes, such as "0 22 * * 1-5".'
    try:
        if len(schedule.split()) != 5:
            raise CronSimError("wrong number of fields")
        CronSim(schedule, datetime.now(UTC))
    except CronSimError as error:
        raise InputError(f"`schedule` is {schedule[:60]!r}: {str(error).lower()}. {remedy}") from None
    try:
        zone = ZoneInfo(str(options["timezone"]))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"`timezone` is {str(options['timezone'])[:60]!r}. Give a name such as Europe/Berlin, and install tzdata."
        ) from None
    return Window(
        options["kind"] == "allow", schedule, timedelta(seconds=seconds_of(options["duration"], "`duration`")), zone
    )


def next_opening(windows: list[Window], now: datetime) -> str:
    """Return when a release is next allowed, in the first window's zone: "" for now, or NEVER if over a year away."""
    allowing, moment = [one for one in windows if one.allows], now
    for _ in range(_MOST_STEPS):
        if ends := [end for one in windows if not one.allows and (end := one.end(moment))]:
            moment = max(ends)
        elif not allowing or any(one.end(moment) for one in allowing):
            return "" if moment == now else moment.astimezone(windows[0].zone).isoformat(timespec="seconds")
        else:
            moment = min(filter(None, (one.next_start(moment) for one in allowing)), default=now + _HORIZON)
        if moment >= now + _HORIZON:
            break
    return NEVER
