"""Externalize a work's Secret values into a Secret beside it on the hub, and restore them when the work is read."""

from __future__ import annotations

import hmac
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from .._hub.api import CURRENT_FORMAT, EXTERNALIZED_FORMAT, FORMAT, OWN_STORE_FORMAT, VALUES, annotation
from .._kube.resources import Object
from .._manifest.identity import dig, identify, text_at
from .._manifest.secrets import without_string_data
from .._memo import cached_property
from .annotations import CHARTS, PUBLISHED, RESTARTS
from .chart import renders_as_text, renders_in

# Not base64, so that no server accepts it for a value, whoever applies it.
_PLACEHOLDER = "(on the hub)"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_PUBLIC_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
# They say how to deliver it. In any other annotation, a tool may have left a copy or a checksum.
_PUBLIC_ANNOTATIONS = ("helm.sh/", "meta.helm.sh/", "argocd.argoproj.io/", "hubspoke.k8s/")


def is_secret(manifest: Object) -> bool:
    """Tell whether a manifest looks like a Secret. A mistyped kind or version makes the values no less secret."""
    return text_at(manifest, "kind").lower() == "secret" and "/" not in text_at(manifest, "apiVersion")


def is_placeholder(manifest: Object) -> bool:
    return is_secret(manifest) and bool(annotation(manifest, VALUES))


def holds_values(manifest: Object) -> bool:
    return is_secret(manifest) and not is_placeholder(manifest) and any(_private_part(manifest).values())


def has_secret_digests(annotations: Mapping[str, str]) -> bool:
    """Tell whether one of a work's charts was rendered from a Secret's values."""
    return any(one.reads_secrets for one in renders_in(annotations.get(CHARTS, "")) or ())


def is_confidential(manifests: Iterable[Object], annotations: Mapping[str, str]) -> bool:
    """Tell whether a work has anything to externalize."""
    return any(map(holds_values, manifests)) or has_secret_digests(annotations)


def secret_values(manifest: Object) -> set[str]:
    """Return a Secret's values in one spelling, with the copy of them that `kubectl apply` leaves in an annotation."""
    if not holds_values(manifest):
        return set()
    private = _private_part(without_string_data(manifest))
    values = [private["annotations"].get(_LAST_APPLIED)]
    for content in private["fields"].values():
        values += content.values() if isinstance(content, dict) else [content]
    return {json.dumps(value, sort_keys=True) for value in values if value}


def _private_part(secret: Object) -> Object:
    annotations = dig(secret, "metadata", "annotations") or {}
    return {
        "fields": {field: value for field, value in secret.items() if field not in _PUBLIC_FIELDS},
        "annotations": {
            key: text or "" for key, text in annotations.items() if not key.startswith(_PUBLIC_ANNOTATIONS)
        },
    }


@dataclass(frozen=True)
class SecretValues:
    """This holds what a ManifestWork must not reveal: its Secret values, and digests that would confirm a guess."""

    key: str
    secrets: dict[str, Object]  # by keyed digest
    annotations: dict[str, str]
    digest: str

    @classmethod
    def of(cls, work: Object, key: str) -> SecretValues:
        parts = (_private_part(one) for one in _manifests(work) if holds_values(one))
        annotations = {name: text for name in (CHARTS, RESTARTS) if (text := annotation(work, name))}
        return cls(
            key, {_keyed(key, part): part for part in parts}, annotations, annotation(work, PUBLISHED).partition(":")[0]
        )

    @classmethod
    def from_stored(cls, stored: Object) -> SecretValues:
        return cls(
            key=stored["key"], secrets=stored["secrets"], annotations=stored["annotations"], digest=stored["digest"]
        )

    def as_stored(self) -> Object:
        return {"key": self.key, "secrets": self.secrets, "annotations": self.annotations, "digest": self.digest}

    @cached_property
    def text(self) -> str:
        return json.dumps(self.as_stored(), sort_keys=True, ensure_ascii=False)

    @property
    def name(self) -> str:
        """Name the Secret that stores the values. The name depends on the content, so that Secret never changes."""
        return f"hubspoke-values-{_keyed(self.key, self.text)}"

    def externalized(self, work: Object, namespace: str = "") -> Object:
        """Return the work without its values. `namespace` is that of their store, unless it is the work's own."""
        manifests = [self._placeholder(one) if holds_values(one) else one for one in _manifests(work)]
        # A klusterlet leaves these alone. It goes by the first config that matches.
        configs = [*map(_read_only, filter(is_placeholder, manifests)), *(work["spec"].get("manifestConfigs") or ())]
        annotations = {key: text for key, text in work["metadata"]["annotations"].items() if key != RESTARTS}
        annotations[FORMAT] = OWN_STORE_FORMAT if namespace else EXTERNALIZED_FORMAT
        annotations[VALUES] = f"{namespace}/{self.name}" if namespace else self.name
        if self.digest:
            annotations[PUBLISHED] = annotations[PUBLISHED].replace(self.digest, _keyed(self.key, self.digest), 1)
        if renders := renders_in(annotations.get(CHARTS, "")):
            annotations[CHARTS] = renders_as_text(replace(one, input="", patches="") for one in renders)
        return _with(work, annotations, manifests, configs)

    def _placeholder(self, secret: Object) -> Object:
        private = _private_part(secret)
        annotations = dig(secret, "metadata", "annotations") or {}
        annotations = {key: text for key, text in annotations.items() if key not in private["annotations"]}
        maps = (secret[field] for field in ("data", "stringData") if isinstance(secret.get(field), dict))
        return {
            **{field: secret[field] for field in _PUBLIC_FIELDS if field in secret},
            "metadata": {**secret["metadata"], "annotations": {**annotations, VALUES: _keyed(self.key, private)}},
            "data": {key: _PLACEHOLDER for values in maps for key in values},
        }

    def opened(self, work: Object) -> Object:
        """Return the work with its Secret values restored.

        Metadata alone is accepted too, and still names the values.
        """
        stamp = annotation(work, PUBLISHED).replace(_keyed(self.key, self.digest), self.digest, 1)
        annotations = {**work["metadata"]["annotations"], **self.annotations, FORMAT: CURRENT_FORMAT, PUBLISHED: stamp}
        if "spec" not in work:
            return {**work, "metadata": {**work["metadata"], "annotations": annotations}}
        configs, manifests = list(work["spec"].get("manifestConfigs") or ()), []
        for manifest in _manifests(work):
            private = self.secrets.get(annotation(manifest, VALUES)) if is_secret(manifest) else None
            manifests.append(_filled(manifest, private) if private else manifest)
            desired = _read_only(manifest).items() if private else None
            if desired and (
                config := next((one for one in configs if all(one.get(key) == value for key, value in desired)), None)
            ):
                configs.remove(config)
        return _with(work, annotations, manifests, configs)


def _filled(placeholder: Object, private: Object) -> Object:
    metadata = dict(placeholder["metadata"])
    annotations = {key: text for key, text in metadata.pop("annotations").items() if key != VALUES} | private[
        "annotations"
    ]
    public = {field: placeholder[field] for field in _PUBLIC_FIELDS if field in placeholder}
    return {**public, **private["fields"], "metadata": metadata | ({"annotations": annotations} if annotations else {})}


def _read_only(secret: Object) -> Object:
    _, _, namespace, name = identify(secret)
    target = {"resource": "secrets", "namespace": namespace, "name": name}
    return {"resourceIdentifier": target, "updateStrategy": {"type": "ReadOnly"}}


def _manifests(work: Object) -> list[Object]:
    return dig(work, "spec", "workload", "manifests") or []


def _with(work: Object, annotations: dict[str, str], manifests: list[Object], configs: list[Object]) -> Object:
    spec = {key: value for key, value in work["spec"].items() if key != "manifestConfigs"}
    spec |= {"workload": {"manifests": manifests}, **({"manifestConfigs": configs} if configs else {})}
    return {**work, "metadata": {**work["metadata"], "annotations": annotations}, "spec": spec}


def _keyed(key: str, value: object) -> str:
    return hmac.digest(key.encode(), json.dumps(value, sort_keys=True).encode(), "sha256").hex()[:32]
