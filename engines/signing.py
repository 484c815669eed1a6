"""Ed25519 keys, and the signed envelope that packages and contributions travel in.

An envelope is its kind, the signer's public key, the payload's length, the payload, and a
signature over all of those. The kind is signed too, so one kind never passes for another.
"""

import struct
from collections.abc import Container
from pathlib import Path
from typing import IO, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from endoscore.engines.bundle import digest
from endoscore.errors import SignatureError

HEADER = struct.Struct("<32s32sQ")
SIGNATURE_BYTES = 64
MAX_KEY_BYTES = 4096
PEM = serialization.Encoding.PEM


class Envelope(NamedTuple):
    """A kind of signed file. One kind's signature never passes for another's."""

    name: str
    max_bytes: int
    format: int = 1

    @property
    def prefix(self) -> bytes:
        return f"endoscore {self.name} ".encode()

    @property
    def mark(self) -> bytes:
        return (self.prefix + b"%d\n" % self.format).ljust(32)


def fingerprint(public: bytes) -> str:
    return digest(public)[:20]


def public_pem(public: bytes) -> bytes:
    key = Ed25519PublicKey.from_public_bytes(public)
    return key.public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def private_pem(key: Ed25519PrivateKey, password: bytes | None = None) -> bytes:
    lock = serialization.BestAvailableEncryption(password) if password else None
    return key.private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, lock or serialization.NoEncryption()
    )


def make_key_files(path: Path) -> bytes:
    """Write KEY and KEY.pub, and return the public key."""
    key = Ed25519PrivateKey.generate()
    public_path = path.with_name(f"{path.name}.pub")
    if path.exists() or public_path.exists():
        raise SignatureError(
            f"{path}: already exists, and a key cannot be remade. Name a new file."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600, exist_ok=False)
    path.write_bytes(private_pem(key))
    public_path.write_bytes(public_pem(public := key.public_key().public_bytes_raw()))
    return public


def _key_text(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_KEY_BYTES)


def read_private(path: Path, password: bytes | None = None) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(_key_text(path), password)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise SignatureError(f"{path}: not a private key. Make one with `endoscore engine keygen`.")
    return key


def read_public(path: Path) -> bytes:
    try:
        key = serialization.load_pem_public_key(_key_text(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise SignatureError(f"{path}: not a public key. Name the file that ends in .pub.")
    return key.public_bytes_raw()


def sign(kind: Envelope, payload: bytes, key: Ed25519PrivateKey) -> bytes:
    if len(payload) > kind.max_bytes:
        raise SignatureError(f"a {kind.name} is limited to {kind.max_bytes // 10**6} MB.")
    signed = HEADER.pack(kind.mark, key.public_key().public_bytes_raw(), len(payload)) + payload
    return signed + key.sign(signed)


def verify(
    kind: Envelope, file: IO[bytes], trusted: Container[bytes] | None
) -> tuple[bytes, bytes]:
    """Return the signer and the very bytes that were checked. None trusts any signer."""
    header = file.read(HEADER.size)
    again = "Copy it again."
    if not header.startswith(kind.prefix):
        raise SignatureError(f"not a signed {kind.name}, so it is unsigned or another file.")
    if len(header) < HEADER.size:
        raise SignatureError(f"cut short. {again}")
    mark, signer, length = HEADER.unpack(header)
    if mark != kind.mark:
        raise SignatureError("altered, or made by a newer endoscore. Upgrade this one.")
    if trusted is not None and signer not in trusted:
        raise SignatureError(
            f"signed with the key {fingerprint(signer)}, which is not trusted here."
        )
    if length > kind.max_bytes:
        raise SignatureError(f"over the size limit of {kind.max_bytes // 10**6} MB.")
    payload = file.read(length)
    signature = file.read(SIGNATURE_BYTES + 1)
    if len(signature) < SIGNATURE_BYTES:
        raise SignatureError(f"cut short. {again}")
    try:
        Ed25519PublicKey.from_public_bytes(signer).verify(signature, header + payload)
    except InvalidSignature:
        raise SignatureError(f"altered since it was signed: the signature fails. {again}") from None
    return signer, payload
