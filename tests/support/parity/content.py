"""Reduce an object to what counts: its identity, and its fields less those that say who delivered it."""

import base64
import re
from typing import NamedTuple

_CONTROL_PLANE = {"kube-apiserver", "kube-controller-manager", "clusterrole-aggregation-controller"}
_OUR_GROUP = "open-cluster-management.io"
_IGNORED = re.compile(
    r"metadata\.(resourceVersion|creationTimestamp|generation)"
    r"|metadata\.labels\.app\.kubernetes\.io/managed-by"
    r"|metadata\.annotations\.(meta\.helm\.sh/release-name(space)?|hubspoke\.k8s/.*"
    r"|deployment\.kubernetes\.io/revision|deprecated\.daemonset\.template\.generation)"
)
_SHORTEST_SECRET = 6


class Key(NamedTuple):
    """A key identifies an object on either cluster."""

    kind: str
    namespace: str
    name: str
    group: str = ""

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def key_of(obj):
    metadata = obj["metadata"]
    return Key(obj["kind"], metadata.get("namespace", ""), metadata["name"], obj["apiVersion"].rpartition("/")[0])


def is_hook(obj):
    return "helm.sh/hook" in obj["metadata"].get("annotations", {})


def is_delivered(obj):
    """Tell whether an object came from the chart, and not from the cluster or from Helm's or our bookkeeping."""
    metadata, key = obj["metadata"], key_of(obj)
    managers = {one["manager"] for one in metadata.get("managedFields", []) if "subresource" not in one}
    return not (
        (managers and managers <= _CONTROL_PLANE)
        or (not managers and (key.kind, key.name) == ("ServiceAccount", "default"))
        or obj.get("type") == "helm.sh/release.v1"
        or "hubspoke.k8s/format" in metadata.get("annotations", {})
        or key.group.endswith(_OUR_GROUP)
        or (key.kind == "CustomResourceDefinition" and key.name.endswith(_OUR_GROUP))
    )


def normalise(obj):
    """Flatten the fields that count into `{"spec.ports[0].port": 80, ...}`."""
    metadata = {name: value for name, value in obj["metadata"].items() if name != "managedFields"}
    owners = metadata.get("ownerReferences", [])
    metadata["ownerReferences"] = [one for one in owners if one["kind"] != "AppliedManifestWork"]
    body = {**obj, "metadata": {name: value for name, value in metadata.items() if value}}
    body.pop("status", None)
    if "aggregationRule" in body:  # a controller fills them in
        body.pop("rules", None)
    fields = {path: value for path, value in _leaves(body, "") if not _IGNORED.fullmatch(path)}
    if obj["kind"] == "Namespace":  # the mark of --create-namespace
        fields.pop("metadata.labels.name", None)
    return fields


def secret_texts(key, fields):
    """Return a Secret's values, in base64 and in clear."""
    encoded = [value for path, value in fields.items() if key.kind == "Secret" and path.startswith("data.") and value]
    clear = [base64.b64decode(value).decode(errors="replace") for value in encoded]
    return {text for text in (*encoded, *clear) if len(text) >= _SHORTEST_SECRET}


def _leaves(value, path):
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value:
        for index, inner in enumerate(value):
            yield from _leaves(inner, f"{path}[{index}]")
    else:
        yield path, value
