"""One round of counts: what this site seals for the others, and what it reads in their notes."""

from collections.abc import Sequence

from fedfit_client.release.evidence import Counts, Facts
from fedfit_client.release.ledger import Group
from fedfit_client.release.peers import Peers
from fedfit_common.errors import BadInput
from fedfit_common.trust.masks import unmask
from fedfit_common.trust.rings import WIDE
from fedfit_common.wire.arrays import decode, digest, encode
from fedfit_common.wire.v1.rounds_pb2 import Note, Request


class Tally:
    def __init__(self, peers: Peers, request: Request, facts: Facts, earlier: Sequence[Group], visible: bool) -> None:
        """`earlier` are this site's past releases that could split a new binding."""
        self._peers, self._round, self.facts, self.earlier = peers, request.round, facts, earlier
        self.judging, self.row_sets = set(request.count.judging), set(request.count.row_sets)
        # A site whose sums are visible hides nobody.
        self.sent = facts.counts.flat() * (not visible)
        try:
            self._rows = peers.pairs.mask(self.sent[:1], WIDE, digest(request) + b"rows")
            self._counts = peers.pairs.mask(self.sent, WIDE, digest(request) + b"counts")
        except OverflowError:
            raise BadInput("A column's values are too large to sum exactly. Rescale, as in I(x / 1e9).") from None

    def note(self, recipient: str, offer: bool) -> Note:
        """Sites that are not being judged get only the rows. With `offer`, this site offers to be a partner."""
        if recipient not in self.judging:
            return Note(masked=self._rows)
        earlier = [group.to_wire() for group in self.earlier]
        return Note(masked=self._rows + self._counts, earlier=earlier, own_counts=encode(self.sent) if offer else None)

    def pooled_rows(self) -> float:
        return float(unmask([self._rows, *(note.masked[: WIDE.size] for note in self._notes().values())], WIDE)[0])

    def pooled(self) -> Counts:
        parts = [self._counts, *(note.masked[WIDE.size :] for note in self._notes().values())]
        return self.facts.counts.like(unmask(parts, WIDE))

    def offers(self) -> dict[str, Counts]:
        notes = {name: note for name, note in self._notes().items() if note.HasField("own_counts")}
        return {name: self.facts.counts.like(decode(note.own_counts)) for name, note in notes.items()}

    def all_earlier(self) -> list[Group]:
        return [*self.earlier, *(Group.from_wire(each) for note in self._notes().values() for each in note.earlier)]

    def _notes(self) -> dict[str, Note]:
        notes = self._peers.notes(self._round)
        if len(notes) < len(self._peers.others) or not all(note.masked for note in notes.values()):
            raise BadInput("The other sites' counts did not all arrive.")
        return notes
