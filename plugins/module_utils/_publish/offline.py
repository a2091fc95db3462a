"""Compile works without a hub, and find the faults that a hub or a sync would."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._expressions.errors import ExpressionError, refuse_oversized
from .._health.conditions import rule_faults
from .._kube.errors import FaultsError, InputError
from .._kube.resources import Object
from .._manifest.identity import dig, identify
from .._manifest.validation import is_dns_label, is_dns_subdomain, is_label_value
from .._model.desired import Compiled, DesiredWork
from .._model.schema import expressions, value_faults
from .compile import compile_prepared

_MAX_ANNOTATION_BYTES = 256 * 1024
_API_VERSION = re.compile(r"([^/]+/)?[^/]+")


def compile_offline(prepared: Object, cluster: str) -> Compiled:
    """Compile the works of a cluster, and raise one error that lists what a hub or a sync would refuse."""
    if not is_dns_label(cluster):
        raise InputError(f"{cluster!r} cannot name a cluster. Use at most 63 lower-case letters, digits and hyphens.")
    compiled = compile_prepared(prepared, cluster)
    if faults := [f"work {work.name}: {fault}" for work in compiled.present for fault in _work_faults(work)]:
        raise FaultsError(f"These works cannot be delivered to {cluster}. Fix this and run again:", faults)
    return compiled


def _work_faults(work: DesiredWork) -> Iterator[str]:
    yield from _metadata_faults({"labels": work.labels})
    yield from value_faults(work.spec)
    for path, expression in expressions(work.spec):
        try:
            refuse_oversized(expression)
        except ExpressionError as error:
            yield f"{path}: {error}"
    for config in work.spec.get("manifestConfigs") or ():
        yield from rule_faults(dig(config, "conditionRules") or [])
    for manifest in work.manifests:
        faults = list(_metadata_faults(manifest["metadata"]))
        if not _API_VERSION.fullmatch(manifest["apiVersion"]):
            faults.append("apiVersion must be VERSION or GROUP/VERSION")
        yield from (f"{identify(manifest)}: {fault}" for fault in faults)


def _metadata_faults(metadata: Object) -> Iterator[str]:
    rule = "up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
    labels, annotations = (metadata.get(field) or {} for field in ("labels", "annotations"))
    if metadata.get("namespace") and not is_dns_label(metadata["namespace"]):
        yield "metadata.namespace must be up to 63 lower-case letters, digits and '-'"
    for key, value in labels.items():
        if not _is_qualified_name(key):
            yield f"the label key {key[:100]!r} must be {rule}, after an optional DOMAIN/"
        if value and not is_label_value(value):
            yield f"the value of label {key[:100]} must be {rule}"
    for key in annotations:
        if not _is_qualified_name(key.lower()):
            yield f"the annotation key {key[:100]!r} must be {rule}, after an optional DOMAIN/"
    if sum(len(f"{key}{value or ''}".encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        yield f"its annotations have more than {_MAX_ANNOTATION_BYTES} bytes; shorten them"


def _is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return is_label_value(name) and (not slash or is_dns_subdomain(prefix))
