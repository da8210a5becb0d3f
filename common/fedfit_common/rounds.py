"""What both ends must read in the same way from a round's messages."""

from collections.abc import Iterable

from fedfit_common.trust.audit import Head
from fedfit_common.trust.rings import NARROW, WIDE
from fedfit_common.wire import ENCODING_MASKED_128, ENCODING_MASKED_256, Limits, LogHead, Peer, Request

# With two sites, each could subtract its own part from the total, so masks would promise too much.
FEWEST_MASKED_SITES = 3
RINGS = {ENCODING_MASKED_128: NARROW, ENCODING_MASKED_256: WIDE}


def request_name(request: Request) -> str:
    """ "open", "count" and so on, or the name of the statistic."""
    return str(request.compute.statistic.WhichOneof("kind") or request.WhichOneof("kind"))


def strictest(peers: Iterable[Peer]) -> Limits:
    limits = [each.limits for each in peers]
    names = (each.name for each in Limits.DESCRIPTOR.fields)
    return Limits(**{name: max((getattr(each, name) for each in limits), default=0) for name in names})


def head_to_wire(head: Head) -> LogHead:
    return LogHead(seq=head.seq, hash=head.hash, signature=head.signature)


def head_from_wire(head: LogHead) -> Head:
    return Head(head.seq, head.hash, head.signature)
