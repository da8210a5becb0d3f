"""One attempt at one study, from this site's side: a reply to each request in turn."""

import hmac
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fedfit_client import statistics
from fedfit_client.design.moments import OUTCOME
from fedfit_client.release.authorisation import authorise, check_allowed, check_quantile_admm, forbidden
from fedfit_client.release.conformance import VectorBudget, check_agreement, check_design, check_engine
from fedfit_client.release.judge import Judge
from fedfit_client.release.peers import Peers
from fedfit_client.release.rules import ASK_OPERATOR, Breach
from fedfit_client.release.tripwire import bandwidth_limit, deviance_limit
from fedfit_client.site import Site
from fedfit_client.statistics.workspace import TooFar, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import declared_levels
from fedfit_common.maths.basis import Basis
from fedfit_common.spelling import name_key
from fedfit_common.trust.rings import WIDE
from fedfit_common.wire import arrays
from fedfit_common.wire.rounds import RINGS, always_masked, kind_of
from fedfit_common.wire.v1 import rounds_pb2 as wire

FEW_ROWS_FOR_A_KERNEL = 2000


@dataclass
class Release:
    """A reply, and for the site's own log the numbers in it before masking."""

    reply: wire.Reply
    numbers: Floats | None = None
    notes: dict[str, wire.Note] = field(default_factory=dict)


class Attempt:
    def __init__(self, site: Site, opening: wire.Request) -> None:
        self._site, self._policy, self._opening = site, site.policy, opening
        self.analyst = opening.open.analyst
        self.holder = f"{opening.study} {opening.attempt} {opening.round} {time.time_ns()}"
        self.design_hash = b""
        self.peers: Peers | None = None
        # Whether anything about the rows could have shaped a failure.
        self.saw_rows = False
        self._workspace: Workspace | None = None
        self._judged_in = 0
        self._answered: list[int] = []
        self._summary: tuple[int, bytes] | None = None
        self._budget: VectorBudget | None = None
        self._probed = False
        self._seed = os.urandom(32)
        self._fold_secret = int.from_bytes(hmac.digest(site.credentials.key, b"folds", "sha256"))

    def open(self) -> Release:
        site, policy, request = self._site, self._policy, self._opening.open
        check_allowed(policy, request)
        self._served = served = site.table(request.analysis.model.table)
        self._dot = dot = served.dot(request.analysis.model)
        self._model = served.model(request.analysis.model, dot)
        check_engine(served.engine, request.analysis)
        authorise(policy, site.desk, self._opening.study, request, self._model, site.attended)
        types = served.types(self._model, policy)
        self.saw_rows = True
        self._cohort = cohort = served.cohort(self._model, self._fold_secret)
        opened = wire.Opened(dot=dot, columns=types, has_rows=cohort.rows > 0, matrices_allowed=policy.matrices)
        if not cohort.rows:
            opened.dropped = cohort.dropped * (cohort.dropped == served.table.rows >= policy.min_rows)
            return Release(wire.Reply(opened=opened))

        identities = served.identities(site.ledger.folder) if policy.ledger else None
        self.peers = Peers(site.credentials, self._opening, identities.version if identities else "")
        self._judge = Judge(policy, site.ledger, served.name, cohort, identities, self.peers)
        self._probed = bool(self._model.subset or self._model.dictionary_key) and cohort.rows < policy.min_cell
        opened.offer.CopyFrom(self.peers.offer)
        variables = cohort.variables(policy.min_cell)
        for expression, variable in zip(self._model.variables, variables, strict=True):
            if variable.logical or declared_levels(expression) is not None:
                del variable.levels[:]
        opened.variables.extend(variables[index] for index in self._model.shared_order)
        matrices = policy.matrices and not request.needs.vectors_only
        passes = self._judge.expects_to_pass(matrices)
        # A quantile's bandwidth is judged on the pooled rows, which only the counts can tell.
        if not passes or (self._model.loss.family == "quantile" and cohort.rows < FEW_ROWS_FOR_A_KERNEL):
            opened.needs_counts.CopyFrom(wire.NeedsCounts(row_sets=self._judge.earlier_names()))
        if passes and request.needs.lead and not self._judge.is_bound():
            opened.lead_size = int(float(f"{cohort.rows:.1e}"))
        return Release(wire.Reply(opened=opened))

    def answer(self, request: wire.Request, inbox: Iterable[wire.Sealed]) -> Release:
        if request.round - self._opening.round >= self._policy.max_rounds:
            reason = f"it has taken the {self._policy.max_rounds} rounds that the site allows"
            raise forbidden("rounds", "the study", reason, f"use --method newton, or {ASK_OPERATOR}")
        if request.HasField("agreement") and self.peers and not self.peers.roster:
            self._agree(self.peers, request.agreement)
        if self._workspace is None or request.design_hash != self.design_hash:
            raise BadInput("The request is not for the design that this site agreed to.")
        self._receive(inbox)
        if request.HasField("count"):
            self._judged_in = 0
            notes = self._judge.count(request)
            assert self._judge.tally
            return Release(wire.Reply(accepted=wire.Accepted()), self._judge.tally.sent, notes)
        release = Release(wire.Reply(accepted=wire.Accepted()))
        if not self._judged_in:
            self._pass_judgement(request, release)
        if request.HasField("compute"):
            self._compute(self._workspace, request, release)
        return release

    def close(self, inbox: Iterable[wire.Sealed]) -> None:
        opened = False
        if self.peers and self.peers.roster:
            self._receive(inbox)
            withheld = [any(note.withheld for note in self.peers.notes(each).values()) for each in self._answered]
            opened = bool(self._answered) and (self._judge.visible or not all(withheld))
            self._site.ledger.settle(self.holder, opened)
        # Saying that a subset has rows here answered a question about one or two people, and the ledger has no trace.
        if self._probed and not opened:
            self._site.desk.count_refusal(self.analyst, self.holder)

    def _agree(self, peers: Peers, agreement: wire.Agreement) -> None:
        peers.agree(agreement)
        self.design_hash = arrays.digest(agreement.design)
        needs = self._opening.open.needs
        peers.check_pinned(self._policy)
        check_agreement(self._policy, needs, agreement, set(peers.roster))
        if list(agreement.design.dot) != self._dot:
            self._adopt(list(agreement.design.dot))
        check_design(self._policy, self._cohort, agreement)
        matrix, moments = self._served.matrix(self._cohort, agreement.design)
        limit = deviance_limit(self._policy, self._model.loss, moments, moments.mean[OUTCOME])
        self._budget = None if agreement.matrices else VectorBudget(self._policy)
        self._judge.agree(agreement, needs, self._cohort, moments)
        self._workspace = Workspace(matrix, moments, Basis.raw(len(matrix.columns)), limit, shared_secret=None)

    def _adopt(self, dot: list[str]) -> None:
        """Takes the agreed order and spelling of the columns behind "."."""
        if sorted(map(name_key, dot)) != sorted(map(name_key, self._dot)):
            raise BadInput("The design gives `.` other columns than this site serves.")
        self._model = self._served.model(self._opening.open.analysis.model, dot)
        self._cohort = self._served.cohort(self._model, self._fold_secret)

    def _receive(self, inbox: Iterable[wire.Sealed]) -> None:
        assert self.peers
        sealed = list(inbox)
        self.peers.receive(sealed)
        if any(each.round == self._judged_in for each in sealed):
            self._judge.narrow(self.holder, self.peers.notes(self._judged_in))
        # The pooled mean comes from the peers, since a coordinator could name one that disarms the tripwire.
        if self._workspace and self._summary and (totals := self.peers.total(*self._summary)) is not None:
            seeds = [self._seed, *(note.seed for note in self.peers.notes(self._summary[0]).values())]
            self._workspace.shared_secret = b"".join(sorted(seeds))
            moments, self._summary = self._workspace.moments, None
            mean, square = totals[1:] / totals[0]
            deviation = np.sqrt(max(square - mean**2, 0))
            self._workspace.deviance_limit = deviance_limit(self._policy, self._model.loss, moments, mean, deviation)

    def _pass_judgement(self, request: wire.Request, release: Release) -> None:
        assert self.peers
        site = self._site
        with site.judging:  # or two studies could each pass without the other's row sets, or refusals
            try:
                authorise(self._policy, site.desk, request.study, self._opening.open, self._model, site.attended)
                self._judge.judge()
            except Breach as breach:
                if breach.from_data:
                    site.desk.count_refusal(self.analyst, self.holder)
                raise
            if request.HasField("compute"):
                self._judged_in = request.round
                self._judge.record(self.holder)
        bindings = [each.to_wire() for each in self._judge.bindings]
        release.reply.bindings.extend(bindings)
        if self._judge.is_judged_together:
            release.notes = {name: wire.Note(judged=True, bindings=bindings) for name in self.peers.others}

    def _compute(self, workspace: Workspace, request: wire.Request, release: Release) -> None:
        assert self.peers
        compute, label = request.compute, arrays.digest(request)
        if compute.HasField("basis"):
            workspace.basis = Basis.from_wire(compute.basis, len(workspace.matrix.columns))
        self._check_shapes(workspace, compute)
        workspace.scale_limit = bandwidth_limit(
            self._policy, workspace.loss, compute.statistic.scale, workspace.moments.weight, self._judge.rows
        )
        quantities = statistics.compute(workspace, compute.statistic, [each.name for each in compute.quantities])
        numbers = arrays.flatten(quantities, compute.quantities)
        try:
            if compute.encoding != wire.ENCODING_PLAIN:
                release.reply.values = self.peers.pairs.mask(numbers, RINGS[compute.encoding], label)
            elif np.isfinite(numbers).all():
                release.reply.values = numbers.astype("<f8").tobytes()
            else:
                raise OverflowError
        except OverflowError:
            raise TooFar(undefined=True) from None
        release.numbers = numbers
        self._answered.append(request.round)
        if kind_of(request) == "summary" and not workspace.loss.quadratic:
            self._share_outcome(self.peers, workspace, request, release)

    def _share_outcome(self, peers: Peers, workspace: Workspace, request: wire.Request, release: Release) -> None:
        """The masked weight and outcome moments, from which each site finds the pooled ones for its tripwire."""
        moments = workspace.moments
        outcome = np.array([moments.weight, moments.weight * moments.mean[OUTCOME], moments.squares[1, OUTCOME]])
        masked = peers.pairs.mask(outcome, WIDE, arrays.digest(request) + b"outcome")
        self._summary = request.round, masked
        for name in peers.others:
            release.notes.setdefault(name, wire.Note()).MergeFrom(wire.Note(masked=masked, seed=self._seed))

    def _check_shapes(self, workspace: Workspace, compute: wire.Compute) -> None:
        may_be_plain = self._judge.visible and not always_masked(compute.statistic)
        if self._opening.open.analysis.dry_run or (compute.encoding not in RINGS and not may_be_plain):
            raise forbidden("masks", "the request", "it asks for more than the study that the site accepted")
        if compute.statistic.HasField("quantile_split"):  # whichever method the study declared
            check_quantile_admm(self._policy)
        if self._budget:
            self._budget.spend(compute, workspace.basis.size, self._judge.rows)
