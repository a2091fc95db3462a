"""Map each operation of the fleet runner to a module, and that module's options to variables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ansible.errors import AnsibleActionFail
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._options import Spec, names_in
from .._input.serial import batch_sizes
from .._input.validation import validated
from .._inventory.connections import resolved
from .guards import APPROVED, refuse_approval
from .task import Task

_VARIABLES = {  # where the variable is not hubspoke_OPTION
    "prune": "hubspoke_prune_works",
    "works": "hubspoke_rollback_works",
    "to": "hubspoke_rollback_to",
    "compare_project": "hubspoke_project",
}
_UNSET_IF_BLANK = ("hub", "spoke", "take_over_from", "works", "revision", "repositories", "lock")
_BEYOND_THE_PLAN = ("hubspoke_remove_spokes", "hubspoke_remove_hub")
_SYNC = ("hub", "spoke", "only", "field_managers", "health_scripts")
_APPLY = (*_SYNC, "wait", "wait_timeout", "plan")
_RELEASE = (*_APPLY, "project", "history", "max_deletions", "release_info", "approved")
_ADOPTION = ("take_over_from",)
_SOURCES = ("repositories", "lock")
_POLICY = ("rollback", "evict_after", "watcher_crd", "secrets")


@dataclass(frozen=True)
class Operation:
    """Name the module behind an operation, and the options that it takes from variables."""

    module: str
    options: tuple[str, ...]
    defaults: Mapping[str, object] = field(default_factory=lambda: {"wait": "auto"})
    reads_works: bool = False
    writes: bool = True


OPERATIONS = {
    "deploy": Operation(
        "work_deploy",
        (
            *_RELEASE,
            *_POLICY,
            "reclaim",
            "prune",
            "rerender",
            "redeploy",
            "windows",
            "store_namespace",
            "checks",
            *_SOURCES,
            *_ADOPTION,
        ),
        reads_works=True,
    ),
    "undeploy": Operation("work_deploy", (*_RELEASE, "orphan"), {"wait": "auto", "state": "absent"}),
    "retire": Operation(
        "work_deploy",
        (*_APPLY, "release_info", "orphan", "approved"),
        {"wait": "auto", "state": "absent", "all_projects": True},
    ),
    "reconcile": Operation("work_apply", (*_APPLY, *_POLICY, *_ADOPTION)),
    "rollback": Operation("work_rollback", (*_RELEASE, "works", "revision", "to", "reason", "secrets", *_ADOPTION)),
    "status": Operation(
        "work_status",
        (*_SYNC, "compare_project", *_SOURCES),
        {"compare_project": "default"},
        reads_works=True,
        writes=False,
    ),
    "take_over": Operation(
        "work_deploy",
        (*_RELEASE, *_SOURCES, *_ADOPTION, "watcher_crd", "secrets", "redeploy", "windows", "store_namespace"),
        {"wait": "auto", "take_over": True},
        reads_works=True,
    ),
}
OPERATIONS["doctor"] = OPERATIONS["deploy"]


def operation_of(task: Task, spec: Spec) -> tuple[str, bool]:
    """Return the task's operation, and whether the task acts for all hosts."""
    try:
        options = validated(spec, task.options())
        return options["operation"], options["all_hosts"]
    except InputError as error:
        raise AnsibleActionFail(str(error)) from None


def options_of(task: Task, name: str) -> Object:
    """Template this host's variables into the options of the operation's module."""
    operation = OPERATIONS[name]
    found = {option: task.value(_VARIABLES.get(option, f"hubspoke_{option}")) for option in operation.options}
    given = {option: one for option, one in found.items() if one or (one is not None and option not in _UNSET_IF_BLANK)}
    if name == "retire" and not task.check_mode:
        _require_named(task)
    if "approved" not in operation.options and operation.writes:
        refuse_approval(task, f"`{name}` applies whatever the hub holds")
    elif operation.writes and APPROVED in task.variables:
        given.setdefault("approved", "")  # null is an approval that has not arrived, and no leave to go without
        if name == "undeploy" and any(boolean(task.value(one), strict=False) for one in _BEYOND_THE_PLAN):
            refuse_approval(task, "No plan shows the removal of spokes or of the hub")
    if "plan" in given:
        given["plan"] = bool(given["plan"])
    if name in ("deploy", "doctor", "reconcile", "rollback"):
        given["staged"] = bool(batch_sizes(task.value("hubspoke_serial")))
    if name == "rollback":
        is_automatic = boolean(task.value("hubspoke_rollback"), strict=False)
        given["staged"] |= bool(task.value("hubspoke_stages")) or is_automatic
    given = task.default_connections(operation.module, {"hub", "spoke"} - given.keys()) | given
    return {**operation.defaults, **resolved(task.loader, given), "cluster": task.host}


def _require_named(task: Task) -> None:
    """Refuse to retire a cluster that was not named, so that a forgotten `--limit` cannot empty the fleet."""
    given = task.value("hubspoke_retire") or []
    if task.host not in (names_in(map(str, given if isinstance(given, list) else [given])) or ()):
        raise InputError(
            f"This would remove the works of every project from {task.host}. See the plan with --check, and then "
            f"confirm with -e hubspoke_retire={task.host}."
        )
