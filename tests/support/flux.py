"""Edit manifests with the real kustomize and flux, to compare."""

import json
import os
import subprocess

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from support.sources import write
from support.sshd import conda_programs


def _objects(command):
    done = subprocess.run(command, capture_output=True, check=False, timeout=60)
    assert not done.returncode, done.stderr.decode()
    return {one.body["metadata"]["name"]: one.body for one in read_documents(done.stdout, "the output")}


def _write(directory, manifests, **kustomization):
    files = {f"{number}.json": json.dumps(one, ensure_ascii=False) for number, one in enumerate(manifests)}
    write(directory, files | {"kustomization.yaml": json.dumps({"resources": list(files), **kustomization})})


def kustomized(directory, manifests, **kustomization):
    _write(directory, manifests, **kustomization)
    tools = binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)
    return _objects([tools["helm"].parent / "kustomize", "build", directory])


def built_by_flux(directory, manifests, **spec):
    """Return the objects by name, without the labels that Flux adds."""
    _write(directory / "source", manifests)
    kustomization = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "shop", "namespace": "flux-system"},
        "spec": spec,
    }
    write(directory, {"flux.yaml": json.dumps(kustomization)})
    flags = ["--dry-run", f"--path={directory}/source", f"--kustomization-file={directory}/flux.yaml"]
    objects = _objects([conda_programs("flux", "flux") / "flux", "build", "kustomization", "shop", *flags])
    for metadata in (one["metadata"] for one in objects.values()):
        for label in ("name", "namespace"):
            del metadata["labels"][f"kustomize.toolkit.fluxcd.io/{label}"]
        if not metadata["labels"]:
            del metadata["labels"]
    return objects
