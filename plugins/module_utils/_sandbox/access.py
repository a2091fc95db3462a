"""Render the files through which a user reaches the sandbox: kubeconfigs and an inventory."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._kube.errors import HubspokeError
from .servers import Server, kubeconfig

HUB = "hub"
FLEET = "fleet"
INVENTORY = "inventory.yml"


def kubeconfig_path(directory: Path, name: str) -> Path:
    return directory / f"{name}.kubeconfig"


def paths(directory: Path, clusters: Sequence[str]) -> list[Path]:
    return [directory / INVENTORY, *(kubeconfig_path(directory, name) for name in (FLEET, *clusters))]


def render(directory: Path, servers: Sequence[Server]) -> dict[Path, str]:
    try:
        import yaml
    except ImportError as error:
        raise HubspokeError("The sandbox needs the Python package PyYAML: pip install PyYAML") from error

    class Dumper(yaml.SafeDumper):
        def represent_path(self, path: Path) -> yaml.ScalarNode:
            """Write a path, tagged `!unsafe` if it has braces that Ansible would evaluate."""
            return self.represent_scalar("!unsafe" if "{" in str(path) else "tag:yaml.org,2002:str", str(path))

    Dumper.add_multi_representer(Path, Dumper.represent_path)

    def connection(name: str) -> dict[str, Path]:
        return {"kubeconfig": kubeconfig_path(directory, name)}

    spokes = {each.name: {"hubspoke_spoke": connection(each.name)} for each in servers if each.name != HUB}
    documents = {
        directory / INVENTORY: {"all": {"vars": {"hubspoke_hub": connection(HUB)}}, "spokes": {"hosts": spokes}},
        kubeconfig_path(directory, FLEET): kubeconfig({each: each.token for each in servers}),
        **{kubeconfig_path(directory, each.name): kubeconfig({each: each.token}) for each in servers},
    }
    return {
        path: yaml.dump(body, Dumper=Dumper, sort_keys=False, explicit_start=True) for path, body in documents.items()
    }
