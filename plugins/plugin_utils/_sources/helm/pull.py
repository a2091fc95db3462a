"""Download charts with `helm pull`, each once per run. Passwords reach helm in files, never as arguments."""

from __future__ import annotations

import base64
import json
import re
import tempfile
from collections.abc import Collection
from dataclasses import astuple, dataclass, field
from functools import partial
from pathlib import Path

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.proxies import bypasses_proxy
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.files import read_file
from ....module_utils._manifest.secrets import HIDDEN
from ... import _run_store
from ..._input.paths import UserPaths
from .cli import Helm
from .dependencies import Missing
from .redaction import without_credentials

_ALIAS = "repository"
_OWN_LOGINS = ("HELM_", "HOME", "XDG_", "DOCKER_CONFIG")
_DOCKER_HUB = dict.fromkeys(("docker.io", "registry-1.docker.io"), "https://index.docker.io/v1/")
_REMEDIES = {
    r"\b40[13]\b|unauthorized|credential not found|denied": "Check `repo_username` and `repo_password`.",
    r"x509:": "Check `repo_ca_cert`.",
}


@dataclass(frozen=True)
class Access:
    """This holds the credentials and the CA certificate for a chart repository."""

    username: str = ""
    password: str = field(default="", repr=False)
    authority: str = ""  # PEM text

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

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode(errors="replace")).decode()


class Fetcher:
    """Download charts and their dependencies. Each public method returns the path of an archive."""

    def __init__(self, helm: Helm, access: Access) -> None:
        self._helm, self._access = helm, access
        self._logins = {name: value for name, value in helm.environ.items() if name.startswith(_OWN_LOGINS)}

    def chart(self, reference: str, repository: str, version: str) -> str:
        if self._access.password and not repository and "://" not in reference:
            alias, _, reference = reference.partition("/")
            repository = self._url(f"@{alias}")
        return self._once(_Pull(reference, repository, version, self._access))

    def dependency(self, missing: Missing, home: str, repositories: Collection[str]) -> str:
        """Download a dependency. Credentials go only to the host of `home`, or else to the chart's only host."""
        url, access = self._url(missing.repository), self._access
        if access != Access():
            hosts = {_host(self._url(one)) for one in ([home] if home else repositories)}
            if len(hosts) > 1:
                raise InputError(
                    f"{self._helm.origin}: its dependencies are on several hosts ({', '.join(sorted(hosts))}). Set "
                    "`chart_repo_url` to the one that the `repo_` options are for, and start `chart_ref` with ./ or /."
                )
            access = access if _host(url) in hosts else Access()
        is_added = not access.password and not url.startswith("oci://")
        alias = next((name for name, added in self._added().items() if added == url), "") if is_added else ""
        return self._once(_Pull(missing.name, url, missing.version, access, alias))

    def _once(self, pull: _Pull) -> str:
        # A server may answer each credential differently.
        archive: str = _run_store.once("chart", (astuple(pull), self._logins), partial(pull.archive, self._helm))
        return archive

    def _url(self, repository: str) -> str:
        if "://" in repository:
            return repository.rstrip("/")
        alias = repository.removeprefix("@").removeprefix("alias:")
        if alias not in self._added():
            raise InputError(f"{self._helm.origin}: Helm knows no repository {alias}. Give its URL, or add it.")
        return self._added()[alias]

    def _added(self) -> dict[str, str]:
        """Return the URLs of the repositories that the user has given to `helm repo add`, by name."""
        listing = _run_store.once("repositories", self._logins, partial(self._helm.run, ["repo", "list", "-ojson"]))
        return {one["name"]: one["url"].rstrip("/") for one in json.loads(listing or "[]") or []}


@dataclass(frozen=True)
class _Pull:
    reference: str
    repository: str
    version: str
    access: Access
    alias: str = ""  # the user's own name for the repository, whose login then serves

    def archive(self, helm: Helm) -> str:
        access, url = self.access, self.repository or self.reference
        if re.search(r"://[^/]*@", url):
            raise InputError(
                f"{helm.origin}: a password in the URL would show in the list of processes. "
                "Use `repo_username` and `repo_password`."
            )
        if access.password and url.lower().startswith("http://") and not _is_loopback(url):
            raise InputError(f"{helm.origin}: `repo_password` would travel unencrypted. Use https.")
        destination = tempfile.mkdtemp(dir=_run_store.directory())
        with (
            tempfile.TemporaryDirectory(dir=_run_store.directory()) as cache,
            helm.secret_files([access.authority.encode(errors="replace")]) as (authority,),
            helm.secret_files(self._logins(url, authority)) as (repositories, registries),
        ):
            settings = {"HELM_CONTENT_CACHE": cache}
            run = partial(helm.run, redactor=self._redacted, settings=settings)
            flags = [f"--destination={destination}", *([f"--ca-file={authority}"] if access.authority else [])]
            reference, version = self.reference, self.version
            if access.password:
                settings |= {"HELM_REPOSITORY_CONFIG": repositories, "HELM_REGISTRY_CONFIG": registries}
            if url.startswith("oci://"):
                reference = f"{url.rstrip('/')}/{reference}" if self.repository else url
            elif access.password or self.alias:
                settings["HELM_REPOSITORY_CACHE"], alias = cache, self.alias or _ALIAS
                if self.repository:
                    self._update(helm, alias, settings)
                else:
                    Path(cache, f"{alias}-index.yaml").write_text(_index_of(url))
                    reference, version = "archive", ""
                reference = f"{alias}/{reference}"
            elif self.repository:
                flags.append(f"--repo={self.repository}")
            run(["pull", *flags, *([f"--version={version}"] if version else []), "--", reference])
        return str(next(Path(destination).iterdir()))

    def _update(self, helm: Helm, alias: str, settings: dict[str, str]) -> None:
        flags = ["--fail-on-repo-update-fail"] if helm.version < (4,) else []
        helm.run(["repo", "update", *flags, "--", alias], lambda text: self._redacted(text.split("):\n")[-1]), settings)

    def _logins(self, url: str, authority: str) -> list[bytes]:
        """Build Helm's repository and registry login files. Helm sends each login to its own host only."""
        access, host = self.access, _host(url).partition("://")[2]
        entry = {"name": _ALIAS, "url": url, "username": access.username, "password": access.password}
        repositories = {"repositories": [entry | {"caFile": authority if access.authority else ""}]}
        registries = {"auths": {_DOCKER_HUB.get(host, host): {"auth": access.basic}}}
        if url.startswith("oci://"):
            registries["auths"][url.split("/")[2]] = {"auth": access.basic}
        return [json.dumps(one, ensure_ascii=False).encode(errors="replace") for one in (repositories, registries)]

    def _redacted(self, error_text: str) -> str:
        """Hide the credentials in helm's error, since a server may quote what it was sent, and add a remedy."""
        for secret in (self.access.basic, self.access.password) if self.access.password else ():
            error_text = error_text.replace(secret, HIDDEN)
        error_text = without_credentials(error_text.replace("(try 'helm repo update')", "", bool(self.repository)))
        remedies = [remedy for sign, remedy in _REMEDIES.items() if re.search(sign, error_text)]
        return f"{error_text.strip().removesuffix('.')}. {' '.join(remedies)}"


def _index_of(url: str) -> str:
    """Build a repository index of one archive, since Helm has logins only for repositories."""
    entry = {"apiVersion": "v2", "name": "archive", "version": "1.0.0", "urls": [url]}
    return json.dumps({"apiVersion": "v1", "entries": {"archive": [entry]}})


def _host(url: str) -> str:
    scheme, _, rest = without_credentials(url).lower().partition("://")
    host = rest.partition("/")[0]
    return f"https://{host.removesuffix(':443')}" if scheme in ("oci", "https") else f"{scheme}://{host}"


def _is_loopback(url: str) -> bool:
    try:
        return bypasses_proxy(url, "localhost,127.0.0.0/8,::1")
    except ValueError:
        return False
