"""Get a chart or a dependency from a repository or registry: with which credentials, and pinned to which content."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from ....module_utils._kube.errors import InputError
from ... import _run_store
from ..context import Context
from ..lock.model import Pin, RemoteSource
from ..programs import find_program
from ..repositories.model import Repository
from ..repositories.progress import showing_progress
from .cli import Helm
from .dependencies import Missing, summarized
from .files import SizeBudget, read_file
from .pull import Access, Pull, host_of
from .redaction import without_credentials

_OWN_LOGINS = ("HELM_", "HOME", "XDG_", "DOCKER_CONFIG")
_WEB = ("http://", "https://", "oci://")
_IN_REGISTRY = re.compile(r"(oci://.+)/([^/:@]+)(?::([^/@]+))?(?:@([^/]+))?")
_EXACT = re.compile(r"v?\d+\.\d+\.\d+(?:[-+_][\w.+-]+)?")


class Fetcher:
    """Download charts and their dependencies. Each public method returns the path of an archive."""

    def __init__(self, helm: Helm, access: Access, context: Context) -> None:
        self._helm, self._access, self._context = helm, access, context
        self._logins = {name: value for name, value in helm.environ.items() if name.startswith(_OWN_LOGINS)}
        self.pins: list[Pin] = []

    def chart(self, reference: str, repository: str, version: str) -> str:
        alias = ""
        if not repository and "://" not in reference:
            alias, _, reference = reference.partition("/")
            repository = self._url(f"@{alias}")
        # Without a lock, the index that `helm repo update` left decides, as it does for `helm install`.
        keeps_index = bool(alias) and not self._context.lock.is_enforced
        return self._fetched(Pull(reference, repository, version, self._access, alias, keeps_index))

    def dependency(self, missing: Missing, home: str, repositories: Collection[str], *, is_trusted: bool) -> str:
        """Download a dependency. The `repo_` options go only to the host of `home`, or a trusted chart's only host."""
        url, access = self._url(missing.repository), self._access
        if not is_trusted and not url.startswith(_WEB):
            raise InputError(
                f"its dependency {missing.name} would run a plugin of Helm's. Commit it under charts/, or give it an "
                "https:// or oci:// repository."
            )
        if access != Access():
            if not (home or is_trusted):
                raise InputError(
                    "the `repo_` options would go to a host that the chart names. Set `chart_repo_url` to the one "
                    "that they are for, or use `hubspoke_repositories`."
                )
            hosts = {host_of(self._url(one)) for one in ([home] if home else repositories)}
            if len(hosts) > 1:
                raise InputError(
                    f"its dependencies are on several hosts ({', '.join(sorted(hosts))}). Set "
                    "`chart_repo_url` to the one that the `repo_` options are for, and start `chart_ref` with ./ or /."
                )
            access = access if host_of(url) in hosts else Access()
        is_added = not access.password and not url.startswith("oci://")
        alias = next((name for name, added in self._added().items() if added == url), "") if is_added else ""
        return self._fetched(Pull(missing.name, url, missing.version, access, alias))

    def _fetched(self, pull: Pull) -> str:
        if not pull.alias and re.search(r"://[^/]*@", pull.url):
            raise InputError(
                "a password in the URL would show in the list of processes. Use `repo_username` and `repo_password`."
            )
        source = _source_of(pull)
        is_in_registry = source.url.startswith("oci://")
        url = f"{source.url}/{source.chart}" if is_in_registry else source.url
        entry = self._entry(url)
        if entry.checkout:
            raise InputError(f"the `checkout` of {entry.url} stands for a location. Give `chart_ref` as one.")
        if entry.cosign_keys and not is_in_registry:
            raise InputError(
                f"{url} has `cosign_keys`, but only a chart in a registry can be verified. Push it to one, or give "
                "this URL an entry without keys."
            )
        access = pull.access.completed(entry)
        if is_in_registry and (entry.cosign_keys or self._context.lock.is_enforced or self._has_oras()):
            entry = replace(entry, username=access.username, password=access.password, ca_cert=access.authority)
            return self._from_registry(source, url, entry)
        return self._by_helm(source, replace(pull, access=access, alias="" if access.password else pull.alias))

    def _entry(self, url: str) -> Repository:
        if not (self._context.repositories and url.lower().startswith(_WEB)):
            return Repository()
        from ..repositories.cosign import keys_for  # most runs need neither
        from ..repositories.settings import repository_for

        url = re.sub(r"/[^/]*[= ].*", "", url)  # no entry's URL has these
        entry = repository_for(self._context, url)
        return replace(entry, cosign_keys=keys_for(self._context, url, entry))

    def _has_oras(self) -> bool:
        try:
            return bool(find_program(("oras",), self._context.environ))
        except InputError:
            return False

    def _from_registry(self, source: RemoteSource, url: str, repository: Repository) -> str:
        from ..repositories.oci import OciRemote

        remote = OciRemote(self._context, url, repository, self._helm.timeout, "chart")
        key = (url, astuple(repository), self._logins)  # a server may answer each credential differently

        def resolve() -> Pin:
            is_tag = bool(source.ref or _EXACT.fullmatch(source.semver))
            tag, constraint = (source.ref or source.semver, "") if is_tag else ("", source.semver or "*")
            wanted = RemoteSource("oci", url, ref=tag, semver=constraint)
            own = _run_store.once("chart-resolved", (source, key), lambda: remote.resolve(wanted)[1:])
            return Pin(source, *_run_store.once("revision", source, lambda: own))

        pin = self._context.lock.pin(source, resolve, remote.versions)
        _run_store.once("chart-fetched", (pin, key), partial(remote.chart_archive, pin))  # a failure is not retried
        self.pins.append(pin)
        return remote.chart_archive(pin)

    def _by_helm(self, source: RemoteSource, pull: Pull) -> str:
        lock, resolved = self._context.lock, {}

        def resolve() -> Pin:
            archive = self._once(pull)
            pin = Pin(source, _checksum(archive), summarized(read_file(archive, SizeBudget()))["version"])
            resolved[pin.revision] = archive
            return pin

        def fill(directory: str) -> None:
            archive = resolved.get(pin.revision) or self._once(replace(pull, version=pin.version))
            if (actual := _checksum(archive)) != pin.revision:
                raise InputError(
                    f"{source.chart or source.url} {pin.version} now has the checksum {actual}, but is locked at "
                    f"{pin.revision}. If the change is expected, run `lock` again."
                )
            shutil.copyfile(archive, os.path.join(directory, "chart.tgz"))

        pin = lock.pin(source, resolve, partial(pull.versions, self._helm))
        self.pins.append(pin)
        if not lock.is_enforced and pin.revision in resolved:
            return resolved[pin.revision]
        from ..repositories.cache import cached

        return os.path.join(cached(self._context, f"chart {source.url} {pin.revision}", fill), "chart.tgz")

    def _once(self, pull: Pull) -> str:
        def download() -> str:
            with showing_progress(self._context, f"fetching {self._helm.origin}"):
                return pull.archive(self._helm)

        # A server may answer each credential differently.
        archive: str = _run_store.once("chart", (astuple(pull), self._logins), download)
        return archive

    def _url(self, repository: str) -> str:
        if "://" in repository:
            return repository.rstrip("/")
        alias = repository.removeprefix("@").removeprefix("alias:")
        if alias not in self._added():
            raise InputError(f"Helm knows no repository {alias}. Give its URL, or add it.")
        return self._added()[alias]

    def _added(self) -> dict[str, str]:
        """Return the URLs of the repositories that the user has given to `helm repo add`, by name."""
        listing = _run_store.once("repositories", self._logins, partial(self._helm.run, ["repo", "list", "-ojson"]))
        return {one["name"]: one["url"].rstrip("/") for one in json.loads(listing or "[]") or []}


def _source_of(pull: Pull) -> RemoteSource:
    """Name a chart as a lock file does: the same for each way to spell it, and without a query, which may be secret."""
    url = without_credentials(pull.url).rstrip("/")
    if pull.url.lower().startswith("oci://"):
        match = _IN_REGISTRY.fullmatch("oci" + (f"{url}/{pull.reference}" if pull.repository else url)[3:])
        if not match:
            raise InputError("write a chart in a registry as oci://HOST/NAME.")
        repository, name, tag, digest = match.groups("")
        if tag and pull.version and tag.replace("_", "+") != pull.version.replace("_", "+"):
            raise InputError("its tag and `chart_version` differ. Give only one.")
        ref = digest or ("" if _EXACT.fullmatch(tag) else tag)
        return RemoteSource("chart", repository, name, ref, "" if ref else tag or pull.version)
    query = pull.url.partition("?")[2]  # which may also choose the chart
    request = hashlib.sha256(query.encode(errors="replace")).hexdigest()[:8] if query else ""
    if pull.repository:
        return RemoteSource("chart", url, pull.reference, request, pull.version)
    return RemoteSource("chart", url, ref=request)


def _checksum(path: str) -> str:
    return f"sha256:{hashlib.sha256(Path(path).read_bytes()).hexdigest()}"
