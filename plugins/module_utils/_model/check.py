"""Describe what a check of a release has found."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from .._kube.resources import Object
from .._manifest.changes import Failure


class CheckState(StrEnum):
    """These are the states of a check. The hub stores the values."""

    PENDING = "pending"  # it has not run for this release
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it got no usable answer, and is tried again


@dataclass(frozen=True)
class CheckResult:
    """This holds a check's last value. That is our own wording, and never quotes a response or a program's output."""

    name: str
    state: CheckState = CheckState.PENDING
    value: str = ""
    at: str = ""

    @property
    def has_passed(self) -> bool:
        return self.state is CheckState.PASSED

    def as_result(self, project: str, release: int) -> Object:
        return {**vars(self), "state": self.state.value, "project": project, "release": release}


def failures_in(results: Iterable[CheckResult]) -> tuple[Failure, ...]:
    return tuple(Failure(f"check {one.name} failed: {one.value}") for one in results if one.state is CheckState.FAILED)
