"""Find the charts of a directory, and the versions that each goes through."""

from dataclasses import dataclass, field
from pathlib import Path

# Most charts have this value, and the others take no notice.
_HARMLESS = {"podAnnotations": {"parity.example/step": "2"}}


@dataclass(frozen=True)
class Version:
    """A version is one input of a release: a chart with its values. Its name is also its namespace."""

    name: str
    chart: Path
    values_files: list[Path] = field(default_factory=list)
    values: dict = field(default_factory=dict)


def find(directory):
    """Return `{name: versions}` from charts, archives, or NAME/1, NAME/2, ... beside an optional NAME/values.yaml."""
    found = {}
    for path in sorted(directory.resolve().iterdir()):
        name = path.name.removesuffix(".tgz").lower().replace(".", "-").replace("_", "-")
        if _is_chart(path):
            charts, files = [path], []
        else:
            # By length first, so that 10 follows 9.
            charts = sorted(filter(_is_chart, path.glob("[0-9]*")), key=lambda one: (len(one.stem), one.name))
            files = list(path.glob("values.yaml"))
        if charts:
            versions = [Version(name, chart, files) for chart in charts]
            found[name] = versions if versions[1:] else [*versions, Version(name, charts[0], files, _HARMLESS)]
    return found


def _is_chart(path):
    return path.suffix == ".tgz" or (path / "Chart.yaml").is_file()
