"""Hold a server's address, and the TLS settings by which each side knows the other."""

from __future__ import annotations

import os
import ssl
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .credentials import Credential
from .errors import InputError


@dataclass(frozen=True)
class Endpoint:
    """An endpoint is a server's URL with its TLS and proxy settings."""

    url: str
    authority: bytes = field(default=b"", repr=False)  # PEM; empty means the system's
    verify: bool = True
    server_name: str = ""
    proxy: str = field(default="", repr=False)
    proxy_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)


class _SharedContext(ssl.SSLContext):
    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        """Ignore urllib3's call for each connection.

        It would free memory under other threads' handshakes (CPython 141012).
        """


def tls_context(endpoint: Endpoint, *, system: bool) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses cluster CAs that kubectl accepts.
    context = _SharedContext(ssl.PROTOCOL_TLS_CLIENT)
    ssl.SSLContext.set_alpn_protocols(context, ["http/1.1"])
    if not endpoint.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate or the server's own may be the anchor
    bundle, directory = endpoint.environ.get("SSL_CERT_FILE"), endpoint.environ.get("SSL_CERT_DIR")
    try:
        if endpoint.authority:
            context.load_verify_locations(cadata=endpoint.authority.decode("ascii", "ignore"))
        if system and (bundle or directory):
            context.load_verify_locations(bundle or None, directory or None)
        elif system:
            context.load_default_certs()
    except (OSError, ValueError):
        raise InputError(f"The certificate authority for {endpoint.url} is not a readable PEM certificate.") from None
    return context


def load_client_certificate(context: ssl.SSLContext, credential: Credential, url: str) -> None:
    # OpenSSL takes a key only from a path, so give it the path of a file that has no name on any disk.
    in_memory = hasattr(os, "memfd_create")
    with open(os.memfd_create("key"), "w+b") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(credential.certificate + b"\n" + credential.key)
        file.flush()
        try:
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}" if in_memory else file.name, password="")
        except ssl.SSLError:
            raise InputError(
                f"The client certificate and key for {url} must be a matching, unencrypted pair."
            ) from None
