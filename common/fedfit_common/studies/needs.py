"""What one stage of a study may ask of a site."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fedfit_common.errors import BadInput
from fedfit_common.statistics import name_of
from fedfit_common.wire import Analysis, Compute, Design, Rows, Stage

# A stage is opened again without whatever the sites refused, at most this often.
MOST_TRIES = 8


class Allowance(NamedTuple):
    times: int
    # The only outputs allowed, or none for all.
    outputs: Sequence[str] = ()


@dataclass(frozen=True)
class Needs:
    rows: Rows
    # By statistic: as totals over the sites, as each site's own values, and as the lead's.
    summed: Mapping[str, Allowance] = field(default_factory=dict)
    each: Mapping[str, Allowance] = field(default_factory=dict)
    lead: Mapping[str, Allowance] = field(default_factory=dict)
    # Whether it cannot run without p x p matrices, and whether it does without them even where they could leave.
    matrices: bool = False
    vectors_only: bool = False
    # A stored fit's design, which the sites then do not agree on anew.
    design: Design | None = None
    # Whether its sums weigh each group by its size, and anew in every round, which tells the sizes apart.
    weighs_groups: bool = False


class Kind(NamedTuple):
    """A kind of study, as the sites know it."""

    # The command.
    name: str
    # On one line, given the options to which a plan's entry allows any number.
    words: Callable[[Analysis, Collection[str]], list[str]]
    needs: Callable[[Analysis, Stage], Needs]
    most_stages: Callable[[Analysis], int] = lambda analysis: 1
    # The stages whose rows are known before any site is asked.
    known_stages: Callable[[Analysis], Sequence[Stage]] = lambda analysis: [Stage()]
    # A stage of each sort that releases sums, to tell an operator what would leave.
    sample_stages: Callable[[Analysis], Sequence[Stage]] = lambda analysis: [Stage()]
    # The names that a policy's `methods` must allow, if not the command's.
    methods: Callable[[Analysis, Stage], list[str]] | None = None


def not_a_stage() -> BadInput:
    return BadInput("The request opens a stage that is no part of the study.")


class Spending:
    """What one stage has asked for so far. Each site enforces its own count, and the coordinator keeps one too."""

    def __init__(self, needs: Needs) -> None:
        self._needs, self._spent = needs, Counter[tuple[str, str, str]]()

    def add(self, compute: Compute, to_lead: bool, recipient: str = "") -> tuple[Allowance | None, int]:
        """The request's allowance, and how much of it is now spent: once for each set of coefficients."""
        name, needs = name_of(compute.statistic), self._needs
        verb, allowances = ("each", needs.each) if compute.shown else ("summed", needs.summed)
        if to_lead and name in needs.lead:
            verb, allowances = "lead", needs.lead
        self._spent[verb, name, recipient] += len(compute.statistic.batch.left_out) or 1
        return allowances.get(name), self._spent[verb, name, recipient]

    def forgive_first(self) -> None:
        """A stage's first request is made again if some site needed the others' counts before it could answer."""
        if self._spent.total() == 1:
            self._spent.clear()
