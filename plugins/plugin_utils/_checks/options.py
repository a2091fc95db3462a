"""Read `hubspoke_checks`. An error names the check and the key, and quotes no value that may be a credential."""

from __future__ import annotations

import math
import os
import re
import shutil
from dataclasses import replace
from urllib.parse import quote, unquote, urlencode

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.download import UrlSource, require_usable
from ...module_utils._manifest.durations import seconds_of
from ...module_utils._manifest.validation import is_dns_label
from ...module_utils._options import Spec
from .._input.validation import validated
from .._sources.context import Context
from .._sources.urls import URL
from .model import Check, Command, HelmTest, Http, Probe, Prometheus, Service

_MOST_CHECKS, _LONGEST_TIMEOUT = 50, 3600
_SECONDS = {"prometheus": (30, 3), "http": (30, 3), "command": (300, 3), "helm_test": (300, 60)}  # timeout, interval
_RAW = {"type": "raw"}
_CHECK: Spec = dict.fromkeys(("name", "stages", "timeout", "interval", *_SECONDS), _RAW)
_CREDENTIALS: Spec = {name: URL[name] for name in ("token", "headers", "ca_cert", "allow_http_token")}
_ADDRESS: Spec = {"url": {"type": "str", "no_log": True}, "service": _RAW, **_CREDENTIALS}
_PROMETHEUS: Spec = {**_ADDRESS, "query": {"type": "str", "required": True}, "min": _RAW, "max": _RAW}
_HTTP: Spec = {**_ADDRESS, "status": {"type": "int", "default": 200}, "contains": _RAW}
_SERVICE: Spec = {
    "namespace": {"type": "str", "required": True},
    "name": {"type": "str", "required": True},
    "port": {"type": "str", "default": ""},
    "scheme": {"type": "str", "default": "http", "choices": ["http", "https"]},
    "path": {"type": "str", "default": ""},
}


def read_checks(given: object, context: Context) -> list[Check]:
    if not isinstance(given, list) or len(given) > _MOST_CHECKS:
        raise InputError(f"`hubspoke_checks` (`checks`) must be a list of at most {_MOST_CHECKS} checks.")
    checks: dict[str, Check] = {}
    for number, entry in enumerate(given, start=1):
        name = entry.get("name") if isinstance(entry, dict) else None
        name = name if isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name) else ""
        try:
            if name in checks:
                raise InputError("an earlier check has this name. Rename one.")
            checks[name] = _check(name, _options("it", _CHECK, entry), context)
        except InputError as error:
            raise InputError(f"hubspoke_checks, entry {number}{f' ({name})' * bool(name)}: {error}") from None
    return list(checks.values())


def _options(what: str, spec: Spec, given: object) -> Object:
    if not isinstance(given, dict):
        raise InputError(f"{what} must be a dictionary of: {', '.join(spec)}.")
    return validated(spec, given)


def _check(name: str, options: Object, context: Context) -> Check:
    if not name:
        raise InputError("give it a `name` of up to 63 letters, digits, dots, hyphens and underscores.")
    kinds = [kind for kind in _SECONDS if options[kind] is not None]
    if len(kinds) != 1:
        raise InputError(f"give it exactly one of: {', '.join(_SECONDS)}.")
    timeout, interval = (
        default if options[key] is None else seconds_of(options[key], f"`{key}`")
        for key, default in zip(("timeout", "interval"), _SECONDS[kinds[0]], strict=True)
    )
    if timeout > _LONGEST_TIMEOUT:
        raise InputError("`timeout` must be at most 1h.")
    stages = [options["stages"]] if isinstance(options["stages"], str) else options["stages"]
    if stages is not None and not (isinstance(stages, list) and stages and all(map(_is_text, stages))):
        raise InputError("`stages` must list names of stages. Leave it out for all of them.")
    probe = _probe(kinds[0], options[kinds[0]], context)
    return Check(name, probe, timeout, interval, tuple(map(str, stages or ())))


def _is_text(value: object) -> bool:
    """Tell whether YAML has left a value as it was written, which it has not for `yes` or `1.10`."""
    return type(value) in (str, int)


def _probe(kind: str, given: object, context: Context) -> Probe:
    if kind == "command":
        return _command(given, context)
    if kind == "helm_test":
        if not (isinstance(given, str) and given):
            raise InputError("`helm_test` must be the name of a work.")
        return HelmTest(given)
    if kind == "prometheus":
        return _prometheus(_options("`prometheus`", _PROMETHEUS, given), context)
    options = _options("`http`", _HTTP, given)
    if not 200 <= options["status"] <= 599:
        raise InputError("`status` must be an HTTP status, from 200 to 599.")
    if (text := options["contains"]) is not None and not (_is_text(text) and str(text)):
        raise InputError("`contains` must be text that is not empty. Put it in quotes.")
    return Http(_address(options, context), options["status"], "" if text is None else str(text))


def _command(given: object, context: Context) -> Command:
    if not (isinstance(given, list) and given and all(_is_text(one) and "\0" not in str(one) for one in given)):
        raise InputError("`command` must be a list of a program and its arguments, each as text. No shell reads it.")
    program, *arguments = map(str, given)
    path = context.paths.find(program) if os.sep in program else program
    if not (found := shutil.which(path, path=context.environ.get("PATH", ""))):
        raise InputError("the program of `command` is not on the controller, or is not executable.")
    return Command((os.path.abspath(found), *arguments))


def _prometheus(options: Object, context: Context) -> Prometheus:
    least, most = _bound(options, "min"), _bound(options, "max")
    if least is None and most is None:
        raise InputError("give `min`, `max` or both.")
    if least is not None and most is not None and least > most:
        raise InputError("`min` is above `max`, so it could never pass.")
    if not options["query"].strip():
        raise InputError("`query` is empty.")

    def with_query(text: str) -> str:
        base, _, parameters = text.partition("#")[0].partition("?")
        query = urlencode({"query": options["query"]}, errors="replace")
        return f"{base.rstrip('/')}/api/v1/query?{query}" + f"&{parameters}" * bool(parameters)

    address = _address(options, context)
    if isinstance(address, Service):
        return Prometheus(replace(address, target=with_query(address.target)), least, most)
    return Prometheus(replace(address, url=with_query(address.url)), least, most)


def _bound(options: Object, key: str) -> float | None:
    if options[key] is None:
        return None
    try:
        bound = float(str(options[key]))
    except ValueError:
        bound = math.nan
    if not math.isfinite(bound):
        raise InputError(f"`{key}` must be a number.")
    return bound


def _address(options: Object, context: Context) -> UrlSource | Service:
    if (options["url"] is None) == (options["service"] is None):
        raise InputError("give either `url` or `service`.")
    credentials = {name: options[name] for name in _CREDENTIALS}
    if options["service"] is not None:
        if given := [name for name, value in credentials.items() if value]:
            raise InputError(f"`{given[0]}` needs `url`. A `service` is reached with the spoke's own connection.")
        return _service(_options("`service`", _SERVICE, options["service"]))
    if (authority := options["ca_cert"]) and "-----BEGIN" not in authority:
        credentials["ca_cert"] = context.paths.find(authority)
    source = UrlSource(options["url"], **credentials)
    require_usable(source)
    return source


def _service(options: Object) -> Service:
    for key in ("namespace", "name", *["port"] * bool(options["port"])):
        if not is_dns_label(options[key]):
            raise InputError(f"`{key}` of `service` must be lower-case letters, digits and hyphens.")
    path, _, query = options["path"].partition("?")
    segments = unquote(path).removeprefix("/").split("/")
    if not {".", ".."}.isdisjoint(segments):  # they would lead from the proxy to the API itself
        raise InputError("`path` of `service` cannot have the segments . and ..")
    target = "/" + "/".join(quote(one, safe="", errors="replace") for one in segments)
    target += f"?{quote(query, safe='=&%+', errors='replace')}" * bool(query)
    return Service(options["namespace"], f"{options['scheme']}:{options['name']}:{options['port']}", target)
