"""Run Karmada's dependency scripts and Argo CD's health checks with lupa, as the Lua 5.1 that both use."""

from __future__ import annotations

import importlib
import os
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .errors import ExpressionError, missing_library
from .isolation import Evaluator, Isolated

_MEMORY_BYTES = 64 << 20
_DEEPEST_RESULT = 64
_MOST_HELPER_CALLS = 100
# Lua's own errors name variables only. Whatever else a script raises may quote the object.
_SAFE_COMPLAINT = re.compile(r"script:\d+(: attempt to [a-z ]+('\w+' )?\(?a \w+ value\)?$)?")
_LABEL = re.compile(r"::\s*\w+\s*::")
# No Python object ever enters Lua. Each runner follows this, and returns a state and a value.
_SANDBOX = """
local source, object, answers = ...
local scope, modules = {}, {}
for name in ([[assert error ipairs next pairs pcall rawequal rawget rawset select tonumber tostring type unpack xpcall
               getmetatable setmetatable math string table]]):gmatch("%a+") do
  scope[name] = _G[name]
end
scope._G = scope
function scope.print() end
function scope.require(name) return modules[name] or error("unknown module", 2) end
if source:byte(1) == 27 then return "invalid", "it is compiled code" end
local chunk, complaint
if setfenv then
  chunk, complaint = loadstring(source, "=script")
  if chunk then setfenv(chunk, scope) end
else
  chunk, complaint = load(source, "=script", "t", scope)
  scope.unpack, table.getn = table.unpack, rawlen
end
if not chunk then return "invalid", complaint end
local function outcome(ok, result)
  if ok then return "result", result end
  return "failed", type(result) == "string" and result or ""
end
"""
_RUNNERS = {
    # The helper notes a question that has no answer yet, and the script is run again.
    "dependencies": """
local calls, question = 0, nil
local kube = {}
function kube.getPodDependencies(template, namespace)
  calls = calls + 1
  if answers[calls] then return answers[calls] end
  question = question or {template = template, namespace = namespace}
  error("unanswered")
end
scope.kube, modules.kube = kube, kube
local ok, result = pcall(chunk)
if ok then
  if type(scope.GetDependencies) ~= "function" then return "invalid", "it defines no function GetDependencies" end
  ok, result = pcall(scope.GetDependencies, object)
end
if question then return "question", question end
return outcome(ok, result)
""",
    "health": """
scope.obj, scope.os = object, {time = os.time, date = os.date}
modules.os, modules.math, modules.string, modules.table = scope.os, math, string, table
return outcome(pcall(chunk))
""",
}


def run_health_check(script: str, obj: Any) -> Any:
    """Run a health script with the global `obj`, and return its result."""
    return _isolated(script, ["health", obj, []])[1]


def get_dependencies(script: str, obj: Any, pod_dependencies: Callable[[Any, str], list[Any]]) -> Any:
    """Run a script's GetDependencies, and return its result. `pod_dependencies` answers kube.getPodDependencies."""
    answers: list[Any] = []
    while len(answers) <= _MOST_HELPER_CALLS:
        state, value = _isolated(script, ["dependencies", obj, answers])
        if state == "result":
            return value
        question = value or {}
        if not isinstance(question.get("template"), dict | list):
            raise ExpressionError("kube.getPodDependencies needs a pod template")
        answers.append(pod_dependencies(question["template"], str(question.get("namespace", "default"))))
    raise ExpressionError(f"it calls kube.getPodDependencies more than {_MOST_HELPER_CALLS} times")


def _load() -> Evaluator:
    os.environ["TZ"] = "UTC0"  # scripts give os.time the fields of Kubernetes' timestamps
    time.tzset()
    try:
        return partial(_run, importlib.import_module("lupa.lua51"), importlib.import_module("lupa.lua52"))
    except ImportError:
        raise missing_library("Lua", "lupa") from None


def _run(lua51: Any, lua52: Any, script: str, data: Any) -> list[Any]:
    # Go's Lua is 5.1 with `goto`. 5.2 is kept for that, because it visits a table in another order on every run.
    lupa = lua52 if _LABEL.search(script) else lua51
    runtime = lupa.LuaRuntime(register_eval=False, register_builtins=False, max_memory=_MEMORY_BYTES)
    try:
        tables = (runtime.table_from(part, recursive=True) for part in data[1:])
        state, value = runtime.execute(_SANDBOX + _RUNNERS[data[0]], script, *tables)
        if state == "invalid":
            raise ExpressionError(value)
        if state == "failed":
            if value == "not enough memory":
                raise MemoryError
            complaint = _SAFE_COMPLAINT.match(value)
            raise ExpressionError(f"it raises an error ({complaint[0]})" if complaint else "it raises an error")
        return [state, _plain(lupa, value, _DEEPEST_RESULT)]
    except MemoryError:
        raise ExpressionError(f"it needs more than {_MEMORY_BYTES >> 20} MiB of memory") from None
    except (lupa.LuaError, UnicodeError, OverflowError):
        raise ExpressionError("a value cannot be passed to or from Lua") from None


def _plain(lupa: Any, value: Any, depth: int) -> Any:
    """Convert a Lua value to JSON. A table without text keys is a list, so an empty one is too."""
    kind = lupa.lua_type(value)
    if kind is None:
        return value
    if kind != "table" or not depth:
        raise ExpressionError("it returns a function, or tables that are nested too deeply")
    entries = {key: _plain(lupa, item, depth - 1) for key, item in value.items()}
    if all(isinstance(key, int) for key in entries):
        return [entries[key] for key in sorted(entries)]
    if all(isinstance(key, str) for key in entries):
        return entries
    raise ExpressionError("it returns a table that is neither a list nor a map")


_isolated = Isolated(_load)
