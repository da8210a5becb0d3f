"""Who is who: one authority, and P-256 certificates with the name in CN and the role in OU. All PEM is bytes."""

import hashlib
import ipaddress
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedfit_common.errors import BadInput, CheckFailed
from fedfit_common.files import locked, make_private_folder, write_private

_FORMAT = 1
_BACKDATING = timedelta(minutes=5)  # clocks differ between organisations
_AUTHORITY_SECONDS = 20 * 365.25 * 86400
_CACHED = 4096
_ECDSA = ec.ECDSA(hashes.SHA256())
_MALFORMED = (ValueError, TypeError, KeyError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion)


class Role(StrEnum):
    SITE = "site"
    ANALYST = "analyst"
    OPERATOR = "operator"
    COORDINATOR = "coordinator"
    SITE_INVITATION = "site-invitation"
    ANALYST_INVITATION = "analyst-invitation"


@dataclass(frozen=True)
class Holder:
    """What a certificate says. `fingerprint` is the SHA-256 of the public key, so it survives renewal."""

    name: str
    role: Role
    serial: int
    issued: float
    expires: float
    fingerprint: str


def check_name(name: str) -> None:
    def allowed(character: str) -> bool:
        # Many scripts write their vowels as combining marks.
        return character.isalnum() or character in " ._-@()" or unicodedata.category(character) in ("Mn", "Mc")

    if not (name[:1].isalnum() and all(map(allowed, name)) and name[-1] != " " and len(name.encode()) <= 64):
        raise BadInput(
            f"{name[:80]!r} cannot be a name. Start with a letter or digit, go on with letters, digits, "
            "inner spaces or ._-@(), and keep within 64 bytes."
        )


@lru_cache(_CACHED)
def holder_of(certificate: bytes) -> Holder:
    """Reads a certificate without checking who issued it."""
    try:
        parsed = x509.load_pem_x509_certificate(certificate)
        (name,) = parsed.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
        (role,) = parsed.subject.get_attributes_for_oid(NameOID.ORGANIZATIONAL_UNIT_NAME)
        key = _public_key(certificate).public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return Holder(
            name=str(name.value),
            role=Role(str(role.value)),
            serial=parsed.serial_number,
            issued=(parsed.not_valid_before_utc + _BACKDATING).timestamp(),
            expires=parsed.not_valid_after_utc.timestamp(),
            fingerprint=hashlib.sha256(key).hexdigest(),
        )
    except _MALFORMED as error:
        raise CheckFailed("The certificate is damaged, or is not a fedfit certificate.") from error


@lru_cache(_CACHED)
def check_issued(certificate: bytes, authority_certificate: bytes) -> Holder:
    """Expiry is left to the caller, since an old log is still signed by its keeper."""
    holder = holder_of(certificate)
    try:
        authority = x509.load_pem_x509_certificate(authority_certificate)
        x509.load_pem_x509_certificate(certificate).verify_directly_issued_by(authority)
    except _MALFORMED as error:
        raise CheckFailed(f"The certificate of {holder.name!r} was not issued by this authority.") from error
    return holder


def hosts_of(certificate: bytes) -> list[str]:
    """The names and addresses under which a coordinator may be dialled."""
    extensions = x509.load_pem_x509_certificate(certificate).extensions
    names = (each.value for each in extensions if isinstance(each.value, x509.SubjectAlternativeName))
    return [str(name.value) for each in names for name in each]


def verify_signature(certificate: bytes, purpose: str, data: bytes, signature: bytes) -> None:
    holder = holder_of(certificate)
    try:
        _public_key(certificate).verify(signature, _message(purpose, data), _ECDSA)
    except InvalidSignature as error:
        raise CheckFailed(f"The signature ({purpose}) was not made by {holder.name!r}.") from error


def new_key() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())


def signing_request(key: bytes) -> bytes:
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    return request.sign(_private_key(key), hashes.SHA256()).public_bytes(Encoding.PEM)


class Authority:
    def __init__(self, key: bytes, certificate: bytes) -> None:
        self._key = _matching_key(key, certificate)
        self._subject = x509.load_pem_x509_certificate(certificate).subject
        self.certificate = certificate

    @classmethod
    def in_memory(cls) -> Self:
        key = new_key()
        return cls(key, _self_signed(_private_key(key)))

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Creates the authority on first use. It is never replaced, for that would lock everyone out."""
        path = folder / "authority.json"
        make_private_folder(folder)
        with locked(folder):
            if not path.exists():
                key = new_key()
                _save(path, key=key.decode(), certificate=_self_signed(_private_key(key)).decode())
        try:
            saved = _load(path)
            return cls(saved["key"].encode(), saved["certificate"].encode())
        except _MALFORMED as error:
            raise BadInput(f"{path} is damaged. Restore it from a backup: every certificate depends on it.") from error

    def issue(self, request: bytes, name: str, role: Role, seconds: float, hosts: Sequence[str] = ()) -> bytes:
        """Takes nothing from the request but its public key."""
        check_name(name)
        subject = x509.Name(
            [
                x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, role.value),
                x509.NameAttribute(NameOID.COMMON_NAME, name),
            ]
        )
        serves = role is Role.COORDINATOR
        usage = ExtendedKeyUsageOID.SERVER_AUTH if serves else ExtendedKeyUsageOID.CLIENT_AUTH
        draft = (
            _draft(subject, _requested_key(request), seconds, is_authority=False)
            .issuer_name(self._subject)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
            .add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        )
        if serves and hosts:
            draft = draft.add_extension(x509.SubjectAlternativeName(map(_host_name, hosts)), critical=False)
        return draft.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


@dataclass(frozen=True)
class Credentials:
    """All that a party needs to reach the coordinator and to sign. An invitation is one of these, saved."""

    key: bytes = field(repr=False)
    certificate: bytes
    authority: bytes
    address: str

    @property
    def holder(self) -> Holder:
        return holder_of(self.certificate)

    def sign(self, purpose: str, data: bytes) -> bytes:
        return _private_key(self.key).sign(_message(purpose, data), _ECDSA)

    def save(self, path: Path) -> None:
        _save(
            path,
            address=self.address,
            key=self.key.decode(),
            certificate=self.certificate.decode(),
            authority=self.authority.decode(),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = _load(path)
            key, certificate, authority = (saved[part].encode() for part in ("key", "certificate", "authority"))
            check_issued(certificate, authority)
            _matching_key(key, certificate)
            return cls(key, certificate, authority, saved["address"])
        except (*_MALFORMED, CheckFailed) as error:
            raise BadInput(f"{path} is damaged, or is not an invitation or credentials file. Get a new one.") from error


def _message(purpose: str, data: bytes) -> bytes:
    """A signature made for one purpose is worthless for any other."""
    return b"fedfit %d %b %b" % (len(purpose.encode()), purpose.encode(), data)


@lru_cache(_CACHED)
def _private_key(pem: bytes) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem, password=None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError("not an elliptic-curve key")
    return key


@lru_cache(_CACHED)
def _public_key(certificate: bytes) -> ec.EllipticCurvePublicKey:
    return _p256(x509.load_pem_x509_certificate(certificate).public_key())


def _p256(key: object) -> ec.EllipticCurvePublicKey:
    if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
        raise ValueError("not a P-256 key")
    return key


def _matching_key(key: bytes, certificate: bytes) -> ec.EllipticCurvePrivateKey:
    parsed = _private_key(key)
    if parsed.public_key() != _public_key(certificate):
        raise ValueError("the key is not the certificate's")
    return parsed


def _requested_key(request: bytes) -> ec.EllipticCurvePublicKey:
    try:
        parsed = x509.load_pem_x509_csr(request)
        if not parsed.is_signature_valid:
            raise InvalidSignature
        return _p256(parsed.public_key())
    except _MALFORMED as error:
        raise BadInput("The signing request is damaged, or is not signed by a P-256 key of its own.") from error


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        pass
    try:
        name = host.encode("idna").decode()
    except UnicodeError:
        name = ""
    if not re.fullmatch(r"(\*\.)?[\w.-]+", name):
        raise BadInput(f"{host!r} is neither a host name nor an IP address. Give it without a scheme or a port.")
    return x509.DNSName(name)


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePublicKey, seconds: float, *, is_authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    expires = now + timedelta(seconds=min(seconds, _AUTHORITY_SECONDS))
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(now, expires) - _BACKDATING)
        .not_valid_after(expires)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _self_signed(key: ec.EllipticCurvePrivateKey) -> bytes:
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "fedfit authority")])
    draft = _draft(subject, key.public_key(), _AUTHORITY_SECONDS, is_authority=True).issuer_name(subject)
    return draft.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _save(path: Path, **parts: str) -> None:
    write_private(path, json.dumps({"format": _FORMAT, **parts}, indent=2).encode() + b"\n")


def _load(path: Path) -> dict[str, str]:
    try:
        saved = json.loads(path.read_bytes())  # given bytes, json skips a byte-order mark
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    if saved["format"] > _FORMAT:
        raise BadInput(f"{path} was written by a newer fedfit. Upgrade fedfit to read it.")
    return {name: part for name, part in saved.items() if isinstance(part, str)}
