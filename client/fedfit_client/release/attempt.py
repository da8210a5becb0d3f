"""One attempt at one study, from this site's side: its grant, and each stage that the coordinator opens."""

from collections.abc import Iterable, Mapping, Sequence

from fedfit_client.desk import HELD, Grant
from fedfit_client.grants.consent import Cover, require
from fedfit_client.release.stages.model import ModelStage
from fedfit_client.release.stages.plan import PlanStage, judge_alone
from fedfit_client.release.stages.stage import Release, Stage, accepted
from fedfit_client.release.stages.survey import SurveyStage
from fedfit_client.rules.evidence import Asked, Held, Progress, Released
from fedfit_client.rules.rulebook import breaches, enforce
from fedfit_client.served import ServedTable
from fedfit_client.site import Site
from fedfit_common.errors import BadInput
from fedfit_common.spelling import name_key
from fedfit_common.studies import Needs, kind_of, needs_of, roster_of
from fedfit_common.studies.descriptions import SURVEY
from fedfit_common.studies.entries import chosen_rows, known_rows
from fedfit_common.studies.kinds import MOST_ATTEMPTS, PLAN, methods_of
from fedfit_common.trust.certificates import Holder
from fedfit_common.trust.signatures import signer_of
from fedfit_common.wire import Stage as StageMessage
from fedfit_common.wire import digest
from fedfit_common.wire.v1 import rounds_pb2 as wire

# A stage opens again once its plan's row sets have been judged, which takes a stage too.
OPENINGS_FOR_A_STAGE = 8
# Counts, verdicts and changes of design.
MOST_STEPS_IN_A_STAGE = 12


class Attempt:
    def __init__(self, site: Site, study: str, signed: wire.Open) -> None:
        self._site, self._study, self._analysis = site, study, signed.analysis
        self.analyst = signer_of(study, signed, site.credentials.authority)
        self.cover = Cover()
        self.stage: Stage | None = None
        self._opened_in = 0
        # The rounds that have opened a stage, and those whose stage was then agreed.
        self._openings, self._agreed = set[int](), set[int]()
        self._steps: set[int] = set()
        self._has_released = False
        self._withheld: set[str] = set()

    def answer(self, request: wire.Request, request_hash: bytes, inbox: Iterable[wire.Sealed]) -> Release:
        if request.HasField("consent"):
            self._check_request(request.consent.study)
            self._require(request.consent.sites)
            return accepted()
        if request.HasField("open"):
            return Release(wire.Reply(opened=self._open(request, request_hash)))
        if self.stage is None:
            raise BadInput("The request is for a stage that has not been opened.")
        self.cover.check_in_force(self._site.desk)
        if request.HasField("agreement") or not request.HasField("compute"):
            self._steps.add(request.round)
        enforce(
            self._site.policy, Progress(request.round - self._opened_in + 1, len(self._steps) > MOST_STEPS_IN_A_STAGE)
        )
        release = self.stage.answer(request, request_hash, inbox, self._admit)
        if isinstance(self.stage, SurveyStage):
            self._withheld = self.stage.withheld
        return release

    def _check_request(self, opening: wire.Open) -> None:
        if opening.analysis != self._analysis or opening.analyst != self.analyst.name:
            raise BadInput("The request is not for the study that its analyst signed.")
        if self._analysis.HasField("catalogue"):
            return
        analysis, methods, needs = self._analysis, [], []
        if not analysis.HasField("proposal"):  # its entries are judged as they run
            methods = methods_of(analysis, StageMessage())
            needs = [needs_of(analysis, stage) for stage in kind_of(analysis).known_stages(analysis)]
        enforce(self._site.policy, Asked(self.analyst.name, methods, needs))

    def _require(self, sites: Mapping[str, str]) -> None:
        self.cover = require(self._site, self._study, self._analysis, self.analyst, sites)

    def _admit(self, peers: Sequence[Holder]) -> None:
        fingerprints = {each.name: each.fingerprint for each in peers}
        if isinstance(self.stage, PlanStage):
            self.cover.check_pinned(self._site, fingerprints)
            return
        self._require(fingerprints)
        self._agreed.add(self._opened_in)
        enforce(self._site.policy, Progress(1, len(self._agreed) > self._most_stages()))

    def _open(self, request: wire.Request, request_hash: bytes) -> wire.Opened:
        site, analysis, asked = self._site, self._analysis, request.open.stage
        self.stage, self._opened_in, self._steps = None, request.round, set()
        self._check_request(request.open)
        self._openings.add(request.round)
        enforce(site.policy, Progress(1, len(self._openings) > OPENINGS_FOR_A_STAGE * self._most_stages()))
        needs = needs_of(analysis, asked)
        if site.name not in needs.rows.sites:
            raise BadInput("This site is not among the stage's sites.")
        if analysis.HasField("catalogue"):
            return wire.Opened(catalogue=self._catalogue())
        if asked.part == PLAN and site.name not in roster_of(analysis):
            self.cover = Cover.standing(site, self.analyst)  # it only counts row sets that it has granted before
        else:
            self._require({})
        plan = self.cover.plans.get(needs.rows.model.table)
        if asked.part == PLAN:
            self._count_attempt()
            stage: Stage = PlanStage(site, needs, request_hash, asked.rows, plan, self.cover.trusted)
        elif analysis.HasField("proposal"):
            return wire.Opened(held=self._held_entries(), frozen=self._frozen())
        else:
            enforce(site.policy, Asked(self.analyst.name, methods_of(analysis, asked), [needs]))
            stage = self._stage_on_rows(needs, asked.part, request_hash, plan)
        opened = stage.open()
        opened.frozen, self.stage = self._frozen(), stage
        return opened

    def _stage_on_rows(self, needs: Needs, part: str, request_hash: bytes, plan: Grant | None) -> Stage:
        site, analysis = self._site, self._analysis
        served = site.table(needs.rows.model.table, plan)
        if plan and part != SURVEY:
            self._check_not_held(plan, served, needs)
        self._count_attempt()
        if not site.rehearsal:
            site.desk.note_release(self.analyst.name, needs.rows.model.table, served.table.stamp)
        served = served.under(needs.rows.model.dictionary)
        if part == SURVEY:
            return SurveyStage(site, needs, request_hash, served, analysis)
        if analysis.describe.own_rows:  # with the other columns', its count of rows would show what was withheld
            layout = needs.rows.layout
            hidden = [name for name in (*layout.numbers, *layout.factors) if name_key(name) in self._withheld]
            enforce(site.policy, Released(implied=[] if analysis.model.complete else hidden))
        return ModelStage(site, needs, request_hash, served)

    def _check_not_held(self, plan: Grant, served: ServedTable, needs: Needs) -> None:
        desk, rows = self._site.desk, chosen_rows(self._analysis, needs)
        desk.add_row_choice(plan, self.cover.entry, rows)
        judge_alone(self._site, plan, served)
        choice = next(each for each in desk.row_choices(plan) if each.rows == rows)
        if choice.verdict == HELD:
            enforce(self._site.policy, Held(self.cover.entry, choice.clash, choice.id))

    def _held_entries(self) -> list[wire.Refusal]:
        site, held = self._site, []
        for table, plan in self.cover.plans.items():
            judge_alone(site, plan, site.table(table, plan))
            choices = {digest(each.rows): each for each in site.desk.row_choices(plan)}
            for entry in self._analysis.proposal.entries:
                for rows in known_rows(entry):
                    if (choice := choices.get(digest(rows))) and choice.verdict == HELD:
                        held += breaches(site.policy, Held(entry.name, choice.clash, choice.id))
        return held

    def _frozen(self) -> float:
        return min((self._site.table(table, plan).frozen for table, plan in self.cover.plans.items()), default=0.0)

    def _catalogue(self) -> wire.Catalogue:
        """It needs no grant, so it says nothing that rows could have shaped, even in an error."""
        site, name = self._site, self._analysis.model.table
        if (columns := site.table_settings(name).columns) is None:
            try:
                columns = tuple(site.table(name).columns)
            except BadInput as error:
                message = "The table cannot be opened. The site's operator can run `fedfit-site check`."
                raise BadInput(message, f"{error} {error.detail}") from None
        return wire.Catalogue(columns=columns, dictionary=site.desk.dictionary(name))

    def _most_stages(self) -> int:
        return kind_of(self._analysis).most_stages(self._analysis)

    def _count_attempt(self) -> None:
        """On disk, since a coordinator could otherwise run one signed study for ever."""
        if not self._has_released:
            enforce(self._site.policy, Progress(1, self._site.desk.count_attempt(self._study) > MOST_ATTEMPTS))
            self._has_released = True
