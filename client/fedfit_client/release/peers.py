"""The other sites in one attempt: their keys, masks shared with them, and sealed notes to and from them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from fedfit_client.release.authorisation import forbidden
from fedfit_client.release.policy import Policy
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.trust.certificates import Credentials, Role, check_issued, verify_signature
from fedfit_common.trust.masks import KeyOffer, unmask
from fedfit_common.trust.rings import MOST_SITES, WIDE
from fedfit_common.wire.arrays import digest
from fedfit_common.wire.v1.rounds_pb2 import Agreement, Note, Peer, Request, Sealed

PURPOSE = "mask key"
# A rehearsal's sites all check the same offers.
_verify = lru_cache(MOST_SITES)(verify_signature)


class Peers:
    def __init__(self, credentials: Credentials, opening: Request, table_version: str) -> None:
        self.own = credentials.holder.name
        self._credentials, self._opening, self._keys = credentials, digest(opening), KeyOffer()
        self._invited = set(opening.open.analysis.sites)
        self.offer = Peer(certificate=credentials.certificate, key=self._keys.public, table_version=table_version)
        self.offer.signature = credentials.sign(PURPOSE, self._signed(self.offer))
        # The table version of each site with rows, this one included.
        self.roster: dict[str, str] = {}
        self._fingerprints: dict[str, str] = {}
        self._notes: dict[int, dict[str, Note]] = {}

    def agree(self, agreement: Agreement) -> None:
        """Masks cancel only among sites that were sent the same study and the same agreement."""
        keys, versions = {}, {}
        for peer in agreement.peers:
            holder = check_issued(peer.certificate, self._credentials.authority)
            if peer != self.offer:
                _verify(peer.certificate, PURPOSE, self._signed(peer), peer.signature)
                self._fingerprints[holder.name] = holder.fingerprint
            if holder.role != Role.SITE or holder.name in keys or holder.name not in self._invited:
                raise BadInput(f"The roster holds {holder.name}, which is not one of the study's sites.")
            keys[holder.name], versions[holder.name] = peer.key, peer.table_version
        if keys.get(self.own) != self._keys.public:
            raise BadInput("The roster lacks this site's key.")
        self.pairs = self._keys.agree(self.own, keys, self._opening + digest(agreement))
        self.roster = versions

    def check_pinned(self, policy: Policy) -> None:
        for name in self.others:
            if policy.peers and policy.peers.get(name) != self._fingerprints[name]:
                remedy = "leave that site out with --sites, or ask the operator to pin its fingerprint"
                raise forbidden("peers", name, "the site has not pinned this peer's key", remedy)

    @property
    def others(self) -> list[str]:
        return [name for name in self.roster if name != self.own]

    def seal(self, round_: int, notes: Mapping[str, Note]) -> list[Sealed]:
        return [
            Sealed(
                sender=self.own,
                recipient=name,
                round=round_,
                ciphertext=self.pairs.seal(name, b"%d" % round_, note.SerializeToString()),
            )
            for name, note in notes.items()
        ]

    def receive(self, inbox: Iterable[Sealed]) -> None:
        for each in inbox:
            if each.sender in self.roster and each.sender != self.own:
                text = self.pairs.unseal(each.sender, b"%d" % each.round, each.ciphertext)
                self._notes.setdefault(each.round, {})[each.sender] = Note.FromString(text)

    def notes(self, round_: int) -> dict[str, Note]:
        return self._notes.get(round_, {})

    def total(self, round_: int, own: bytes) -> Floats | None:
        """The total of what all sites masked in that round's notes, or None if a note is missing."""
        pieces = [own, *(note.masked for note in self.notes(round_).values())]
        if len(pieces) < len(self.roster) or any(len(each) != len(own) for each in pieces):
            return None
        return unmask(pieces, WIDE)

    def _signed(self, peer: Peer) -> bytes:
        return self._opening + digest(Peer(key=peer.key, table_version=peer.table_version))
