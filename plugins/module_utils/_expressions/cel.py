"""Evaluate CEL with cel-expr-python, which wraps the reference implementation in C++."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from .errors import ExpressionError, missing_library
from .isolation import Evaluator, Isolated

_STATUS_CODE = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")


def evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    """Evaluate a CEL expression in a child process. The variables and the result are JSON values."""
    return _ENGINE(expression, dict(variables))


@cache
def installation_fault() -> str:
    """Return what to do if the optional CEL package is not installed, and otherwise an empty string."""
    return "" if find_spec("cel_expr_python") else str(missing_library("CEL", "cel-expr-python"))


def _load() -> Evaluator:
    try:
        _extensions()
    except ImportError:
        raise missing_library("CEL", "cel-expr-python") from None
    return _evaluate


def _evaluate(expression: str, variables: dict[str, Any]) -> Any:
    try:
        result = _compile(expression, tuple(variables)).eval(data=variables)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ExpressionError(_first_line(str(error))) from None
    try:
        is_error, value = result.type().name() == "ERROR", result.plain_value()
        json.dumps(value)
    except (RuntimeError, TypeError, ValueError):
        raise ExpressionError("the result is no JSON value; convert it, as with string() or orValue()") from None
    if is_error:
        raise ExpressionError(_first_line(value))
    return value


def _first_line(complaint: str) -> str:
    return _STATUS_CODE.sub("", complaint.partition("\n")[0])


@lru_cache(maxsize=256)
def _compile(expression: str, names: tuple[str, ...]) -> Any:
    return _environment(names).compile(expression)


@cache
def _environment(names: tuple[str, ...]) -> Any:
    from cel_expr_python import cel  # type: ignore[import-untyped]

    return cel.NewEnv(variables=dict.fromkeys(names, cel.Type.DYN), extensions=_extensions())


@cache
def _extensions() -> list[Any]:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_optional, ext_strings  # type: ignore[import-untyped]

    from .cel_functions import FUNCTIONS

    # The runtime matches no argument to a parameter of type dyn, so each type gets its own overload.
    # Null cannot have one: the type checker holds that it collides with the others.
    any_type = ("BOOL", "INT", "UINT", "DOUBLE", "STRING", "BYTES", "LIST", "MAP", "TIMESTAMP", "DURATION")
    overloads: dict[str, list[Any]] = {}
    for signature, function in FUNCTIONS.items():
        name, *parameters, returned = signature.split()
        for kinds in itertools.product(*(any_type if kind == "DYN" else (kind,) for kind in parameters)):
            overloads.setdefault(name.removeprefix("."), []).append(
                cel.Overload(
                    f"k8s_{name}_{'_'.join(kinds)}",
                    getattr(cel.Type, returned),
                    [getattr(cel.Type, kind) for kind in kinds],
                    is_member=name.startswith("."),
                    impl=function,
                )
            )
    kubernetes = cel.CelExtension("kubernetes", [cel.FunctionDecl(*entry) for entry in overloads.items()])
    # Ours comes last, since it adds overloads to a function of the strings extension.
    return [ext_optional.ExtOptional(), ext_strings.ExtStrings(), kubernetes]


_ENGINE = Isolated(_load)
