"""Choose the rule that gives an object's references: the first that supports its kind, in Karmada's order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .._expressions import lua
from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError, UnreachableError
from .._kube.resources import Object
from .._manifest.identity import dig, identify, text_at
from .._manifest.references import Reference, built_in_references
from .._memo import cached_property
from . import webhook
from .declared_rules import DeclaredRules
from .karmada_references import pod_dependencies, read_references


class Interpreters:
    """Find an object's references by Karmada's scripts, its webhooks, the user's rules, or the built-in ones."""

    def __init__(self, hub: Client, declared: list[Object], environ: Mapping[str, str]) -> None:
        self._hub = hub
        self._declared = DeclaredRules(declared)
        self._environ = environ

    def references(self, obj: Object) -> list[Reference] | None:
        """Return an object's references, or None if no rule supports its kind."""
        for level in (self._from_scripts, self._from_webhook, self._declared.references, built_in_references):
            if (found := level(obj)) is not None:
                return found
        return None

    def _from_scripts(self, obj: Object) -> list[Reference] | None:
        answers = []
        for customization in self._customizations:
            script = text_at(customization, "spec", "customizations", "dependencyInterpretation", "luaScript")
            if script and all(dig(customization, "spec", "target", key) == obj[key] for key in ("apiVersion", "kind")):
                with _blaming(f"The Lua of {identify(customization)}", obj):
                    answers.append(read_references(lua.get_dependencies(script, obj, pod_dependencies)))
        return [reference for answer in answers for reference in answer] if answers else None

    def _from_webhook(self, obj: Object) -> list[Reference] | None:
        for configuration in self._webhook_configurations:
            for hook in sorted(configuration.get("webhooks") or (), key=lambda each: text_at(each, "name")):
                if webhook.supports(hook, obj):
                    with _blaming(f"The webhook {text_at(hook, 'name')} of {identify(configuration)}", obj):
                        return read_references(webhook.ask(hook, obj, self._hub, self._environ))
        return None

    @cached_property
    def _customizations(self) -> list[Object]:
        return self._list("resourceinterpretercustomizations")

    @cached_property
    def _webhook_configurations(self) -> list[Object]:
        return self._list("resourceinterpreterwebhookconfigurations")

    def _list(self, plural: str) -> list[Object]:
        root = "/apis/config.karmada.io/v1alpha1"
        try:
            return sorted(self._hub.list(f"{root}/{plural}"), key=identify)
        except ApiError as error:
            # Authorization comes before routing, so a kind that is not served may be forbidden too.
            if error.code == 404 or (error.code == 403 and not self._serves(root, plural)):
                return []
            raise HubspokeError(f"Cannot list the {plural} of the hub, which decide on dependencies: {error}") from None

    def _serves(self, root: str, plural: str) -> bool:
        return any(entry["name"] == plural for entry in dig(self._hub.get(root), "resources") or ())


@contextmanager
def _blaming(interpreter: str, obj: Object) -> Iterator[None]:
    try:
        yield
    except UnreachableError:
        raise
    except HubspokeError as error:
        raise HubspokeError(
            f"{interpreter} on the hub fails for {identify(obj)}: {error}. Repair it, or promote without dependencies."
        ) from None
