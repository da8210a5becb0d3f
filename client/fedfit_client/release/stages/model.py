"""A stage that releases sums over a model's rows."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fedfit_client.release.stages.engine_check import check_engine
from fedfit_client.release.stages.stage import Release, Stage, accepted
from fedfit_client.release.tripwire import compute_safely, deviance_limit
from fedfit_client.rules.counting import count
from fedfit_client.rules.evidence import Counted, Outside, Read, Released, Requested, Roster, Term, Unnamed
from fedfit_client.rules.row_sets import Overlaps
from fedfit_client.rules.rulebook import THE_STUDY, Breach, Fault, breaches, enforce
from fedfit_client.served import ServedTable
from fedfit_client.site import Site
from fedfit_common.columns import MOST_NUMBERED_LEVELS, SITE, Floats
from fedfit_common.errors import BadInput, TooFar
from fedfit_common.formula import Name, declared_levels, names_in, render
from fedfit_common.formula.syntax import unwrap
from fedfit_common.maths.basis import Basis
from fedfit_common.rounds import FEWEST_MASKED_SITES, RINGS
from fedfit_common.spelling import name_key
from fedfit_common.statistics import name_of, outputs_of, quantities_of
from fedfit_common.statistics.declaration import STATISTICS, Outputs
from fedfit_common.statistics.workspace import Computed, Moments, Workspace
from fedfit_common.studies import Needs, Spending
from fedfit_common.studies.levels import addition
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Design, Variable, flatten
from fedfit_common.wire.v1 import rounds_pb2 as wire
from fedfit_common.wire.v1 import statistics_pb2

# With no more columns than this, a method's vectors are taken to add up to a matrix.
REBUILDABLE_COLUMNS = 200
SITE_TERM = "a `site` term shows its own sums", "drop `site` from the model, or leave this site out with --sites"
COUNTING_RULES = ("cells", "events", "tails", "row sets")


class NeedsCounts(Exception):
    """The site does not pass alone, and the other sites' counts could settle it."""


class ModelStage(Stage):
    def __init__(self, site: Site, needs: Needs, opening_hash: bytes, served: ServedTable) -> None:
        super().__init__(site, needs, opening_hash)
        self._served, self._seed = served, os.urandom(32)
        self._spending, self._vectors = Spending(needs), 0
        self._lead = ""
        self._matrices = self.policy.matrices and not needs.vectors_only

    def open(self) -> wire.Opened:
        served, policy = self._served, self.policy
        self._dot = served.dot(self.needs.rows)
        model = served.model(self.needs.rows, self._dot)
        check_engine(served, self.needs, model.family)
        types = served.types(model)
        used = (*names_in(each) for each in [*model.expressions, *filter(None, [model.subset])])
        enforce(
            policy, Read([name for name in dict.fromkeys(used) if name != SITE and served.table.identifier_like(name)])
        )
        self._cohort = cohort = served.cohort(model)
        offer = self.offer(cohort.rows > 0, "" if policy.trust_everyone or not cohort.rows else served.version)
        opened = wire.Opened(
            dot=self._dot, columns=types, has_rows=offer.has_rows, offer=offer, matrices_allowed=policy.matrices
        )
        if not cohort.rows:
            if self._may_tell_dropped():
                opened.dropped = cohort.dropped
            else:
                opened.dropped_withheld = True
            return opened
        variables = self._nameable()
        if breaches(policy, self._own_counts(self._own_design, None)):
            opened.needs_counts.SetInParent()
            variables = [
                Variable(kind=each.kind, logical=each.logical) if _is_factor(each) else Variable() for each in variables
            ]
        elif self.needs.lead:
            opened.lead_size = int(float(f"{cohort.rows:.1e}"))
        opened.variables.extend(variables[index] for index in model.shared_order)
        return opened

    def _may_tell_dropped(self) -> bool:
        """With no rows it adds to no masked total. It tells only "none" or "all", and only of a large enough table."""
        is_whole = self._cohort.dropped in (0, self._served.table.rows)
        return self.policy.min_rows <= 1 or (is_whole and self._served.size >= self.policy.min_rows)

    def agree(self, agreement: wire.Agreement, is_first: bool) -> None:
        assert self.peers
        self._workspace: Workspace | None = None
        self._basis: statistics_pb2.Basis | None = None
        self._design, self._judged = agreement.design, False
        if is_first:
            self._lead, self._matrices = agreement.lead, agreement.matrices
        if self._matrices and (self.needs.vectors_only or not self.policy.matrices):
            raise Breach.of("matrices", Fault(THE_STUDY, "the site did not agree to send matrices"))
        if self._lead and not (self.needs.lead and self._lead in self.peers.roster):
            raise BadInput("The agreement names a lead site that the study did not ask for.")
        if self.needs.design is not None and self._design != self.needs.design:
            raise BadInput("The design is not that of the fit which the study names.")
        if list(self._design.dot) != self._dot:
            self._adopt(list(self._design.dot))
        self._take_numbers_as_levels()
        kinds = [_is_factor(each) for each in self._design.variables]
        if kinds != [_is_factor(each) for each in self._cohort.variables()]:
            raise BadInput("The design does not match the formula, or gives a term another type than it has here.")
        self._take_knots()

    def follow(self, request: wire.Request) -> None:
        if request.compute.HasField("basis"):
            self._basis = request.compute.basis

    def serve(self, request: wire.Request) -> Release:
        if request.HasField("count"):
            return self._count(request)
        if request.HasField("tell"):
            return Release(wire.Reply(told=wire.Told(unnamed=self._told())))
        if not self._judged:
            self._judge()
            self._judged = True
        return self._compute(request) if request.HasField("compute") else accepted()

    # Judging the rows.

    @property
    def _is_shown(self) -> bool:
        """Whether the coordinator can read this site's own sums."""
        return bool(self._why_shown())

    def _why_shown(self) -> tuple[str, str] | None:
        assert self.peers
        if len(self.peers.roster) < FEWEST_MASKED_SITES:
            few = f"fewer than {FEWEST_MASKED_SITES} sites have rows, so nothing is masked"
            return few, f"use {FEWEST_MASKED_SITES} or more --sites"
        if self.needs.rows.shown or self.site.name == self._lead:
            return "the study shows its own sums", "use --method newton, and pooled results"
        return SITE_TERM if self._names_site and not self._has_only_site_intercepts else None

    @property
    def _names_site(self) -> bool:
        return any(SITE in names_in(each) for each in self._cohort.model.expressions)

    @property
    def _has_only_site_intercepts(self) -> bool:
        model = self._cohort.model
        naming = [at for at, each in enumerate(model.variables) if SITE in names_in(each)]
        crossed = any(at in term for term in model.terms.terms if len(term) > 1 for at in naming)
        crossed |= any(each.by_site and each.terms for each in model.terms.random)
        return not crossed and all(names_in(each) == (SITE,) for each in model.expressions if SITE in names_in(each))

    def _count(self, request: wire.Request) -> Release:
        self._judged = False
        self._spending.forgive_first()
        self._check_roster()
        self._check_may_pool(breaches(self.policy, self._own_counts(self._own_design, None)))
        unnamed, moments = Design(), None
        if self.needs.design is None:
            unnamed.variables.extend(map(addition, self._design.variables, self._nameable(), strict=True))
        with suppress(Breach, BadInput):  # the design may yet be added to; if it is not, this comes up again
            moments = self._prepared().moments
        self._tally = self._counts(self._design, self._design, moments, self._rebuildable(self._design))
        counts = self._tally.own.flat() * (not self._is_shown)  # a site whose sums are shown hides nobody
        return self.seal_counts(request, counts[0], counts, unnamed)

    def _told(self) -> list[Design]:
        if not self.is_judging:
            return []
        if not self._is_shown and (rows := self.pooled("rows")) is not None:  # or the names would describe a few people
            pooled = replace(self._tally, judged=self._tally.own._replace(rows=rows))
            if too_few := [each for each in breaches(self.policy, pooled) if each.rule == "rows"]:
                raise Breach(too_few)
        return self.unnamed()

    def _judge(self) -> None:
        self._check_roster()
        alone = breaches(self.policy, self._own_counts(self._design, self._prepared().moments))
        self._check_may_pool(alone)
        if alone and self._names_site:
            self._check_site_intercept()
        if alone and not self.is_judging:
            raise NeedsCounts
        self._rows = float(self._cohort.size)
        if self._is_shown or (rows := self.pooled("rows")) is None:
            return
        if alone and (counts := self.pooled("counts")) is not None:
            enforce(self.policy, replace(self._tally, judged=self._tally.own.like(counts)))
        enforce(self.policy, Outside(rows[0] - self._rows))
        self._rows = float(rows[0])

    def _check_roster(self) -> None:
        assert self.peers
        pool = len(set(self.peers.roster) - {self._lead})
        enforce(self.policy, Roster(self.holders, 1 if self._is_shown or self._names_site else pool))

    def _check_may_pool(self, alone: Sequence[wire.Refusal]) -> None:
        """Raises these breaches if other sites' rows cannot excuse them."""
        why = self._why_shown() if self.policy.judge_together else ("its policy says so", "leave it out with --sites")
        if why:
            _refuse_alone(alone, why)

    def _check_site_intercept(self) -> None:
        """It shows the site's count in each of the model's cells, but none of its squares or products."""
        counted = self._counts(self._design, self._design, self._prepared().moments, False)
        _refuse_alone([each for each in breaches(self.policy, counted) if each.rule in COUNTING_RULES], SITE_TERM)

    def _own_counts(self, design: Design, moments: Moments | None) -> Counted:
        """Cells are the site's own: a column can have two values here and many elsewhere."""
        return self._counts(design, self._own_design, moments, self._rebuildable(design))

    def _counts(self, design: Design, by: Design, moments: Moments | None, matrices: bool) -> Counted:
        return count(self._cohort, design, by, moments, self._overlaps, matrices, self.needs.weighs_groups)

    def _rebuildable(self, design: Design) -> bool:
        if self.needs.rows.HasField("layout"):
            return False
        return self._matrices or len(self._cohort.model.columns(design)) <= REBUILDABLE_COLUMNS

    @property
    def _own_design(self) -> Design:
        return Design(variables=self._cohort.variables())

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps.of(self._cohort.row_sets, self._cohort.table_people)

    def _nameable(self) -> list[Variable]:
        variables = self._cohort.variables(self.policy.min_cell)
        for expression, variable, whole in zip(
            self._cohort.model.variables, variables, self._cohort.variables(), strict=True
        ):
            if variable.logical or declared_levels(expression) is not None:
                del variable.levels[:]
            elif names_in(expression) == (SITE,):  # its own name is no secret
                variable.CopyFrom(whole)
        return variables

    def _adopt(self, dot: list[str]) -> None:
        """Takes the agreed order and spelling of the columns behind "."."""
        if sorted(map(name_key, dot)) != sorted(map(name_key, self._dot)):
            raise BadInput("The design gives `.` other columns than this site serves.")
        self._dot, self._cohort = dot, self._served.cohort(self._served.model(self.needs.rows, dot))

    def _take_numbers_as_levels(self) -> None:
        """Where a column is 0, 1, 2, 3+ at other sites, and only the numbers here. The rows stay the same."""
        model = self._cohort.model
        variables = zip(model.variables, self._design.variables, strict=False)
        numbered = {
            index: each
            for index, (each, agreed) in enumerate(variables)
            if index not in self._cohort.factors and isinstance(unwrap(each), Name) and _may_be_numbered(agreed)
        }
        if not numbered:
            return
        cohort = self._served.cohort(replace(model, numbered=model.numbered.union(numbered.values())))
        for index, each in numbered.items():
            levels = [level for (level,) in cohort.cells[index,]]
            if len(levels) > MOST_NUMBERED_LEVELS or any("." in level for level in levels):
                raise BadInput(
                    f"`{render(each)}` is a measurement here, but has words among its numbers at another site. "
                    "Have that site correct them, or list them in `missing`."
                )
        self._cohort = cohort

    def _take_knots(self) -> None:
        """They make row sets, which are judged like those of any other knots. So they are set only once."""
        model = self._cohort.model
        if (splines := model.splines_under(self._design)) != model.splines:
            if model.splines:
                raise BadInput("The design moves knots that were agreed.")
            self._cohort = self._served.cohort(replace(model, splines=splines))
            vars(self).pop("_overlaps", None)

    # Computing.

    def _prepared(self) -> Workspace:
        assert self.peers
        if self._workspace is None:
            variables = zip(self._cohort.model.variables, self._cohort.variables(), self._design.variables, strict=True)
            lacking = [
                each for each, own, agreed in variables if _is_factor(own) and set(own.levels) - set(agreed.levels)
            ]
            enforce(self.policy, Unnamed([Term.of([each]) for each in lacking]))
            workspace = self._served.workspace(self._cohort, self._design, self.needs.rows, self.peers.roster)
            limit = deviance_limit(self.policy, workspace.family, workspace.moments)
            self._workspace = replace(workspace, deviance_limit=limit, cell=self.peers.limits.min_cell)
            self._states: dict[bool, dict[str, Any]] = {False: {}, True: {}}
            self._awaited: dict[str, int] = {}
        return self._workspace

    def _compute(self, request: wire.Request) -> Release:
        assert self.peers
        compute, alone = request.compute, bool(request.recipient)
        workspace = self._updated()
        if alone and compute.HasField("basis"):  # a request to one site changes nothing that the masks rest on
            workspace = replace(workspace, basis=Basis.from_wire(compute.basis, len(workspace.layout.columns)))
        workspace = replace(workspace, scale=compute.statistic.scale, state=self._states[alone])
        outputs = outputs_of(compute.statistic, [each.name for each in compute.quantities], workspace.sizes)
        if quantities_of(outputs) != list(compute.quantities):
            raise BadInput("The request asks for quantities of the wrong shapes. Check fedfit's versions.")
        self._spend(compute, alone, outputs, workspace.p)

        computed = compute_safely(self.policy, workspace, compute.statistic, list(outputs), self._rows)
        enforce(self.policy, Released({"the groups": computed.cells}, computed.tails, computed.steps))
        numbers = flatten(computed.values, compute.quantities)
        try:
            release = Release(wire.Reply(values=self._encoded(numbers, compute.encoding)), numbers)
            if not compute.shown:
                release.notes = self._share(request.round, computed)
        except OverflowError:
            raise TooFar(undefined=True) from None
        self._states[alone] |= computed.state
        return release

    def _updated(self) -> Workspace:
        """With the latest basis, and the totals of what was shared, as they arrive."""
        assert self.peers
        workspace = self._prepared()
        if self._basis is not None:
            workspace = replace(workspace, basis=Basis.from_wire(self._basis, len(workspace.layout.columns)))
        for name, round_ in list(self._awaited.items()):
            if (total := self.peers.total(name)) is None:
                continue
            del self._awaited[name]
            seeds = [self._seed, *(note.seed for note in self.peers.notes(round_).values())]
            workspace = replace(
                workspace, pooled={**workspace.pooled, name: total}, shared_secret=b"".join(sorted(seeds))
            )
            # It comes from the peers, since a coordinator could name one that disarms the tripwire.
            if name == "outcome":
                limit = deviance_limit(self.policy, self._cohort.model.family, workspace.moments, total[1:])
                workspace = replace(workspace, deviance_limit=limit)
                self._rows = self._rows if self._is_shown else float(total[0])
        self._workspace, self._basis = workspace, None
        return workspace

    def _spend(self, compute: wire.Compute, alone: bool, outputs: Outputs, columns: int) -> None:
        assert self.peers
        name = name_of(compute.statistic)
        allowance, spent = self._spending.add(compute, alone and self.site.name == self._lead)
        self._vectors += sum(each.vectors for each in outputs.values())
        unmasked = len(self.peers.roster) < FEWEST_MASKED_SITES and not STATISTICS[name].always_masked
        plain, may_be_plain = compute.encoding not in RINGS, compute.shown or unmasked
        if compute.shown and not plain:
            raise BadInput("A site's own values cannot be masked.")
        enforce(
            self.policy,
            Requested(
                name, outputs, allowance, spent, plain, may_be_plain, self._matrices, self._vectors, columns, self._rows
            ),
        )

    def _encoded(self, numbers: Floats, encoding: wire.Encoding) -> bytes:
        assert self.peers
        if encoding in RINGS:
            return self.peers.mask(numbers, RINGS[encoding])
        if not np.isfinite(numbers).all():
            raise OverflowError
        return numbers.astype("<f8").tobytes()

    def _share(self, round_: int, computed: Computed) -> dict[str, wire.Note]:
        assert self.peers
        masked = {name: self.peers.share(round_, name, values) for name, values in computed.shared.items()}
        self._awaited |= dict.fromkeys(masked, round_)
        if self._workspace:  # an earlier total under the same name no longer holds
            kept = {name: total for name, total in self._workspace.pooled.items() if name not in masked}
            self._workspace = replace(self._workspace, pooled=kept)
        return dict.fromkeys(self.peers.others if masked else (), wire.Note(masked=masked, seed=self._seed))


def _refuse_alone(found: Sequence[wire.Refusal], why: tuple[str, str]) -> None:
    for each in found:
        each.reason += f" at this site, which is judged alone because {why[0]}"
        each.remedy += f"; or {why[1]}"
    if found:
        raise Breach(found)


def _is_factor(variable: Variable) -> bool:
    return variable.kind == VARIABLE_KIND_FACTOR


def _may_be_numbered(variable: Variable) -> bool:
    """No level is known yet if no site passes alone."""
    return _is_factor(variable) and (not variable.levels or any(level[:1].isdigit() for level in variable.levels))
