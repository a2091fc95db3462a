"""Decide what a rollback does to Secrets, since it could bring back a password that was revoked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._kube.errors import HubspokeError
from ..._kube.resources import Object
from ..._manifest.identity import identify
from ..._manifest.secrets import content_of
from ..model.annotations import CHARTS, KEEPS_SECRETS
from ..model.render import renders_as_text, renders_in
from ..model.sealing import is_placeholder, is_secret
from ..model.wanted import WantedWork
from ..model.work import Work


def with_current_secrets(wanted: WantedWork, bundles: Mapping[str, Sequence[Work]]) -> WantedWork:
    """Keep the current Secret values in a rollback, if either revision asks for that.

    The option then stays, so that the next rollback keeps them too.
    """
    asked = [part.asks_for(KEEPS_SECRETS) for part in bundles.get(wanted.name, ())]
    if not (any(asked) or wanted.annotations.get(KEEPS_SECRETS) == "true"):
        return wanted
    current = _secrets(bundles)

    def kept(manifest: Object) -> Object:
        if (now := current.get(identify(manifest))) is None:
            return manifest
        if is_placeholder(now):
            raise HubspokeError(
                f"The current values of {identify(now)} cannot be kept: the hub lacks them. Run deploy."
            )
        data = content_of(manifest) | content_of(now)
        rest = {field: value for field, value in manifest.items() if field != "stringData"}
        return manifest if data == content_of(manifest) else {**rest, "data": data}

    manifests, annotations = list(map(kept, wanted.manifests)), {**wanted.annotations, KEEPS_SECRETS: "true"}
    if (manifests, annotations) == (wanted.manifests, wanted.annotations):
        return wanted
    if manifests != wanted.manifests and (renders := renders_in(annotations.get(CHARTS, ""))):
        annotations[CHARTS] = renders_as_text(replace(one, input="") for one in renders)  # they are not its output now
    spec = {**wanted.spec, "workload": {"manifests": manifests}}
    return replace(wanted, annotations=annotations, spec=spec)


def revived_secrets(wanted: WantedWork, bundles: Mapping[str, Sequence[Work]]) -> list[str]:
    """List the Secrets that a rollback gives a value which they do not have now."""
    current = _secrets(bundles)
    return [
        str(identify(one))
        for one in filter(is_secret, wanted.manifests)
        if not content_of(one).items() <= content_of(current.get(identify(one), {"kind": "Secret"})).items()
    ]


def _secrets(bundles: Mapping[str, Sequence[Work]]) -> dict[object, Object]:
    return {
        identify(one): one for parts in bundles.values() for part in parts for one in part.manifests if is_secret(one)
    }
