"""Define the errors that an expression can fail with."""

from __future__ import annotations

from .._kube.errors import HubspokeError

_LONGEST_EXPRESSION = 16_384


class ExpressionError(HubspokeError):
    """An expression is wrong or cannot be evaluated. The text never quotes the object."""


class ExpressionSyntaxError(ExpressionError):
    """A JSONPath expression is malformed, whatever the object."""


def refuse_oversized(expression: str) -> None:
    if len(expression) > _LONGEST_EXPRESSION:
        raise ExpressionError(f"the expression is longer than {_LONGEST_EXPRESSION} characters; shorten it")


def missing_library(language: str, package: str) -> ExpressionError:
    return ExpressionError(f"{language} needs a Python package that cannot be imported; run: pip install {package}")
