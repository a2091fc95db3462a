"""Describe one run of one hook, and what triggers it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .._manifest.hooks import Event
from .resource import ManagedResource

HOOK_RUN = "hubspoke.k8s/hook-run"  # on a hook's object: the hook run that it was created for
# Argo CD's hook events, in the order in which a release goes through them.
SYNC_EVENTS = (Event.BEFORE, Event.DURING, Event.AFTER)


class Progress(StrEnum):
    """These are the states of a hook run."""

    DUE = "due"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Action(StrEnum):
    """These are the operations that trigger hooks: Argo CD's sync, and Helm's four."""

    SYNC = "sync"
    INSTALL = "install"
    UPGRADE = "upgrade"
    ROLLBACK = "rollback"
    DELETE = "delete"

    @property
    def events(self) -> tuple[Event, ...]:
        return SYNC_EVENTS if self is Action.SYNC else (Event(f"pre-{self}"), Event(f"post-{self}"))


class HookTrigger(NamedTuple):
    """A hook trigger is the release, chart render or removal for which a group of hooks runs once."""

    group: str
    id: str
    action: Action


@dataclass(frozen=True, eq=False)
class HookRun:
    """A hook run is one execution of a hook, at one event of one trigger."""

    resource: ManagedResource
    event: Event
    trigger: HookTrigger
    progress: Progress = Progress.DUE
    cause: str = ""  # why it failed, or is still running

    @property
    def name(self) -> str:
        """Return the key under which the AppliedManifestWork stores this run."""
        return f"{self.event} {'/'.join(self.resource.key._replace(name=self.resource.listed_name))}"

    @property
    def stamp(self) -> str:
        return f"{self.event}-{self.trigger.id}" + self.resource.listed_name.removeprefix(self.resource.key.name)

    @property
    def has_ended(self) -> bool:
        return self.progress in (Progress.SUCCEEDED, Progress.FAILED)
