"""The sites' columns and a Table 1, put together from small studies that each pass the sites' rules."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

from fedfit.analysis import Options, names
from fedfit.results.description import Column, Description
from fedfit.tasks.description import FEWEST_MISSING
from fedfit_common.columns import Kind
from fedfit_common.dictionary import MISMATCH, Entry, entries_of, listed, load_dictionary
from fedfit_common.errors import BadInput, NoFit, Refused
from fedfit_common.formula import Name, names_in, parse_expression, render, suggest
from fedfit_common.formula.factors import FACTOR_FUNCTIONS
from fedfit_common.formula.rendering import label_of
from fedfit_common.formula.syntax import Call, Text
from fedfit_common.model import LOGICAL_LEVELS, SITE
from fedfit_common.spelling import name_key
from fedfit_common.wire.v1 import description_pb2 as wire
from fedfit_common.wire.v1.result_pb2 import Result

if TYPE_CHECKING:
    from fedfit.consortium import Consortium, Progress

OPTIONS = ("dictionary", "subset", "complete", "sites", "table", "timeout")
# Each column is a study over the rows complete in them all, so the work grows with the square of their number.
MOST_COLUMNS = 200
Task = wire.DescriptionTask


def describe(
    consortium: "Consortium",
    columns: str | Sequence[str] | None = None,
    *,
    by: str | None = None,
    by_site: bool = False,
    own_rows: bool = False,
    list_only: bool = False,
    progress: "Progress | None" = None,
    **options: Unpack[Options],
) -> Description:
    """Describes the rows complete in all the columns, as a model of them would use; with `own_rows`, each column's.

    With no columns it lists all, and describes those of `complete`, or else those with fewest missing values.
    """
    for name, value in options.items():
        if name not in OPTIONS and value is not None:
            raise BadInput(f"`describe` has no option `{name}`.{suggest(name, OPTIONS)} Drop it.")
    if subset := options.get("subset"):
        parse_expression(subset)  # before any site is asked
    if by == SITE:
        by, by_site = None, True
    describer = _Describer(consortium, options, progress)
    complete = names(options.get("complete"))
    named = names(columns) or complete
    describer.survey(named, list_only)
    if not list_only:
        describer.tabulate(bool(named), complete, by, by_site, own_rows)
    return describer.table


class _Describer:
    def __init__(self, consortium: "Consortium", options: Options, progress: "Progress | None") -> None:
        self._consortium, self._progress = consortium, progress
        self._options: dict[str, Any] = {key: options.get(key) for key in ("dictionary", "sites", "table", "timeout")}
        source = options.get("dictionary")
        self._entries = {} if source is None else entries_of(load_dictionary(source))
        self._served: dict[str, str] = {}
        self._refusal: Refused | None = None
        self.table = Description(subset=options.get("subset"))

    def survey(self, named: Sequence[str], list_only: bool) -> None:
        """These studies only open, so they release no sum and leave no row set."""
        surveys = self._study(Task.STEP_SURVEY, "site ~ . - .").description.surveys
        self._options["sites"] = self.table.sites = [each.site for each in surveys]
        keys = {each.site: set(map(name_key, each.served)) for each in surveys}
        for name in (name for each in surveys for name in each.served):
            self._served.setdefault(name_key(name), name)
        if unknown := [each.name for key, each in self._entries.items() if key not in self._served]:
            self.table.notes.append(f"In the dictionary, but served by no site: {', '.join(unknown)}.")
        chosen = dict.fromkeys(map(self._find, named)) or self._served.values()
        if len(chosen) > MOST_COLUMNS and not list_only:
            raise BadInput(
                f"One table describes at most {MOST_COLUMNS} columns, and this would have {len(chosen):,}. "
                "Name the columns to describe; `fedfit describe --list` shows them all."
            )
        for name in chosen:
            entry = self._entries.get(name_key(name), Entry())
            self.table.columns.append(column := Column(name, entry.label, entry.type))
            if lacking := [site for site in keys if name_key(name) not in keys[site]]:
                column.suppressed = f"Not served by {', '.join(lacking)}. Choose the others with --sites."
                continue
            try:
                found = self._study(Task.STEP_SURVEY, f"{render(Name(name))} ~ 1").description.surveys
            except (BadInput, Refused) as error:
                if MISMATCH in str(error) or (isinstance(error, Refused) and "identifiers" not in error.by.values()):
                    raise
                column.suppressed = str(error)
            else:
                _take_survey(column, found, entry)

    def tabulate(self, named: bool, complete: list[str], by: str | None, by_site: bool, own_rows: bool) -> None:
        table = self.table
        grouping = self._grouping(by) if by else ""
        grouped_by = list(names_in(parse_expression(grouping))) if grouping else []
        table.by, table.own_rows = by, own_rows
        if not (usable := [each for each in table.columns if not each.suppressed]):
            return
        cohort = [*complete, *grouped_by, *(() if own_rows else (each.name for each in usable))]
        # Only sites with rows take part in a count. Where it can, it keeps to the cohort and adds no row set.
        on_cohort = not any(each.empty_at for each in usable) and (named or own_rows or self._fills_all(cohort))
        fullest = self._count_missing(usable, cohort if on_cohort else None)
        if not (named or own_rows):
            if not (on_cohort or any(table[name].missing for name in fullest)):
                # The ledger would refuse rows that differ so little from those just counted.
                fullest = [name for name in fullest if table[name].missing == 0]
            cohort = [*grouped_by, *fullest]
        for column in usable:
            if name_key(column.name) in map(name_key, grouped_by):
                column.suppressed = "It makes the groups."
            elif own_rows and column.missing is None and not complete:
                column.suppressed = "Its own rows would show a small count of missing values. Drop --own-rows."
            elif not own_rows and column.name not in cohort:
                column.suppressed = "Left out for missing values. Name columns to describe them."
        table.complete = list(dict.fromkeys(map(self._find, cohort)))
        # Those least likely to be refused go first, as the first refusal ends the asking.
        queue = sorted((each for each in usable if not each.suppressed), key=lambda each: len(each.levels))
        for column in queue:
            column.suppressed = self._summarise(column, grouping)
        if self._refusal and not any(each.groups for each in queue):
            raise self._refusal
        sizes = {each.groups[0].n for each in queue if each.groups}
        if any(0 < (table.table_rows or 0) - size < FEWEST_MISSING for size in sizes):
            table.table_rows = None
        for column in (each for each in queue if by_site and each.groups):
            if any(name_key(column.name) in bound for bound in table.bindings.values()):
                column.suppressed_by_site = "A site is too small alone, and releases it only together with others."
            else:
                column.suppressed_by_site = self._summarise(column, SITE)

    def _fills_all(self, cohort: list[str]) -> bool:
        """Whether every site has a cell's worth of rows complete in these columns."""
        try:
            surveys = self._study(Task.STEP_SURVEY, "site ~ 1", complete=cohort).description.surveys
        except BadInput:  # none has any
            return False
        return all(each.values for each in surveys)

    def _count_missing(self, columns: Sequence[Column], cohort: list[str] | None) -> list[str]:
        """The counts are of whole tables, whichever rows the study is judged on."""
        anchor = min(columns, key=lambda each: (len(each.empty_at), len(each.levels)))
        rows: dict[str, Any] = {} if cohort is None else {"complete": cohort, "subset": self.table.subset}
        formula = f"{render(Name(anchor.name))} ~ 1" + "".join(f" - {render(Name(each.name))}" for each in columns)
        result = self._study(Task.STEP_MISSING, formula, **rows)
        counts = result.description
        self.table.table_rows = counts.table_rows if counts.HasField("table_rows") else None
        for column in columns:
            column.counted, column.missing = True, counts.missing.get(column.name)
        if absent := ", ".join(result.sites_without_rows):
            self.table.notes.append(f"The counts of missing values leave out {absent}, where no row is used.")
        return list(counts.fullest)

    def _summarise(self, column: Column, grouping: str) -> str:
        """Fills in the column, or gives the reason why not."""
        if self._refusal:
            return "Not asked, since sites count refusals and there has been one. Run again without that column."
        x = self._variable(column.name, factor=bool(column.levels))
        # The crossed term has the sites judge each group's cells and sums of squares.
        formula = f"I({x}) ~ {grouping} + {grouping}:{x}" if grouping else f"{x} ~ 1"
        try:
            result = self._study(Task.STEP_SUMMARY, formula, complete=self.table.complete, subset=self.table.subset)
        except NoFit:
            return "Its values are too large to sum exactly. Have the sites serve it in larger units."
        except Refused as error:
            if set(error.by.values()) != {"binding"}:  # that one is not counted
                self._refusal = error
            return str(error)
        column.take(result.description, by_site=grouping == SITE)
        if absent := ", ".join(result.sites_without_rows):
            self._note(f"No row is used at {absent}" + f" for {column.name}" * self.table.own_rows + ".")
        return ""

    def _grouping(self, by: str) -> str:
        """A column, a condition, or a factor as a formula would write it."""
        expression = Name(by) if name_key(by) in self._served else parse_expression(by)
        if isinstance(expression, Name):
            return self._variable(self._find(expression.name), factor=True)
        text = render(expression)
        is_factor = isinstance(expression, Call) and expression.function in FACTOR_FUNCTIONS
        return text if is_factor else f"factor({text})"

    def _variable(self, name: str, factor: bool) -> str:
        """Declared levels are spelt out, so that one too rare for any site to name can still be counted."""
        levels = listed(self._entries.get(name_key(name), Entry()).levels)
        spelt = ", ".join(render(Text(each)) if isinstance(each, str) else repr(each) for each in levels)
        text = render(Name(name))
        return f"factor({text}, levels = c({spelt}))" if levels else f"factor({text})" if factor else text

    def _find(self, name: str) -> str:
        if name_key(name) not in self._served:
            hint = suggest(name, self._served.values())
            raise BadInput(f"No site serves a column `{name}`.{hint} `fedfit describe --list` shows them all.")
        return self._served[name_key(name)]

    def _study(self, step: "wire.DescriptionTask.Step", formula: str, **rows: Any) -> Result:
        options = self._options | rows | {"method": "describe", "description": Task(step=step)}

        def progress(message: str) -> None:
            if self._progress:  # a study's own rounds are too brief to be of interest, but a wait is not
                self._progress(f"describing: {formula[:60]}" if re.fullmatch(r"(round \d+)?", message) else message)

        result = self._consortium.fit(formula, progress=progress, **cast(Options, options)).result
        self.table.studies.append(result.study)
        if step != Task.STEP_SURVEY and not result.masked:
            self.table.masked = False
            self._note("Not masked: with fewer than 3 sites, the coordinator saw each site's own sums.")
        for each in result.bindings:
            sites = ", ".join(each.sites)
            self.table.bindings[sites] = sorted({*self.table.bindings.get(sites, ()), *each.columns})
        return result

    def _note(self, note: str) -> None:
        if note not in self.table.notes:
            self.table.notes.append(note)


def _take_survey(column: Column, surveys: Sequence[wire.Description.Survey], entry: Entry) -> None:
    """A site names only values that fill a cell, so it may hold a few rows of others."""
    held = [each for each in surveys if each.has_rows]
    column.type = held[0].type
    column.empty_at = [each.site for each in surveys if not each.has_rows]
    numeric, many = column.type == Kind.NUMBER, any(each.many_valued for each in held)
    values = {
        each.site: [label_of(float(x)) for x in sorted(each.values, key=float)] if numeric else list(each.values)
        for each in held
    }
    named = sorted({x for each in values.values() for x in each}, key=float if numeric else str)
    if declared := listed(entry.levels):
        column.levels = [label_of(each) for each in declared]
    elif column.type == Kind.LOGICAL:
        column.levels = list(LOGICAL_LEVELS)
    elif not numeric or (not many and len(named) <= 2):
        column.levels = named
        if len(named) < 2:
            column.suppressed = "Fewer than two of its values fill a cell at any site. List `levels` in a dictionary."
    if column.empty_at:
        column.warnings.append(f"has no values at {', '.join(column.empty_at)}")
    for site, own in values.items():
        if len(own) == 1 and (many or len(named) > 1):
            column.warnings.append(f"has no common value but {own[0]} at {site}: is that a code for missing?")
        elif numeric and len(own) == 2 and (many or len(named) > 2):
            column.warnings.append(f"is only {' or '.join(own)} at {site}, unlike elsewhere: is it coded alike?")
