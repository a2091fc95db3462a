"""Resolve, verify and fetch the artifacts and charts of one repository in a registry."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ....module_utils._kube.errors import InputError
from ..context import Context
from ..lock.model import Pin, RemoteSource
from . import cosign
from .archive import Unpacker
from .cache import cached
from .model import Repository
from .oras import DIGEST, Layer, Oras
from .progress import showing_progress
from .ranges import highest, ordered

_TAG = re.compile(r"\w[\w.+-]{0,127}", re.ASCII)
_ARCHIVE = re.compile(r"tar[+.]gzip$")
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_PROVENANCE = "application/vnd.cncf.helm.chart.provenance.v1.prov"
_TITLE = "org.opencontainers.image.title"


class OciRemote:
    """Reach one repository of a registry. `kind` says which options an error names."""

    def __init__(self, context: Context, url: str, repository: Repository, timeout: float, kind: str = "oci") -> None:
        self._context, self._url = context, url
        self._oras = Oras(context.environ, url, repository, timeout, kind)
        self._keys = cosign.keys_for(context, url, repository)

    def versions(self) -> Sequence[str]:
        """List its tags. A tag cannot hold the `+` of a version, so Helm writes `_` for it."""
        with showing_progress(self._context, f"listing the tags of {self._url}"):
            tags = self._oras.tags()
        return [version if ordered([version := tag.replace("_", "+")]) else tag for tag in tags]

    def resolve(self, source: RemoteSource) -> Pin:
        if DIGEST.fullmatch(source.ref):
            return Pin(source, source.ref)
        version = self._highest(source.semver) if source.semver else source.ref or "latest"
        if not _TAG.fullmatch(version):
            raise InputError(f"{self._url}: `ref` must be a tag, or sha256:HEX. A range belongs in `semver`.")
        with showing_progress(self._context, f"resolving {self._url}"):
            return Pin(source, self._oras.digest_of(version.replace("+", "_")), version)

    def directory(self, pin: Pin) -> str:
        return self._fetched("files", pin.revision, self._unpack)

    def chart_archive(self, pin: Pin) -> str:
        """Return the path of the archive that `helm push` sent, having checked its signature."""
        return os.path.join(self._fetched("chart", pin.revision, self._save_chart), "chart.tgz")

    def _highest(self, constraint: str) -> str:
        versions = self.versions()
        if version := highest(constraint, versions):
            return version
        latest = "".join(f" The highest is {one}." for one in ordered(versions)[-1:])
        raise InputError(f"{self._url}: no tag is a version in the range {constraint}.{latest} Check the range.")

    def _fetched(self, form: str, digest: str, fill: Callable[[str, str], None]) -> str:
        if not DIGEST.fullmatch(digest):
            raise InputError(f"{self._url}: its pin is not a digest of the form sha256:HEX. Run `lock` again.")
        with showing_progress(self._context, f"fetching {self._url}", lambda: self._oras.received):
            if self._keys:
                # An empty entry is the verdict for exactly these keys.
                verdict = f"cosign {self._url}@{digest} {sorted(self._keys)}"
                cached(self._context, verdict, lambda _: cosign.verify(self._oras, digest, self._keys))
            return cached(self._context, f"oci {form} {self._url}@{digest}", partial(fill, digest))

    def _save_chart(self, digest: str, directory: str) -> None:
        layers = [one for one in self._oras.manifest(digest).layers if one.media_type in _CHART_LAYERS]
        if len(layers) != 1:
            raise InputError(
                f"{self._url}@{digest} was not made by `helm push`. For a chart in another artifact, give "
                "`chart_ref` as a location."
            )
        Path(directory, "chart.tgz").write_bytes(self._oras.blob(layers[0]))

    def _unpack(self, digest: str, directory: str) -> None:
        origin = f"{self._url}@{digest}"
        layers = [one for one in self._oras.manifest(digest).layers if one.media_type != _PROVENANCE]
        if not layers or not all(_is_archive(one) or one.annotations.get(_TITLE) for one in layers):
            raise InputError(
                f"{origin} is an index, or has a layer that is neither a .tar.gz archive nor a named file. "
                "Push it with `flux push artifact`, `oras push` or `helm push`."
            )
        self._oras.check_size(layers)
        with ThreadPoolExecutor(4) as pool:
            contents = list(pool.map(self._oras.blob, layers))
        unpacker = Unpacker(directory)
        try:
            for layer, content in zip(layers, contents, strict=True):
                if _is_archive(layer):
                    unpacker.add_archive(content)
                else:
                    unpacker.add_file(layer.annotations[_TITLE], content)
            unpacker.finish()
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None


def _is_archive(layer: Layer) -> bool:
    return bool(_ARCHIVE.search(layer.media_type)) or layer.annotations.get("io.deis.oras.content.unpack") == "true"
