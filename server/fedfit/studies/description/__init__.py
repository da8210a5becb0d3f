"""The sites' columns, and a Table 1: a survey of the whole tables, then the figures of one set of rows."""

from collections.abc import Sequence

from fedfit.rounds.conversation import Conversation
from fedfit.rounds.replies import SitesRefused
from fedfit.rounds.summing import Rounds
from fedfit.studies.description.figures import figures
from fedfit.studies.description.survey import Column, survey
from fedfit.studies.parts import is_final
from fedfit_common.errors import BadInput
from fedfit_common.rounds import FEWEST_MASKED_SITES
from fedfit_common.spelling import name_key
from fedfit_common.studies import model_of, needs_of
from fedfit_common.studies.descriptions import BY_SITE, TABLE, grouped_by, named_in_description, needed_for_groups
from fedfit_common.studies.needs import MOST_TRIES
from fedfit_common.wire import Analysis, Layout, Refusal, Result, Stage

VERSION = 1
# A breach of one of these can be one column's alone.
COLUMN_RULES = ("cells", "level names", "share")
TOO_COARSE = "has values so far out that its quartiles cannot be found: are they codes for missing? Try --subset"


def check(analysis: Analysis) -> None:
    model = analysis.model
    if model.HasField("formula") or model.weights or model.folds or analysis.dry_run:
        raise BadInput("A description takes no formula, weights, folds or dry run. Drop them.")
    if not analysis.describe.list_only:
        model_of(needs_of(analysis, Stage(part=TABLE, layout=Layout())).rows)


def run(sites: Conversation, analysis: Analysis) -> Result:
    result = Result(sites=analysis.sites, masked=True, converged=True)
    fullest, task = survey(sites, analysis, result), analysis.describe
    if task.list_only:
        return result
    table, groups = result.table_one, set(map(name_key, grouped_by(analysis)))
    usable = [each for each in table.columns if not each.suppressed]
    cohort = [each.name for each in usable] if named_in_description(analysis) else fullest
    for column in usable:
        if name_key(column.name) in groups:
            column.suppressed = "It makes the groups."
        elif not task.own_rows and column.name not in cohort:
            column.suppressed = "Left out for missing values. Name columns to describe them."
    described = [each for each in usable if not each.suppressed]
    complete = [*analysis.model.complete, *needed_for_groups(analysis), *([] if task.own_rows else cohort)]
    table.complete.extend({name_key(name): name for name in complete}.values())

    tabulator = _Tabulator(sites, result, groups, [] if task.own_rows else cohort)
    for columns in [[each] for each in described] if task.own_rows else [described]:
        tabulator.fill(TABLE, columns, one_of_many=task.own_rows)
        if task.by_site:
            tabulator.fill(BY_SITE, [each for each in columns if each.HasField("summary")], one_of_many=True)
    if tabulator.refusal and not any(each.HasField("summary") for each in described):
        raise tabulator.refusal
    return result


class _Tabulator:
    def __init__(self, sites: Conversation, result: Result, groups: set[str], complete: Sequence[str]) -> None:
        self._sites, self._result, self._groups, self._complete = sites, result, groups, complete
        self.refusal: SitesRefused | None = None

    def fill(self, part: str, columns: Sequence[Column], one_of_many: bool) -> None:
        """A column that the sites refuse is suppressed whole, so that no cell follows from the margins."""
        for tries_left in reversed(range(MOST_TRIES)):
            if not columns:
                return
            try:
                self._summarise(part, columns)
                return
            except SitesRefused as refused:
                self.refusal = self.refusal or refused
                breaches = [each for site in sorted(refused.refusals) for each in refused.refusals[site]]
                blamed = {self._blamed(each): each for each in reversed(breaches)}
                is_whole = not tries_left or not blamed.keys() <= {name_key(each.name) for each in columns}
                if is_whole and (is_final(refused) or not one_of_many):
                    raise
            for column in columns:
                if breach := breaches[0] if is_whole else blamed.get(name_key(column.name)):
                    _suppress(column, part, breach)
            columns = [] if is_whole else [each for each in columns if name_key(each.name) not in blamed]

    def _blamed(self, breach: Refusal) -> str:
        own = set(breach.columns) - self._groups
        return own.pop() if breach.rule in COLUMN_RULES and len(own) == 1 else ""

    def _summarise(self, part: str, columns: Sequence[Column]) -> None:
        numbers, factors = [each for each in columns if not each.levels], [each for each in columns if each.levels]
        layout = Layout(numbers=[e.name for e in numbers], factors=[e.name for e in factors], complete=self._complete)
        rounds = Rounds(self._sites, Stage(part=part, layout=layout))
        for column, summary in zip(
            [*numbers, *factors], figures(rounds, len(numbers), len(factors), part), strict=True
        ):
            (column.summary if part == TABLE else column.by_site).CopyFrom(summary)
            if summary.too_coarse and TOO_COARSE not in column.warnings:
                column.warnings.append(TOO_COARSE)
        found = rounds.record(Result())
        self._result.frozen, notes = found.frozen, list(found.notes)
        if part == TABLE and not found.masked:
            self._result.masked = False
            notes.append(f"With fewer than {FEWEST_MASKED_SITES} sites, each was judged alone.")
        if found.sites_without_rows:
            which = "" if self._complete else f" for {columns[0].name}"
            notes.append(f"No row is used at {', '.join(found.sites_without_rows)}{which}.")
        self._result.notes.extend([each for each in notes if each not in self._result.notes])


def _suppress(column: Column, part: str, breach: Refusal) -> None:
    """No site is named, since it is one that does not pass alone."""
    if part == BY_SITE:
        column.suppressed_by_site = "Not every site passes its rules alone."
    else:
        reason = breach.reason.partition(" at this site")[0]
        column.suppressed = f"Refused under the `{breach.rule}` rule: {reason}. What to do: {breach.remedy}."
