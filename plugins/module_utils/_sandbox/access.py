"""The files through which a user reaches the sandbox: kubeconfigs and an inventory."""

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

    def connection(name: str) -> dict[str, str]:
        return {"kubeconfig": str(kubeconfig_path(directory, name))}

    spokes = {each.name: {"hubspoke_spoke": connection(each.name)} for each in servers if each.name != HUB}
    documents = {
        directory / INVENTORY: {"all": {"vars": {"hubspoke_hub": connection(HUB)}}, "spokes": {"hosts": spokes}},
        kubeconfig_path(directory, FLEET): kubeconfig({each: each.token for each in servers}),
        **{kubeconfig_path(directory, each.name): kubeconfig({each: each.token}) for each in servers},
    }
    return {path: yaml.safe_dump(body, sort_keys=False, explicit_start=True) for path, body in documents.items()}
