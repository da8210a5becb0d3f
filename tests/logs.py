"""Ways to read what a party's log says."""

from typing import NamedTuple

from fedfit.coordinator.replay import replay
from fedfit_common.trust.audit import Entry, read_entries
from fedfit_common.trust.certificates import Credentials
from fedfit_common.trust.enrolment import CREDENTIALS
from fedfit_common.wire import Reply, Request


class Answer(NamedTuple):
    entry: Entry
    request: Request
    # Empty if it held values, which the entry keeps as "numbers".
    reply: Reply


def answers_in(home):
    entries = (each for each in read_entries(home / "audit") if each.event == "reply")
    return [
        Answer(
            each,
            Request.FromString(each.payload("request")),
            Reply.FromString(each.payload("reply") if each.has_payload("reply") else b""),
        )
        for each in entries
    ]


def replies_of(rehearsal_home, site):
    return answers_in(rehearsal_home / "sites" / site)


def replayed(home, study):
    return replay(home / "audit", study, Credentials.load(home / CREDENTIALS).authority).result
