"""The other sites in one stage: their keys, the masks shared with them, and sealed notes to and from them."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.rounds import strictest
from fedfit_common.trust.certificates import Credentials, Holder, Role, check_issued, verify_signature
from fedfit_common.trust.masks import KeyOffer, unmask
from fedfit_common.trust.rings import MOST_SITES, WIDE, Ring
from fedfit_common.wire import Note, Peer, Sealed, digest

PURPOSE = "mask key"

# A rehearsal's sites all check the same offers.
_verify = lru_cache(MOST_SITES)(verify_signature)


class Peers:
    def __init__(self, credentials: Credentials, opening_hash: bytes, offer: Peer) -> None:
        """`offer` says whether this site has rows, their version, and its limits."""
        self.own, self._authority, self._keys = credentials.holder.name, credentials.authority, KeyOffer()
        self._opening = self._history = opening_hash
        offer.key = self._keys.public
        offer.signature, offer.certificate = credentials.sign(PURPOSE, self._signed(offer)), credentials.certificate
        self.offer = offer
        # The sites that have rows, in order, this one included.
        self.roster: list[str] = []
        self._notes: dict[int, dict[str, Note]] = {}
        self._shared: dict[str, tuple[int, bytes, Ring]] = {}

    def holders(self, offers: Sequence[Peer], invited: Collection[str]) -> list[Holder]:
        """Checks that every site of the stage has signed an offer for it, and gives the other sites."""
        holders = [check_issued(each.certificate, self._authority) for each in offers]
        if (
            sorted(each.name for each in holders if each.role == Role.SITE) != sorted(invited)
            or self.offer not in offers
        ):
            raise BadInput("The roster is not that of the study's sites.")
        others = [(holder, offer) for holder, offer in zip(holders, offers, strict=True) if offer != self.offer]
        for holder, offer in others:
            if holder.role != Role.SITE:
                raise BadInput(f"The roster holds {holder.name}, which is not a site.")
            _verify(offer.certificate, PURPOSE, self._signed(offer), offer.signature)
        return [holder for holder, _ in others]

    def agree(self, offers: Sequence[Peer]) -> None:
        """The offers have been checked."""
        with_rows = [each for each in offers if each.has_rows]
        keys = {check_issued(each.certificate, self._authority).name: each.key for each in with_rows}
        self._pairs = self._keys.agree(self.own, keys, self._opening)
        self.roster, self.limits = sorted(keys), strictest(with_rows)

    @property
    def others(self) -> list[str]:
        return [name for name in self.roster if name != self.own]

    def follow(self, request_hash: bytes) -> None:
        """Masks cancel only among sites that have all been sent the same requests, in the same order."""
        self._history = hashlib.sha256(self._history + request_hash).digest()

    def mask(self, values: Floats, ring: Ring, name: str = "") -> bytes:
        return self._pairs.mask(values, ring, self._history + name.encode())

    def share(self, round_: int, name: str, values: Floats, ring: Ring = WIDE) -> bytes:
        """Masked, for a note. Whoever gets every site's can read their `total`."""
        self._shared[name] = round_, (masked := self.mask(values, ring, name)), ring
        return masked

    def total(self, name: str) -> Floats | None:
        """None if a site's note is missing."""
        if name not in self._shared:
            return None
        round_, own, ring = self._shared[name]
        pieces = [own, *(note.masked.get(name, b"") for note in self.notes(round_).values())]
        if len(pieces) < len(self.roster) or any(len(each) != len(own) for each in pieces):
            return None
        return unmask(pieces, ring)

    def seal(self, round_: int, notes: Mapping[str, Note]) -> list[Sealed]:
        sealed = {
            name: self._pairs.seal(name, b"%d" % round_, note.SerializeToString()) for name, note in notes.items()
        }
        return [Sealed(sender=self.own, recipient=name, round=round_, ciphertext=text) for name, text in sealed.items()]

    def receive(self, inbox: Iterable[Sealed]) -> None:
        for each in inbox:
            if each.sender in self.roster and each.sender != self.own:
                text = self._pairs.unseal(each.sender, b"%d" % each.round, each.ciphertext)
                self._notes.setdefault(each.round, {})[each.sender] = Note.FromString(text)

    def notes(self, round_: int) -> dict[str, Note]:
        return self._notes.get(round_, {})

    def _signed(self, offer: Peer) -> bytes:
        said = Peer(key=offer.key, table_version=offer.table_version, has_rows=offer.has_rows, limits=offer.limits)
        return self._opening + digest(said)
