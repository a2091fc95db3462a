"""Checking options against an argument specification, as AnsibleModule would."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._kube.errors import InputError
from ..module_utils._kube.redaction import scrub
from ..module_utils._kube.resources import Object
from ..module_utils._manifest.limits import MAX_DEPTH
from ..module_utils._options import Spec


def plain(value: Any, depth: int = 0) -> Any:
    """Without Ansible's tagged subclasses, which JSON and YAML libraries reject or treat apart."""
    if depth > 2 * MAX_DEPTH:
        raise InputError(f"An option nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
    if isinstance(value, Mapping):
        return {plain(key): plain(item, depth + 1) for key, item in value.items() if not _is_omitted(item)}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value if not _is_omitted(item)]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat().replace("+00:00", "Z")
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    return "".join(str(value))


def _is_omitted(value: object) -> bool:
    """How ansible-core 2.18 spells `omit`; later ones drop such values themselves."""
    return isinstance(value, str) and value.startswith("__omit_place_holder__")


def validated(spec: Spec, options: Mapping[str, Any]) -> Object:
    given = {name: value for name, value in plain(options).items() if value is not None}
    outcome = ArgumentSpecValidator(spec).validate(given)
    if outcome.error_messages:
        message = "; ".join(
            f"Unsupported option: {error.msg}" if type(error).__name__ == "UnsupportedError" else error.msg
            for error in outcome.errors
        )
        raise InputError(scrub(message, outcome._no_log_values))
    parameters: Object = outcome.validated_parameters
    return parameters
