"""Read and write the hub Secrets that hold the externalized Secret values of a cluster's works."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Callable, Iterable, Mapping

from .._hub.api import PROJECT, VALUES, annotation, label, unknown_format
from .._hub.cluster import Cluster
from .._hub.store import VALUES_TYPE, Store
from .._kube.access import is_allowed
from .._kube.errors import ApiError, HubspokeError, InputError
from .._kube.resources import SECRETS, Object
from .._manifest.identity import dig
from .._model.annotations import PUBLISHED, VALUES_MOVED
from .._model.desired import DesiredWork
from .._model.secrets import SecretValues, has_secret_digests, is_confidential, is_placeholder, secret_values
from .._model.work import Work

_KEY = "values.json"
_MOST_BYTES = 1 << 20


def place_of_values(cluster: Cluster, work: Object) -> tuple[Store, str]:
    """Return the store and the record that a work names. Outside the shared store, only its own project's count."""
    return cluster.store_of_values(annotation(work, VALUES), label(work, PROJECT))


def values_of(cluster: Cluster, work: Object) -> SecretValues | None:
    """Return a work's externalized values, or None if it has none, or they are missing or have been changed."""
    store, name = place_of_values(cluster, work)
    secret = store.listed.get(name) if name else None
    if secret is None or unknown_format(secret) or unknown_format(work):
        return None
    try:
        values = SecretValues.from_stored(json.loads(base64.b64decode(secret["data"][_KEY])))
        return values if values.name == name else None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def opened(cluster: Cluster, body: Object) -> Work:
    values = values_of(cluster, body)
    work = Work(values.opened(body), values.key) if values else Work(body)
    store, name = place_of_values(cluster, body)
    work.may_read_values = not (name and store.refusal)
    return work


def unnamed_values(cluster: Cluster, works: Iterable[Work]) -> list[tuple[Store, str]]:
    """List the values Secrets that this run has seen and that none of these works refers to."""
    named = {place_of_values(cluster, work.body) for work in works}
    stores = list(cluster.opened_stores.values())
    known = ((store, name, secret) for store in stores for name, secret in (store.known or {}).items())
    return [(store, name) for store, name, one in known if one["type"] == VALUES_TYPE and (store, name) not in named]


def _is_confidential(work: Work) -> bool:
    return is_confidential(work.manifests, work.body["metadata"].get("annotations") or {})


class SecretStore:
    """Decide whether a cluster's Secret values are externalized or inline, and store them accordingly."""

    def __init__(self, cluster: Cluster, warn: Callable[[str], None], *, inlines: bool) -> None:
        self._cluster, self._warn, self._inlines = cluster, warn, inlines
        self._obstacles: dict[Store, str] = {}

    def _externalizes(self, project: str) -> bool:
        """Return whether values go into Secrets on the hub. That costs a request, so ask only where there are any."""
        return not (self._inlines or self._obstacle(project))

    def _obstacle(self, project: str) -> str:
        if self._cluster.has_agent:
            return "a klusterlet serves it"
        store = self._cluster.store_of(project)
        if store not in self._obstacles:
            right = {"resourceAttributes": {"verb": "create", "resource": SECRETS.plural, "namespace": store.namespace}}
            _ = store.listed  # for its refusal
            is_able = not store.refusal and is_allowed(store.hub, "SelfSubjectAccessReview", right)
            refusal = f"this account may not list and create Secrets in namespace {store.namespace} of the hub"
            self._obstacles[store] = "" if is_able else refusal
        return self._obstacles[store]

    def require_consent(self, outdated: Iterable[DesiredWork], works: Mapping[str, Work], *, is_rollback: bool) -> None:
        """Refuse to put a Secret's value into a work, unless the user asked for that or a work shows it already."""
        holders = [desired for desired in outdated if is_confidential(desired.manifests, desired.annotations)]
        if not holders or self._inlines or self._externalizes(holders[0].labels[PROJECT]):
            return
        inline = [work for work in works.values() if not work.is_externalized and _is_confidential(work)]
        shown = {value for work in inline for manifest in work.manifests for value in secret_values(manifest)}
        for desired in holders:
            if is_rollback and any(work.bundle == desired.bundle for work in inline):
                continue
            has_new_values = any(not secret_values(manifest) <= shown for manifest in desired.manifests)
            if has_new_values or has_secret_digests(desired.annotations):
                raise self._refusal(desired.bundle, desired.labels[PROJECT])

    def _refusal(self, work: str, project: str) -> InputError:
        other_remedy = "" if self._cluster.has_agent else "Grant those rights. "
        return InputError(
            f"The Secret values of work {work} of {self._cluster.name} would go into the ManifestWork itself, because "
            f"{self._obstacle(project)}. {other_remedy}To accept that whoever may read the work can read them, set "
            "`hubspoke_secrets: inline` (in a module, `secrets: inline`)."
        )

    def is_misplaced(self, work: Work) -> bool:
        if work.is_externalized:
            if work.lacks_values:
                return False
            if not (self._inlines or self._cluster.has_agent):
                return place_of_values(self._cluster, work.body)[0] is not self._cluster.store_of(work.project)
            if not self._inlines:  # a klusterlet cannot deliver its Secrets as it is
                raise self._refusal(work.bundle, work.project)
            return True
        if self._inlines or not _is_confidential(work):
            return False
        if not self._externalizes(work.project) and any(map(secret_values, work.manifests)):
            self._warn(
                f"Whoever may read the works of {self._cluster.name} can read the values of their Secrets, because "
                f"{self._obstacle(work.project)}. A new value is refused until you accept that with "
                "`hubspoke_secrets: inline`."
            )
        return self._externalizes(work.project)

    def for_the_hub(self, body: Object, current: Work | None, *, dry_run: bool) -> tuple[Object, SecretValues | None]:
        """Store the Secret values of a complete work, and return the body to send to the hub with those values."""
        manifests = dig(body, "spec", "workload", "manifests") or []
        if any(map(is_placeholder, manifests)):  # a copy of a work that lacks its values
            return body, None
        was_externalized, project = bool(annotation(body, VALUES)), label(body, PROJECT)
        if (
            was_externalized
            and (any(map(secret_values, manifests)) or has_secret_digests(body["metadata"]["annotations"]))
            and not (self._inlines or self._externalizes(project))
        ):
            raise self._refusal(body["metadata"]["name"], project)  # such as a renamed copy, which is no new release
        annotations = {key: text for key, text in body["metadata"]["annotations"].items() if key != VALUES}
        body = {**body, "metadata": {**body["metadata"], "annotations": annotations}}
        will_externalize = is_confidential(manifests, annotations) and self._externalizes(project)
        digest, _, generation = annotations.get(PUBLISHED, "").partition(":")
        if current and current.is_externalized != will_externalize and generation == str(current.generation):
            annotations[PUBLISHED] = f"{digest}:{current.generation + 1}"
            if not self._cluster.has_agent:  # a klusterlet has yet to apply the values
                annotations[VALUES_MOVED] = str(current.generation + 1)
        if not will_externalize:
            return body, None
        earlier = values_of(self._cluster, current.body) if current else None
        values = SecretValues.of(body, earlier.key if earlier else secrets.token_hex(16))
        store = self._cluster.store_of(project)
        self._store(store, values, body["metadata"]["name"], dry_run=dry_run)
        return values.externalized(body, "" if store.is_shared else store.namespace), values

    def _store(self, store: Store, values: SecretValues, work: str, *, dry_run: bool) -> None:
        cluster, content = self._cluster, values.text.encode()
        if len(content) > _MOST_BYTES:
            raise HubspokeError(
                f"The Secrets of work {work} of {cluster.name} are too large for one Secret on the hub. "
                "Lower its `size_limit`, or set hubspoke_secrets=inline."
            )
        data = {_KEY: base64.b64encode(content).decode()}
        secret = store.secret(values.name, type=VALUES_TYPE, data=data, immutable=True)
        if dry_run:
            return
        store.listed[values.name] = secret  # first, so that a failure leaves nothing unknown behind
        try:
            cluster.hub.create(store.path(), secret, metadata_only=True)
        except ApiError as error:
            if error.code != 409:
                raise HubspokeError(
                    f"The hub refused the Secret values of work {work} of {cluster.name}: {error}"
                ) from None
