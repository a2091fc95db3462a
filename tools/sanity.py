"""Run the checkers of `ansible-test sanity` in this environment, without the virtual environments that it would build.

The checker `import` is left out: it wants modules to load without PyYAML and urllib3, which ours require. So are
`pep8` and `pylint`, whose work ruff does, and `ansible-doc`, whose work antsibull-docs does.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import yaml

_ROOT = Path(__file__).parents[1]
_CHECKERS = Path(str(files("ansible_test")), "_util/controller/sanity")
_PLUGINS = {"module": "plugins/modules/", "inventory": "plugins/inventory/", "filter": "plugins/filter/"}
_ACCEPTED = "DOCUMENTATION.author: Invalid author"  # it wants a GitHub account, and the collection has no public home


def _output(checker: Path, paths: list[str], *options: str) -> str:
    """Return what a checker prints. Most report their findings with the exit status 0."""
    environment = os.environ | {"PYTHONPATH": os.environ["ANSIBLE_COLLECTIONS_PATH"]}
    command = [sys.executable, str(checker), *options, *paths]
    done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, check=False)
    if done.stderr or (done.returncode and not done.stdout):
        sys.exit(f"{checker.name} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _validate_modules(paths: list[str]) -> Iterator[str]:
    version = yaml.safe_load(Path("galaxy.yml").read_text())["version"]
    options = ("--arg-spec", "--collection", "ansible_collections/hubspoke/k8s", "--collection-version", version)
    for kind, directory in _PLUGINS.items():
        plugins = [path for path in paths if path.startswith(directory)]
        output = _output(_CHECKERS / "validate-modules/validate.py", plugins, *options, "--plugin-type", kind)
        yield from (f"validate-modules: {line}" for line in output.splitlines() if _ACCEPTED not in line)


def _yamllint(paths: list[str]) -> Iterator[str]:
    """Check Ansible's YAML. Kubernetes manifests end in `.yaml` here, and the checker refuses several in one file."""
    chosen = [path for path in paths if path.endswith(".yml") or path.startswith(tuple(_PLUGINS.values()))]
    for one in json.loads(_output(_CHECKERS / "yamllint/yamllinter.py", chosen))["messages"]:
        yield f"yamllint: {one['path']}:{one['line']}: {one['message']}"


def _code_smells(paths: list[str]) -> Iterator[str]:
    """Run each of the small checkers on the files that its settings ask for."""
    for settings_file in sorted(_CHECKERS.glob("code-smell/*.json")):
        settings = json.loads(settings_file.read_text())
        chosen = [
            path
            for path in paths
            if path.startswith(tuple(settings.get("prefixes", [""])))
            and path.endswith(tuple(settings.get("extensions", [""])))
            and ("files" not in settings or Path(path).name in settings["files"])
            and not (settings.get("text") and b"\0" in Path(path).read_bytes())
        ]
        if chosen:
            output = _output(settings_file.with_suffix(".py"), chosen)
            yield from (f"{settings_file.stem}: {line}" for line in output.splitlines())


def main() -> None:
    os.chdir(_ROOT)
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], text=True)
    paths = [path for path in listed.split("\0") if os.path.isfile(path)]
    if findings := [*_validate_modules(paths), *_yamllint(paths), *_code_smells(paths)]:
        sys.exit("\n".join(findings))


if __name__ == "__main__":
    main()
