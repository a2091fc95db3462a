"""Provide the base of the inventory plugin, which never takes text from a cluster for a template."""

from __future__ import annotations

import json
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ...module_utils._kube.resources import Object
from .._input.validation import plain


class ConstructedInventory(BaseInventoryPlugin, Constructable, Cacheable):
    """Apply Ansible's `constructed` options, and mark their results as data."""

    def read_options(self, path: str) -> None:
        self._read_config_data(path)

    def as_data(self, value: Any) -> Any:
        """Mark all text in a value as `!unsafe` does, in the form that inventory scripts use for it."""
        return self.loader.load(json.dumps(_marked(plain(value))))

    def composed(self, expression: str, variables: Object) -> Any:
        return self.as_data(self._compose(expression, variables))

    def construct(self, host: str, variables: Object) -> None:
        """Apply `compose`, `groups` and `keyed_groups`."""
        strict = self.get_option("strict")
        for name, expression in (self.get_option("compose") or {}).items():
            try:
                self.inventory.set_variable(host, name, self.composed(expression, variables))
            except Exception as error:
                if strict:
                    raise AnsibleError(f"Could not set {name} for host {host}: {error}") from None
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_marked, value))
    return {"__ansible_unsafe": value} if isinstance(value, str) else value
