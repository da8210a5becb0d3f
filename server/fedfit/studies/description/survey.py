"""The columns of the whole tables: their types, levels and missing values."""

from collections.abc import Mapping, Sequence

from fedfit.rounds.agreement import agree_types
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.factors import agree_factor, level_labels, small_site
from fedfit_common.columns import Kind
from fedfit_common.dictionary import Entry, entries_of, level_names
from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, suggest
from fedfit_common.model import LOGICAL_LEVELS, OWN_SITE
from fedfit_common.spelling import name_key
from fedfit_common.studies.descriptions import MOST_DESCRIBED, SURVEY, named_in_description
from fedfit_common.wire import (
    VARIABLE_KIND_FACTOR,
    VARIABLE_KIND_MANY_VALUED,
    VARIABLE_KIND_TWO_VALUED,
    Analysis,
    ColumnType,
    Design,
    Opened,
    Result,
    Stage,
    TableOne,
    Told,
    Variable,
)

Column = TableOne.Column
# What each site said of one column. A site that does not pass alone on it gives an empty variable.
Said = Mapping[str, tuple[ColumnType, Variable]]


def survey(sites: Conversation, analysis: Analysis, result: Result) -> list[str]:
    """Fills in the result's columns. Gives those with fewest missing values."""
    sites.begin(Stage(part=SURVEY))
    opened, table, entries = sites.opened, result.table_one, entries_of(analysis.model.dictionary)
    said: dict[str, dict[str, tuple[ColumnType, Variable]]] = {}
    for site, each in opened.items():
        for found in zip(each.columns, each.variables, strict=True):
            said.setdefault(name_key(found[0].name), {})[site] = found
    for name in _chosen(analysis, opened, result):
        entry = entries.get(name_key(name), Entry())
        _take_type(table.columns.add(name=name, label=entry.label, type=entry.type), said[name_key(name)], opened)

    usable = [each for each in table.columns if not each.suppressed]
    spoken = [{site: found[1] for site, found in said[name_key(each.name)].items() if found[1].kind} for each in usable]
    told, teller = Told(), sites.sites[0]
    if usable and not (analysis.describe.list_only and all(len(each) == len(opened) for each in spoken)):
        variables = [_union(column, [*each.values()]) for column, each in zip(usable, spoken, strict=True)]
        sites.agree(Design(dot=[each.name for each in usable], variables=variables))
        sites.count([teller])
        told = sites.tell(teller)
    for at, (column, by_site) in enumerate(zip(usable, spoken, strict=True)):
        unnamed = {small_site(k, len(told.unnamed)): each.variables[at] for k, each in enumerate(told.unnamed, 1)}
        whole = _union(column, [*by_site.values(), *unnamed.values()])
        _take_levels(column, whole, by_site | unnamed, entries.get(name_key(column.name), Entry()))
        column.warnings.extend(_warnings(column, whole, by_site))
        column.counted = not analysis.describe.list_only
        if column.name in told.missing:
            column.missing = told.missing[column.name]
    if told.HasField("table_rows"):
        table.table_rows = told.table_rows
    return [each.name for each in usable if each.name in told.fullest and not each.suppressed]


def _chosen(analysis: Analysis, opened: Mapping[str, Opened], result: Result) -> list[str]:
    """As the first site that serves each spells it."""
    served: dict[str, str] = {}
    for name in (*each.dot for each in opened.values()):
        served.setdefault(name_key(name), name)
    if unknown := [each.name for each in analysis.model.dictionary.columns if name_key(each.name) not in served]:
        result.notes.append(f"In the dictionary, but served by no site: {', '.join(unknown)}.")
    if analysis.describe.by_site and OWN_SITE in served.values():
        result.notes.append(f"The groups are the sites. For the tables' own column `site`, use --by {OWN_SITE}.")
    for name in (each for each in named_in_description(analysis) if name_key(each) not in served):
        hint = suggest(name, served.values())
        raise BadInput(f"No site serves a column `{name}`.{hint} `fedfit describe --list` shows them all.")
    chosen = [served[key] for key in dict.fromkeys(map(name_key, named_in_description(analysis))) or served]
    if len(chosen) > MOST_DESCRIBED and not analysis.describe.list_only:
        raise BadInput(
            f"One table describes at most {MOST_DESCRIBED} columns, and this would have {len(chosen):,}. "
            "Name the columns to describe; `fedfit describe --list` shows them all."
        )
    return chosen


def _take_type(column: Column, said: Said, opened: Mapping[str, Opened]) -> None:
    if lacking := [site for site in opened if site not in said]:
        column.suppressed = f"Not served by {', '.join(lacking)}. Choose the others with --sites."
    elif problems := {site: found.problem for site, (found, _) in said.items() if found.problem}:
        problem = next(iter(problems.values()))
        column.suppressed = f"At {', '.join(site for site, each in problems.items() if each == problem)}: {problem}"
    else:
        try:
            kinds = agree_types([column.name], {site: Opened(columns=[found]) for site, (found, _) in said.items()})
        except BadInput as error:
            column.suppressed = str(error)
            return
        column.type = kinds.get(column.name, column.type)
        column.suppressed = "" if column.name in kinds else "It has no values at any site."
        empty = (site for site, (found, _) in said.items() if found.type == Kind.EMPTY)
        column.empty_at.extend(site for site in empty if not opened[site].HasField("needs_counts"))


def _union(column: Column, variables: Sequence[Variable]) -> Variable:
    if column.type != Kind.NUMBER:
        labels = sorted({*level_labels(each) for each in variables})
        places = {level: place for each in variables for level, place in each.places.items()}
        return Variable(kind=VARIABLE_KIND_FACTOR, levels=labels, places=places)
    levels = sorted({*each.levels for each in variables})
    if len(levels) > 2 or any(each.kind == VARIABLE_KIND_MANY_VALUED for each in variables):
        return Variable(kind=VARIABLE_KIND_MANY_VALUED)
    return Variable(kind=VARIABLE_KIND_TWO_VALUED, levels=levels)


def _take_levels(column: Column, whole: Variable, found: Mapping[str, Variable], entry: Entry) -> None:
    if declared := level_names(entry):
        column.levels.extend(declared)
    elif column.type == Kind.LOGICAL:
        column.levels.extend(LOGICAL_LEVELS)
    elif whole.kind != VARIABLE_KIND_MANY_VALUED:
        try:
            column.levels.extend(agree_factor(Name(column.name), found, {column.name: Kind(column.type)}, ()).levels)
        except BadInput as error:
            column.suppressed = str(error)
            return
        has_unlisted = any(each.kind == VARIABLE_KIND_MANY_VALUED for each in found.values())
        if len(column.levels) + has_unlisted < 2:
            column.suppressed = "Fewer than two of its values fill a cell at any site. List `levels` in a dictionary."


def _warnings(column: Column, whole: Variable, by_site: Mapping[str, Variable]) -> list[str]:
    """Only of sites that pass alone."""
    many, warnings = whole.kind == VARIABLE_KIND_MANY_VALUED, []
    if column.empty_at:
        warnings.append(f"has no values at {', '.join(column.empty_at)}")
    for site, variable in by_site.items():
        own = level_labels(variable)
        if column.type == Kind.TEXT and variable.kind == VARIABLE_KIND_MANY_VALUED:
            warnings.append(f"has only numbers at {site}, which the list of its levels may lack")
        elif len(own) == 1 and (many or len(whole.levels) > 1):
            warnings.append(f"has no value but {own[0]} at {site}: is that a code for missing?")
        elif len(own) == 2 and many:
            warnings.append(f"is only {' or '.join(own)} at {site}, unlike elsewhere: is it coded alike?")
    return warnings
