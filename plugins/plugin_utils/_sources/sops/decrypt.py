"""Decrypt files that SOPS has encrypted, in memory."""

from __future__ import annotations

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ....module_utils._kube.errors import InputError
from ....module_utils._manifest.decrypted import IDENTITY
from ... import _run_store
from ..context import Context
from ..programs import find_program, run_program
from ..scratch import scratch_file
from .files import CIPHERTEXT, ENCRYPTED_VALUE, Format, Scalar, format_of, scalars
from .plaintext import DECRYPT, OPERATORS_KIND, Plaintext

_SECONDS = 120
_KEY_SETTINGS = ("SOPS_", "VAULT_", "AWS_", "AZURE_", "GOOGLE_", "HUAWEICLOUD_", "GNUPGHOME", "XDG_CONFIG_HOME", "HOME")
# What a file may say about where its key is, so that it leads sops to no server but the provider's own.
_KEY_FIELDS = {
    "vault_url": r"https://[\w-]+\.(vault|managedhsm)\.(azure\.net|azure\.cn|usgovcloudapi\.net)(:443)?/?",
    "arn": r"arn:aws[\w-]*:kms:[a-z0-9-]+:\d+:(key|alias)/[\w/-]+",
    "engine_path": r"(?!.*\.\.)[\w./-]+",
    "key_name": r"(?!.*\.\.)[\w.-]+",
}
_REMEDIES = {
    "Failed to get the data key": (
        "none of your keys opens it. Set SOPS_AGE_KEY_FILE, or the variables of your kind of key, in the task's "
        "environment; `sops decrypt` lists the keys that the file was encrypted for."
    ),
    "MAC mismatch|Could not decrypt|Cannot decrypt MAC|Error decrypting tree": (
        "it does not match its MAC, so it was changed, or joined with another file, after it was encrypted. Restore "
        "it and use `sops edit`; if the change is right, save it with `sops edit --ignore-mac`."
    ),
    "metadata not found": "its first document is not encrypted. Keep encrypted documents in a file of their own.",
}


def without_sops(context: Context, content: bytes, path: str, origin: str) -> bytes:
    """Return a file's content, or its `Plaintext` if SOPS has encrypted it. `path` tells JSON from binary."""
    if CIPHERTEXT.encode() not in content:
        return content
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    file_format = format_of(text, path)
    try:
        found = scalars(text, file_format)
    except ValueError:
        if re.search(r'(?m)^(sops:|\s*"sops": *\{)', text):
            raise InputError(
                f"{origin}: SOPS has encrypted it, but it is not valid YAML or JSON. Restore it."
            ) from None
        return content
    encrypted = {one.document for one in found if ENCRYPTED_VALUE.fullmatch(one.text)}
    if not encrypted - {one.document for one in found if _is_exempt(one)}:
        return content
    if not any(one.keys == ("sops", "mac") for one in found):
        raise InputError(f"{origin}: it has values that SOPS has encrypted, but no `sops` metadata. Restore that.")
    _check_key_servers(found, context.environ, origin)
    key = (hashlib.sha256(content).hexdigest(), file_format, origin, key_settings(context.environ))
    decrypt = partial(_decrypted, text, file_format, context.environ, origin)
    return _plaintext(base64.b64decode(_run_store.once("sops", key, decrypt)), file_format, found)


def key_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that decide which files sops can open."""
    return {name: value for name, value in environ.items() if name.startswith(_KEY_SETTINGS)}


def _is_exempt(scalar: Scalar) -> bool:
    said = (scalar.keys, scalar.text)
    return said in ((("kind",), OPERATORS_KIND), (("metadata", "annotations", DECRYPT), "disabled"))


def _check_key_servers(found: Iterable[Scalar], environ: Mapping[str, str], origin: str) -> None:
    """Refuse a file that would make sops take the user's token to a server of the file's choice."""
    for scalar in found:
        keys = [key.casefold() for key in scalar.keys]  # sops ignores case
        if keys[:1] not in (["sops"], ["<<"]):
            continue
        if "<<" in keys or not scalar.is_literal:
            raise InputError(f"{origin}: an alias, a tag or a merge key could hide `sops` metadata. Spell it out.")
        for field in keys:
            if field == "vault_address" and not _is_users_vault(scalar.text, environ):
                raise InputError(
                    f"{origin}: its `vault_address` is not your Vault's, and sops would send your token there. "
                    "If you trust that server, name it in VAULT_ADDR or SOPS_HC_VAULT_ALLOWLIST."
                )
            if field in _KEY_FIELDS and not re.fullmatch(_KEY_FIELDS[field], scalar.text, re.ASCII):
                raise InputError(
                    f"{origin}: the `{field}` in its `sops` metadata could lead sops to another server or path than "
                    "that of a key. Encrypt it for another key."
                )


def _is_users_vault(address: str, environ: Mapping[str, str]) -> bool:
    listed = [environ.get("VAULT_ADDR", ""), *environ.get("SOPS_HC_VAULT_ALLOWLIST", "").split(",")]
    return address.rstrip("/") in {one.strip().rstrip("/") for one in listed if "://" in one}


def _decrypted(text: str, file_format: Format, environ: Mapping[str, str], origin: str) -> str:
    try:
        program = find_program(("sops",), environ)
    except InputError as error:
        raise InputError(f"{origin}: SOPS has encrypted it. {error}") from None
    with scratch_file() as (file, path):
        file.write(text.encode())
        file.seek(0)
        # A .sops.yaml near the working directory has no say, since its indentation would change a Secret's value.
        flags = [f"--config={os.devnull}", "--decrypt", f"--input-type={file_format}", f"--output-type={file_format}"]
        output = run_program([program, *flags, path], environ, _SECONDS, origin, _remedy, [file.fileno()])
    return base64.b64encode(output.encode(errors="surrogateescape")).decode()


def _remedy(error_text: str) -> str:
    """Return advice in place of the error of sops, which can quote a value or a malformed key."""
    known = (remedy for phrase, remedy in _REMEDIES.items() if re.search(phrase, error_text))
    return next(known, "its text is withheld, because it may quote a value. Run `sops decrypt` on the file to see it.")


def _plaintext(content: bytes, file_format: Format, encrypted: Sequence[Scalar]) -> Plaintext:
    text = content.decode(errors="replace")
    found = [Scalar(0, (), text)]
    with suppress(ValueError):  # what was encrypted as binary may be manifests or values all the same
        found = found + scalars(text, "yaml") if file_format == "binary" else scalars(text, file_format)
    clear = {one[:3] for one in encrypted}
    values = [one for one in found if one[:3] not in clear and one.keys not in IDENTITY]
    secrets = {one.document for one in found if (one.keys, one.text) == (("kind",), "Secret")}
    plaintext = Plaintext(content)
    plaintext.values = frozenset(one.text for one in values)
    plaintext.outside_secrets = frozenset(one.text for one in values if one.document not in secrets)
    return plaintext
