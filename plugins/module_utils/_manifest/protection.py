"""Read the labels and annotations with which people ask a deployer not to delete an object."""

from __future__ import annotations

from .._kube.resources import Object
from .identity import text_at

_KEEPING = (
    ("annotations", "helm.sh/resource-policy", "keep"),
    ("annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
)


def why_kept(obj: Object) -> str:
    """Name Helm's or Flux's mark that keeps an object, if it has one. Both tools ignore the value's case."""
    marks = (
        f"its {key} is {value}"
        for place, key, value in _KEEPING
        if text_at(obj, "metadata", place, key).strip().lower() == value
    )
    return next(marks, "")
