"""Describe the two files that a run can write, the report and the plan, and the formats of each."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ...module_utils._kube.errors import InputError


class Kind(NamedTuple):
    """This describes one kind of output file: its name, its option, and the extensions that it allows."""

    name: str
    option: str  # of fleet_report
    extensions: tuple[str, ...]

    @property
    def variable(self) -> str:
        return f"hubspoke_{self.name}"

    def require_known_format(self, path: Path) -> None:
        if path.suffix.lower() not in self.extensions:
            raise InputError(
                f"The {self.name} {path} has no known format. "
                f"End `{self.variable}` (`{self.option}`) in {' or '.join(self.extensions)}."
            )

    def unwritable(self, path: Path, cause: str | None) -> InputError:
        return InputError(f"The {self.name} {path} cannot be written: {cause}. Choose another path.")


REPORT = Kind("report", "path", (".json", ".html", ".md", ".prom"))
PLAN = Kind("plan", "plan", (".md", ".json", ".html"))
