"""Decide what Kustomize may fetch by itself, and what a repository's kustomization may tell helm."""

from __future__ import annotations

import re
from itertools import accumulate

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ..context import Context
from ..places import Place
from .references import text_of, values_of

_URL = re.compile(r"https?:", re.IGNORECASE)
_GIT = re.compile(r"git::|gh:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@[^/:]*[/:]|github\.com[/:]", re.IGNORECASE)
# Kustomize hands these to helm as arguments, or makes paths of them.
_CHART_FIELDS = {
    "name": r"\w[\w.-]*(/\w[\w.-]*)*",
    "releaseName": r"\w[\w.-]*",
    "version": r"[\w.+*^~<>=!|, -]+",
    "repo": r"(https?|oci)://\S+",
}


def is_remote(text: str, *, may_be_base: bool) -> bool:
    return bool(_URL.match(text) or (may_be_base and _GIT.match(text)))


def shown_reference(text: str) -> str:
    """Name a path or a URL, without a credential or a query."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", text.partition("\n")[0])[:200]


def check_base(context: Context, place: Place, url: str) -> None:
    """Refuse a remote base or file, unless it is the user's own to name and escapes no lock and no signature."""
    # It could not be checked: it may name a base on the controller's disk, or give options to git or helm.
    reason = "a repository may name only its own files" if place.root else _objection(context, place, url)
    if reason:
        raise InputError(
            f"Kustomize would fetch {shown_reference(url)}, but {reason}. Give it to the work as a location or a "
            "`url`, or copy it in with `kustomize localize`."
        )


def check_pull(context: Context, place: Place, repository: str, name: str) -> None:
    if reason := _objection(context, place, f"{repository.rstrip('/')}/{name}"):
        raise InputError(
            f"Kustomize would pull the chart {shown_reference(name)} from {shown_reference(repository)}, but {reason}. "
            "Give it to the work's `helm`, or commit the chart that `kustomize build --enable-helm` pulls."
        )


def _objection(context: Context, place: Place, url: str) -> str:
    if context.lock.is_enforced:
        return "the lock file cannot pin that"
    if context.repositories and any(_has_keys(context, one) for one in _repositories(place, url)):
        return "the keys in `hubspoke_repositories` ask for a signature, which it does not check"
    return ""


def _repositories(place: Place, url: str) -> list[str]:
    """List the place's repository, and each that the URL may be in."""
    bare = re.sub(r"(?i)^git::|(?<=://)[^/]*@|\?.*", "", url)
    bare = re.sub(r"(?i)^(github\.com[/:]|gh:)", "https://github.com/", bare)
    return [*([place.pin.source.url] if place.pin else []), *accumulate(re.split(r"(?=/)", bare))]


def _has_keys(context: Context, url: str) -> bool:
    from ..repositories.address import address_of  # most runs need none
    from ..repositories.settings import repository_for

    try:
        address_of(url)
    except InputError:
        return False
    entry = repository_for(context, url)
    return bool(entry.allowed_signers or entry.gpg_keys or entry.cosign_keys)


def check_chart(place: Place, chart: Object) -> None:
    """Refuse the settings of a chart that would write outside the copy, or let a repository command helm."""
    if chart.get("confighome"):
        raise InputError(
            "helm would write to `configHome`, and run the plugins there. Remove it; for a registry's credentials, "
            "set HELM_REGISTRY_CONFIG in the task's environment."
        )
    if not place.root:
        return
    if chart.get("nametemplate"):
        raise InputError("`nameTemplate` can read the controller's environment. Use `releaseName`.")
    for field, pattern in _CHART_FIELDS.items():
        if (text := text_of(chart.get(field.lower()))) and not re.fullmatch(pattern, text, re.ASCII):
            raise InputError(f"a chart's `{field}` is not valid. Correct it.")
    if any(re.search(r'[,"\n]', text_of(one)) for one in values_of(chart, "additionalvaluesfiles")):
        raise InputError("helm would split a path of `additionalValuesFiles` at its comma or quote. Rename the file.")
