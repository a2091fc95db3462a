"""Verify an artifact's signatures with the cosign program.

They are fetched like any artifact, and cosign checks them as files. So it needs no credentials and no network, where
`cosign verify` would fall back to plain HTTP for a registry with a private address.
"""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ....module_utils._kube.errors import InputError
from ..context import Context
from ..programs import find_program, run_program
from ..scratch import scratch_file
from .model import Repository
from .oras import Oras
from .settings import repository_for

MAX_SIGNATURES = 50
_MAX_SIGNATURE_BYTES = 1024 * 1024
_BUNDLE = "application/vnd.dev.sigstore.bundle"
_SIGNING = "https://sigstore.dev/cosign/sign/v1"
_SIGNATURE = "dev.cosignproject.cosign/signature"
_NO_AUTHORITY = b'{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'


class _Signature(NamedTuple):
    arguments: list[str]
    signed: bytes
    files: Mapping[str, bytes]  # by flag


def keys_for(context: Context, url: str, repository: Repository) -> tuple[str, ...]:
    """Return the keys that apply to a URL. Spelling it with another protocol does not get round them."""
    if repository.url or not context.repositories:
        return repository.cosign_keys
    others = (repository_for(context, f"{scheme}://{url.partition('://')[2]}") for scheme in ("oci", "https"))
    return next((one.cosign_keys for one in others if one.cosign_keys), ())


def verify(oras: Oras, digest: str, keys: Sequence[str]) -> None:
    """Refuse an artifact unless one of the keys has signed its digest."""
    program, complaints = find_program(("cosign",), oras.environ), []
    for signature in _signatures(oras, digest):
        for key in keys:
            try:
                return _check(program, signature, key, oras)
            except InputError as error:
                complaints.append(str(error).removeprefix(f"{oras.url}: "))
    cause = f"is signed by none of `cosign_keys` ({complaints[-1]})" if complaints else "has no signature"
    raise InputError(f"{oras.url}@{digest} {cause}. Sign it with `cosign sign`, or check `cosign_keys`.")


def _signatures(oras: Oras, digest: str) -> Iterator[_Signature]:
    """Yield the bundles of cosign 3 that are attached to an artifact, and then what cosign 2 keeps under a tag."""
    for referrer in oras.referrers(digest)[:MAX_SIGNATURES]:
        for layer in oras.manifest(referrer).layers[:1]:
            is_bundle = layer.media_type.startswith(_BUNDLE) and layer.size <= _MAX_SIGNATURE_BYTES
            if is_bundle and _is_signing(bundle := oras.blob(layer)):
                arguments = ["verify-blob-attestation", "--new-bundle-format", f"--type={_SIGNING}"]
                files = {"bundle": bundle, "trusted-root": _NO_AUTHORITY}
                yield _Signature(arguments, oras.manifest(digest).content, files)
    if (tag := f"{digest.replace(':', '-')}.sig") in oras.tags():
        for layer in oras.manifest(oras.digest_of(tag)).layers[-MAX_SIGNATURES:]:
            is_signature = _SIGNATURE in layer.annotations and layer.size <= _MAX_SIGNATURE_BYTES
            if is_signature and _names(payload := oras.blob(layer), digest):
                files = {"signature": layer.annotations[_SIGNATURE].encode(errors="replace")}
                yield _Signature(["verify-blob"], payload, files)


def _is_signing(bundle: bytes) -> bool:
    """Tell a signature from an attestation, such as a failed scan's, which cosign would accept in its place."""
    return _field(_decoded(_field(bundle, "dsseEnvelope", "payload")), "predicateType") == _SIGNING


def _names(payload: bytes, digest: str) -> bool:
    """Tell whether a signed payload is about this artifact, since a signature can be copied from another."""
    return _field(payload, "critical", "image", "docker-manifest-digest") == digest


def _field(content: bytes, *path: str) -> str:
    try:
        value = json.loads(content)
        for name in path:
            value = value[name]
    except (ValueError, TypeError, KeyError, RecursionError):
        return ""
    return value if isinstance(value, str) else ""


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        return b""


def _check(program: str, signature: _Signature, key: str, oras: Oras) -> None:
    # Its own variables could switch checks off. Without a root, cosign 2 would download Sigstore's.
    environ = {"HOME": oras.environ.get("HOME", ""), "SIGSTORE_ROOT_FILE": os.devnull}
    command, descriptors = [program, *signature.arguments, "--insecure-ignore-tlog"], []
    with ExitStack() as stack:
        for flag, content in {**signature.files, "key": key.encode(errors="replace"), "": signature.signed}.items():
            file, path = stack.enter_context(scratch_file())
            file.write(content)
            file.seek(0)
            descriptors.append(file.fileno())
            command.append(f"--{flag}={path}" if flag else path)
        run_program(command, environ, oras.timeout, oras.url, lambda text: text.partition("\n")[0][:200], descriptors)
