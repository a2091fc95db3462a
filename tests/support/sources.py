"""Read a work's sources for no cluster in particular."""

import uuid

from ansible_collections.hubspoke.k8s.plugins.module_utils._options import REPOSITORIES, WORK
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.works import work_entry
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.paths import UserPaths
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Context
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.entries import WorkList
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.pins import Lock
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.work_specs import WorkSpecs

SECRET = "s3cr3t-word"


def config_map(name, data="{}", **metadata):
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {dict(name=name, **metadata)}\ndata: {data}\n"


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


class Run:
    """Each call is one task of the same run."""

    def __init__(self, directory):
        self.paths, self.environ = UserPaths([str(directory)]), {"HOME": str(directory)}
        self.repositories, self.lock = [], Lock()

    def context(self):
        repositories = validated(REPOSITORIES, {"repositories": self.repositories})["repositories"]
        return Context(str(uuid.uuid4()), self.paths, self.environ, None, repositories=repositories, lock=self.lock)

    def _read(self, options):
        entry = work_entry(self, validated(WORK, {"name": "shop", "namespace": "store", **options}))
        work_specs = WorkSpecs(self.context(), WorkList([entry]))
        work_specs.render_charts(None)
        prepared = work_specs.prepared("default", "keep")
        self.warnings = "\n".join(prepared["warnings"])
        bodies = (body for one in prepared["declarations"] for _, body in one["documents"])
        return {body["metadata"]["name"]: body for body in bodies}, "\n".join(prepared["faults"])

    def objects(self, **options):
        objects, faults = self._read(options)
        assert not faults
        return objects

    def fault(self, **options):
        faults = self._read(options)[1]
        assert SECRET not in faults
        return faults
