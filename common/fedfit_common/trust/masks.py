"""Masked sums: of each pair of sites, one adds a shared keystream and the other subtracts it."""

import hashlib
import hmac
import io
import os
from collections.abc import Iterable, Mapping

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, CheckFailed
from fedfit_common.trust.rings import MOST_SITES, Ring

_NONCE = 12
_FROM_ZERO = modes.CTR(bytes(16))


class KeyOffer:
    """One site's half of a key agreement, for one attempt at a study."""

    def __init__(self) -> None:
        self._key = X25519PrivateKey.generate()
        self._agreed: dict[tuple[str, bytes], Pairs] = {}
        self.public: bytes = self._key.public_key().public_bytes_raw()

    def agree(self, own_name: str, publics: Mapping[str, bytes], context: bytes) -> Pairs:
        """`publics` is the whole roster, this site included. The caller has checked whose keys they are."""
        if publics.get(own_name) != self.public:
            raise CheckFailed(f"The roster does not hold the key that {own_name!r} offered.")
        if len(publics) > MOST_SITES:
            raise BadInput(f"A masked sum can cover at most {MOST_SITES:,} sites.")
        roster = _digest(context, *(part for name in sorted(publics) for part in (name.encode(), publics[name])))
        keys = {}
        for peer in sorted(publics.keys() - {own_name}):
            try:
                secret = self._key.exchange(X25519PublicKey.from_public_bytes(publics[peer]))
            except ValueError as error:
                raise CheckFailed(f"The key offered by {peer!r} is not usable.") from error
            pair = _digest(*sorted([own_name.encode(), peer.encode()]))
            keys[peer] = HKDF(hashes.SHA256(), 96, salt=roster, info=b"fedfit pair 1" + pair).derive(secret)
        # Agreeing again must not forget which labels these keys have covered.
        return self._agreed.setdefault((own_name, roster), Pairs(own_name, keys))


class Pairs:
    """The keys that one site shares with each of its peers."""

    def __init__(self, own_name: str, keys: Mapping[str, bytes]) -> None:
        self.peers: tuple[str, ...] = tuple(keys)
        self._added = [key[:32] for peer, key in keys.items() if own_name < peer]
        self._subtracted = [key[:32] for peer, key in keys.items() if own_name > peer]
        self._sending = {peer: AESGCM(key[32:64] if own_name < peer else key[64:]) for peer, key in keys.items()}
        self._receiving = {peer: AESGCM(key[64:] if own_name < peer else key[32:64]) for peer, key in keys.items()}
        self._covered: dict[bytes, tuple[Ring, bytes]] = {}

    def mask(self, values: Floats, ring: Ring, label: bytes) -> bytes:
        if values.ndim != 1:
            raise ValueError("only a one-dimensional array can be masked")
        values = np.ascontiguousarray(values, np.float64)
        if len(values) and not (-ring.limit < values.min() and values.max() < ring.limit):
            raise OverflowError(f"a masked value must be finite and smaller than {ring.limit:.3g}")
        covered = (ring, hashlib.sha256(values.data).digest())
        # Two values under one mask would give away their difference.
        if self._covered.setdefault(label, covered) != covered:
            raise ValueError("this label has already masked other values")
        added, subtracted = ([_keystream(key, label) for key in keys] for keys in (self._added, self._subtracted))
        step = _chunk(ring, len(self.peers))
        masked = io.BytesIO()
        for start in range(0, len(values), step):
            limbs = ring.split(values[start : start + step])
            zeros = bytes(limbs.shape[1] * ring.size)
            if added:
                limbs += ring.add([stream.update(zeros) for stream in added])
            if subtracted:
                limbs -= ring.add([stream.update(zeros) for stream in subtracted])
            masked.write(ring.pack(limbs))
        return masked.getvalue()

    def seal(self, peer: str, label: bytes, data: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return nonce + self._sending[peer].encrypt(nonce, data, label)

    def unseal(self, peer: str, label: bytes, sealed: bytes) -> bytes:
        try:
            return self._receiving[peer].decrypt(sealed[:_NONCE], sealed[_NONCE:], label)
        except (InvalidTag, KeyError, ValueError) as error:
            raise CheckFailed(f"A sealed message was altered, or is not from {peer!r} for this step.") from error


def unmask(contributions: Iterable[bytes], ring: Ring) -> Floats:
    """The total, given the contribution of every site on the roster."""
    parts = [memoryview(contribution) for contribution in contributions]
    if len({len(part) for part in parts}) != 1 or len(parts[0]) % ring.size:
        raise ValueError("contributions must be of one length, and hold whole numbers of values")
    total = np.empty(len(parts[0]) // ring.size)
    step = _chunk(ring, len(parts))
    for start in range(0, len(total), step):
        span = slice(start * ring.size, (start + step) * ring.size)
        total[start : start + step] = ring.join(ring.add([part[span] for part in parts]))
    return total


def _keystream(key: bytes, label: bytes) -> CipherContext:
    """Each label has a key of its own, which is used once."""
    return Cipher(algorithms.AES(hmac.digest(key, label, "sha256")), _FROM_ZERO).encryptor()


def _chunk(ring: Ring, terms: int) -> int:
    """Numbers to take at a time, so that the work stays in the processor's cache. The result does not depend on it."""
    return max(256, 2**19 // (ring.size * (terms + 2)))


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()
