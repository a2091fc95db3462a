"""Read the records that Helm keeps of a release, in Secrets in its namespace or, as under Flux, in another."""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass

from .._hub.api import annotation, label
from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError, InputError
from .._kube.parallel import parallel_map
from .._kube.resources import SECRETS, Object
from .._manifest.identity import identify, text_at
from .._manifest.limits import MAX_BYTES
from .._manifest.parse import read_documents
from .._manifest.scope import with_namespace
from .._manifest.validation import is_dns_subdomain

_GZIP = 16 + zlib.MAX_WBITS


@dataclass(frozen=True)
class HelmRelease:
    """This describes an installed Helm release. `manifests` are what it has delivered, without its hooks."""

    manifests: list[Object]
    chart: str = ""
    revision: int = 1
    storage_namespace: str = ""


class UnreadableRecordError(HubspokeError):
    """A Secret that is named like one of Helm's records does not hold a release."""


def helm_records(spoke: Client, namespace: str, release: str, storage_namespace: str) -> list[Object]:
    """Return the metadata of a release's records in one storage namespace, oldest first."""
    records = _named_records(spoke, storage_namespace, release)
    return records if records and _installed_in(spoke, records[-1]) == namespace else []


def _find_anywhere(spoke: Client, namespace: str, release: str) -> HelmRelease | None:
    by_namespace: dict[str, list[Object]] = {}
    for record in _named_records(spoke, "", release):
        by_namespace.setdefault(record["metadata"]["namespace"], []).append(record)

    def own(records: list[Object]) -> HelmRelease | None:
        try:
            is_own = _installed_in(spoke, records[-1]) == namespace
        except UnreadableRecordError:  # someone else's damage is no reason to stop
            return None
        return _live(spoke, namespace, release, records) if is_own else None

    found = list(filter(None, parallel_map(own, list(by_namespace.values()))))
    if len(found) > 1:
        raise InputError(
            f"Helm release {namespace}/{release} on {spoke.label} has records in the namespaces "
            f"{', '.join(sorted(one.storage_namespace for one in found))}. Set `storage_namespace` to the one in use."
        )
    return found[0] if found else None


def search_release(
    spoke: Client, namespace: str, release: str, storage_namespace: str = ""
) -> tuple[HelmRelease | None, str]:
    """Find a live release, first in the storage namespace, which is by default its own, and then in any other.

    Also return the server's refusal, if the account may not finish the search.
    """
    try:
        records = helm_records(spoke, namespace, release, storage_namespace or namespace)
        return _live(spoke, namespace, release, records) or _find_anywhere(spoke, namespace, release), ""
    except ApiError as error:
        if error.code != 403:
            raise
        return None, str(error)


def marked_release(obj: Object) -> str:
    """Return NAMESPACE/NAME of the release that Helm has marked an object with, or nothing."""
    name = annotation(obj, "meta.helm.sh/release-name")
    return name and f"{annotation(obj, 'meta.helm.sh/release-namespace')}/{name}"


def _named_records(spoke: Client, storage_namespace: str, release: str) -> list[Object]:
    if not is_dns_subdomain(release) or len(release) > 63:
        return []
    found = spoke.list(SECRETS.path(storage_namespace), metadata_only=True, label_selector=f"owner=helm,name={release}")
    numbered = (one for one in found if one["metadata"]["name"].startswith(f"sh.helm.release.v1.{release}.v"))
    return sorted(numbered, key=_revision)


def _revision(record: Object) -> int:
    version = label(record, "version")
    return int(version) if version.isdecimal() else 0


def _live(spoke: Client, namespace: str, release: str, records: list[Object]) -> HelmRelease | None:
    status = label(records[-1], "status") if records else "uninstalled"
    if status == "uninstalled":
        return None
    if status not in ("deployed", "failed", "superseded"):
        raise HubspokeError(
            f"Helm release {namespace}/{release} on {spoke.label} is {status[:40]}, so it is not taken over. "
            "Let helm finish, or settle it with `helm rollback` or `helm uninstall`."
        )
    # A failed upgrade may have written some of its objects.
    deployed = [number for number, one in enumerate(records) if label(one, "status") == "deployed"]
    contents = [(one, _content(spoke, one)) for one in records[deployed[-1] if deployed else -1 :]]
    manifests = {
        identify(manifest): manifest
        for record, content in reversed(contents)
        for manifest in _manifests_in(spoke, record, content, namespace)
    }
    chart = text_at(contents[0][1], "chart", "metadata", "name")
    return HelmRelease(list(manifests.values()), chart, _revision(records[-1]), records[-1]["metadata"]["namespace"])


def _installed_in(spoke: Client, record: Object) -> str:
    return text_at(_content(spoke, record), "namespace") or str(record["metadata"]["namespace"])


def _content(spoke: Client, record: Object) -> Object:
    secret = spoke.get(SECRETS.path(record["metadata"]["namespace"], record["metadata"]["name"])) or {}
    try:
        content = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        if content.startswith(b"\x1f\x8b"):  # Helm reads it either way
            content = zlib.decompressobj(_GZIP).decompress(content, 4 * MAX_BYTES)
        return {**json.loads(content)}
    except (KeyError, ValueError, TypeError, zlib.error):
        raise _unreadable(spoke, record) from None


def _manifests_in(spoke: Client, record: Object, content: Object, namespace: str) -> list[Object]:
    try:
        documents = read_documents(content.get("manifest", ""), record["metadata"]["name"], is_third_party=True)
    except (TypeError, AttributeError, InputError):
        raise _unreadable(spoke, record) from None
    return [with_namespace(document.body, namespace, ()) for document in documents]


def _unreadable(spoke: Client, record: Object) -> UnreadableRecordError:
    return UnreadableRecordError(
        f"Secret {record['metadata']['namespace']}/{record['metadata']['name']} on {spoke.label} cannot be read as a "
        "Helm release. Check it with `helm get manifest`, or delete it."
    )
