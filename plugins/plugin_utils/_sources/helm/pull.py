"""Download charts with `helm pull`. Passwords reach helm in files, never as arguments."""

from __future__ import annotations

import base64
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.proxies import bypasses_proxy
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.files import read_file
from ....module_utils._manifest.secrets import HIDDEN
from ... import _run_store
from ..._input.paths import UserPaths
from ..repositories.model import Repository
from ..repositories.oras import login_file
from .cli import Helm
from .redaction import without_credentials

_ALIAS = "repository"
_REMEDIES = {
    r"\b40[13]\b|unauthorized|credential not found|denied": (
        "Check `repo_username` and `repo_password`, or `hubspoke_repositories`."
    ),
    r"x509:": "Check `repo_ca_cert`, or `hubspoke_repositories`.",
}


@dataclass(frozen=True)
class Access:
    """This holds the credentials and the CA certificate for a chart repository."""

    username: str = ""
    password: str = field(default="", repr=False)
    authority: str = ""  # PEM text
    plain_http: bool = False

    @classmethod
    def of(cls, options: Object, paths: UserPaths) -> Access:
        username, password, authority = (options[f"repo_{name}"] or "" for name in ("username", "password", "ca_cert"))
        if bool(username) != bool(password):
            raise InputError("give both `repo_username` and `repo_password`, or neither.")
        if authority and "-----BEGIN" not in authority:
            authority = read_file(paths.find(authority)).decode("utf-8-sig", errors="replace")
        if options["repo_ca_cert"] and "-----BEGIN CERTIFICATE" not in authority:
            raise InputError("`repo_ca_cert` holds no PEM certificate.")
        return cls(username, password, authority)

    def completed(self, entry: Repository) -> Access:
        """Take from an entry of `hubspoke_repositories` what the chart's own options leave unset."""
        login = self if self.password else entry
        return Access(login.username, login.password, self.authority or entry.ca_cert, entry.plain_http)

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode(errors="replace")).decode()


@dataclass(frozen=True)
class Pull:
    """A pull is a request for a chart: by its URL, or by its name in a repository."""

    reference: str
    repository: str
    version: str
    access: Access
    alias: str = ""  # the user's own name for the repository, whose login then serves
    keeps_index: bool = False  # reads the user's own copy of that repository's index

    @property
    def url(self) -> str:
        return self.repository or self.reference

    def archive(self, helm: Helm) -> str:
        access, url, reference, version = self.access, self.url, self.reference, self.version
        with self._set_up(helm) as (settings, authority):
            destination = tempfile.mkdtemp(dir=_run_store.directory())
            flags = [f"--destination={destination}", *([f"--ca-file={authority}"] if access.authority else [])]
            if url.startswith("oci://"):
                reference = f"{url.rstrip('/')}/{reference}" if self.repository else url
                # With a certificate, Helm ignores that flag.
                flags = [flags[0], "--plain-http"] if access.plain_http else flags
            elif self.alias and self.keeps_index:
                del settings["HELM_REPOSITORY_CACHE"]
                reference = f"{self.alias}/{reference}"
            elif access.password or self.alias:
                alias = self.alias or _ALIAS
                if self.repository:
                    self._update(helm, alias, settings)
                else:
                    Path(settings["HELM_REPOSITORY_CACHE"], f"{alias}-index.yaml").write_text(_index_of(url))
                    reference, version = "archive", ""
                reference = f"{alias}/{reference}"
            else:
                del settings["HELM_REPOSITORY_CACHE"]
                flags += [f"--repo={self.repository}"] if self.repository else []
            flags += [f"--version={version}"] if version else []
            helm.run(["pull", *flags, "--", reference], self._redacted, settings)
        return str(next(Path(destination).iterdir()))

    def versions(self, helm: Helm) -> list[str]:
        """List the chart's versions in the index of its repository. An archive's URL has none."""
        if not self.repository:
            return []
        alias = self.alias or _ALIAS
        with self._set_up(helm, is_private=not self.alias) as (settings, _):
            self._update(helm, alias, settings)
            name = f"{alias}/{self.reference}"
            listing = helm.run(["search", "repo", "--versions", "--devel", "-ojson", "--", name], settings=settings)
        return [one["version"] for one in json.loads(listing) if one["name"] == name]

    @contextmanager
    def _set_up(self, helm: Helm, *, is_private: bool = False) -> Iterator[tuple[dict[str, str], str]]:
        """Yield helm's variables and the path of the CA certificate. `is_private` hides the user's repositories."""
        access, url = self.access, self.url
        if access.password and url.lower().startswith("http://") and not (access.plain_http or _is_loopback(url)):
            raise InputError(f"{helm.origin}: `repo_password` would travel unencrypted. Use https.")
        with (
            tempfile.TemporaryDirectory(dir=_run_store.directory()) as cache,
            helm.secret_files([access.authority.encode(errors="replace")]) as (authority,),
            helm.secret_files(self._logins(url, authority)) as (repositories, registries),
        ):
            settings = {"HELM_CONTENT_CACHE": cache, "HELM_REPOSITORY_CACHE": cache}
            if access.password or is_private:
                settings |= {"HELM_REPOSITORY_CONFIG": repositories, "HELM_REGISTRY_CONFIG": registries}
            yield settings, authority

    def _update(self, helm: Helm, alias: str, settings: dict[str, str]) -> None:
        flags = ["--fail-on-repo-update-fail"] if helm.version < (4,) else []
        helm.run(["repo", "update", *flags, "--", alias], lambda text: self._redacted(text.split("):\n")[-1]), settings)

    def _logins(self, url: str, authority: str) -> list[bytes]:
        """Build Helm's repository and registry login files. Helm sends each login to its own host only."""
        access, host = self.access, host_of(url).partition("://")[2]
        entry = {"name": _ALIAS, "url": url, "username": access.username, "password": access.password}
        repositories = {"repositories": [entry | {"caFile": authority if access.authority else ""}]}
        registries = login_file(url.split("/")[2] if url.startswith("oci://") else host, access.basic)
        return [json.dumps(repositories, ensure_ascii=False).encode(errors="replace"), registries]

    def _redacted(self, error_text: str) -> str:
        """Hide the credentials in helm's error, since a server may quote what it was sent, and add a remedy."""
        for secret in (self.access.basic, self.access.password) if self.access.password else ():
            error_text = error_text.replace(secret, HIDDEN)
        error_text = without_credentials(
            error_text.replace("(try 'helm repo update')", "", bool(self.repository) and not self.keeps_index)
        )
        remedies = [remedy for sign, remedy in _REMEDIES.items() if re.search(sign, error_text)]
        return f"{error_text.strip().removesuffix('.')}. {' '.join(remedies)}"


def _index_of(url: str) -> str:
    """Build a repository index of one archive, since Helm has logins only for repositories."""
    entry = {"apiVersion": "v2", "name": "archive", "version": "1.0.0", "urls": [url]}
    return json.dumps({"apiVersion": "v1", "entries": {"archive": [entry]}})


def host_of(url: str) -> str:
    scheme, _, rest = without_credentials(url).lower().partition("://")
    host = rest.partition("/")[0]
    return f"https://{host.removesuffix(':443')}" if scheme in ("oci", "https") else f"{scheme}://{host}"


def _is_loopback(url: str) -> bool:
    try:
        return bypasses_proxy(url, "localhost,127.0.0.0/8,::1")
    except ValueError:
        return False
