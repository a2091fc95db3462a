"""Create certificate authorities, certificates and keys for sandbox servers."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from .._kube.errors import HubspokeError
from .files import write_private

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(hours=1)


def new_key(path: Path) -> None:
    try:
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
    except ImportError as error:
        raise HubspokeError("The sandbox needs the Python package cryptography: pip install cryptography") from error

    key = ec.generate_private_key(ec.SECP256R1())
    write_private(path, key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode())


def new_authority(directory: Path) -> None:
    """Write `ca.crt` and `ca.key`."""
    issue(directory, "ca", f"hubspoke sandbox {directory.name} CA")


def issue(directory: Path, stem: str, common_name: str, group: str = "hubspoke") -> None:
    """Write `STEM.crt` and `STEM.key`, signed by the directory's authority, for a loopback server or a client."""
    new_key(directory / f"{stem}.key")

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
    from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

    def load_key(name: str) -> ec.EllipticCurvePrivateKey:
        key = load_pem_private_key((directory / f"{name}.key").read_bytes(), None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise HubspokeError(f"{directory / name}.key is not the sandbox's key. Remove the sandbox and start again.")
        return key

    is_authority = stem == "ca"
    public, signer = load_key(stem).public_key(), load_key("ca")
    subject = x509.Name(
        [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group), x509.NameAttribute(NameOID.COMMON_NAME, common_name)]
    )
    issuer = subject if is_authority else x509.load_pem_x509_certificate((directory / "ca.crt").read_bytes()).subject
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    now = datetime.now(UTC)
    builder = (
        x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        # Python 3.13 and newer reject a chain without key identifiers.
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if not is_authority:
        names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("localhost")])
        purposes = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        builder = builder.add_extension(names, critical=False).add_extension(purposes, critical=False)
    write_private(directory / f"{stem}.crt", builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM).decode())
