"""What all stages share: the roster, the running hash behind the masks, and counts sealed for other sites."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fedfit_client.release.peers import Peers
from fedfit_client.site import Site
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.studies import Needs
from fedfit_common.trust.certificates import Holder
from fedfit_common.trust.rings import WIDE, Ring
from fedfit_common.wire import Design, digest
from fedfit_common.wire.v1 import rounds_pb2 as wire

# Room in each note for the names of a few levels. A note that needs more shows by its length that it adds some.
ROOM_FOR_LEVELS = 384


@dataclass
class Release:
    """A reply, and for the site's own log the numbers in it before masking."""

    reply: wire.Reply
    numbers: Floats | None = None
    notes: Mapping[str, wire.Note] = field(default_factory=dict)


def accepted() -> Release:
    return Release(wire.Reply(accepted=wire.Accepted()))


class Stage(ABC):
    def __init__(self, site: Site, needs: Needs, opening_hash: bytes) -> None:
        self.site, self.policy, self.needs, self._opening_hash = site, site.policy, needs, opening_hash
        self.design_hash = b""
        self.peers: Peers | None = None
        self.holders: Sequence[Holder] = ()
        # Of the last Count: its round, the sites that were sent the counts, and what this one would add to the design.
        self._counted, self._judging, self._unnamed = 0, set[str](), Design()

    @abstractmethod
    def open(self) -> wire.Opened: ...

    @abstractmethod
    def agree(self, agreement: wire.Agreement, is_first: bool) -> None:
        """A later agreement changes only the design."""

    @abstractmethod
    def serve(self, request: wire.Request) -> Release: ...

    def follow(self, request: wire.Request) -> None:  # noqa: B027  (most stages keep nothing)
        """Takes whatever a request to all the sites changes for good. Nothing that could refuse it comes first."""

    def answer(
        self,
        request: wire.Request,
        request_hash: bytes,
        inbox: Iterable[wire.Sealed],
        admit: Callable[[Sequence[Holder]], None],
    ) -> Release:
        """`admit` raises unless the study's grant covers these peers."""
        peers = self.peers
        if peers is None or not peers.offer.has_rows:
            raise BadInput("The site has no part in this stage.")
        if request.recipient and (request.HasField("agreement") or not request.compute.shown):
            raise BadInput("A request to one site may only ask for its own values.")
        if is_first := request.HasField("agreement") and not peers.roster:
            admit(holders := peers.holders(request.agreement.peers, self.needs.rows.sites))
            peers.agree(request.agreement.peers)
            self.holders = holders
        if not request.recipient:
            peers.follow(request_hash)
            if request.HasField("agreement"):
                self.design_hash, self._counted, self._judging = b"", 0, set()
                self.agree(request.agreement, is_first)
                self.design_hash = digest(request.agreement.design)
            if self.design_hash:
                self.follow(request)
        if not self.design_hash or request.design_hash != self.design_hash:
            raise BadInput("The request is not for the design that this site agreed to.")
        peers.receive(inbox)
        release = self.serve(request)
        release.reply.outbox.extend(peers.seal(request.round, release.notes))
        return release

    def offer(self, has_rows: bool, table_version: str = "") -> wire.Peer:
        policy = self.policy
        limits = wire.Limits(min_rows=policy.min_rows, min_cell=policy.min_cell, min_tail=policy.min_tail)
        offer = wire.Peer(has_rows=has_rows, table_version=table_version, limits=limits)
        self.peers = Peers(self.site.credentials, self._opening_hash, offer)
        return offer

    def seal_counts(
        self, request: wire.Request, rows: float, counts: Floats, unnamed: Design | None = None, ring: Ring = WIDE
    ) -> Release:
        """Every site can read the total of `rows`. Only the sites that are judging can read that of `counts`."""
        assert self.peers
        self._counted, self._judging, self._unnamed = request.round, set(request.count.judging), unnamed or Design()
        try:
            for_all = wire.Note(masked={"rows": self.peers.share(request.round, "rows", np.array([rows]))})
            for_judges = wire.Note(masked={"counts": self.peers.share(request.round, "counts", counts, ring)})
        except OverflowError:
            raise BadInput("A column's values are too large to sum exactly. Rescale, as in I(x / 1e9).") from None
        for_judges.MergeFrom(for_all)
        adds = any(each.kind for each in self._unnamed.variables)
        size = for_judges.ByteSize() + ROOM_FOR_LEVELS + 2 * len(self._unnamed.variables)
        if adds:
            for_judges.unnamed.CopyFrom(self._unnamed)
        _pad(for_judges, size)
        # A random size, so that the total does not tell how many sites have something to add.
        flag = np.array([2.0 ** secrets.randbelow(60) if adds else 0.0])
        notes = {name: for_judges if name in self._judging else for_all for name in self.peers.others}
        return Release(wire.Reply(values=self.peers.mask(flag, WIDE)), np.append(rows, counts), notes)

    @property
    def is_judging(self) -> bool:
        return self.site.name in self._judging

    def pooled(self, name: str) -> Floats | None:
        """The total of the last Count's "rows" or "counts", or None if there has been none."""
        assert self.peers
        if not self._counted:
            return None
        if (total := self.peers.total(name)) is None:
            raise BadInput("The other sites' counts did not all arrive.")
        return total

    def unnamed(self) -> list[Design]:
        """What each site would add to the design, in an order that does not say whose is which."""
        assert self.peers
        found = [self._unnamed, *(note.unnamed for note in self.peers.notes(self._counted).values())]
        return sorted((each for each in found if any(variable.kind for variable in each.variables)), key=digest)


def _pad(note: wire.Note, size: int) -> None:
    note.padding = bytes(max(size - note.ByteSize(), 0))
    note.padding = bytes(max(len(note.padding) + size - note.ByteSize(), 0))  # less the field's own header
