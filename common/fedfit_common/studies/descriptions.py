"""A survey of the sites' columns, and a Table 1."""

from collections.abc import Collection

from fedfit_common.formula import from_wire, has_gaps, names_in, render, required_names
from fedfit_common.model import row_options
from fedfit_common.spelling import name_key
from fedfit_common.studies.needs import MOST_TRIES, Allowance, Kind, Needs, not_a_stage
from fedfit_common.wire import Analysis, Layout, Rows, Stage

SURVEY, TABLE, BY_SITE = "survey", "table", "by site"
MOST_DESCRIBED = 200


def _describe(analysis: Analysis, stage: Stage) -> Needs:
    task, layout = analysis.describe, stage.layout
    if stage.part == SURVEY:
        return Needs(Rows(model=analysis.model, sites=analysis.sites))
    if task.list_only or stage.part not in (TABLE, BY_SITE if task.by_site else TABLE):
        raise not_a_stage()
    described = [*layout.numbers, *layout.factors]
    if len(described) > MOST_DESCRIBED:
        raise not_a_stage()
    if named := set(map(name_key, named_in_description(analysis))):
        chosen = set(map(name_key, [*described, *layout.complete, *grouped_by(analysis)]))
        if not chosen <= named.union(map(name_key, grouped_by(analysis))):
            raise not_a_stage()
    rows = Rows(model=analysis.model, sites=analysis.sites, layout=layout, shown=stage.part == BY_SITE)
    rows.layout.complete[:] = sorted({*layout.complete, *needed_for_groups(analysis)})
    if stage.part == TABLE and task.HasField("by"):
        rows.by.CopyFrom(task.by)
    return Needs(rows, {"description": Allowance(4)}, vectors_only=True)


def named_in_description(analysis: Analysis) -> list[str]:
    """Empty if the description is of whatever the sites serve."""
    return list(analysis.describe.columns or analysis.model.complete)


def grouped_by(analysis: Analysis) -> tuple[str, ...]:
    return names_in(from_wire(analysis.describe.by, in_plan=True)) if analysis.describe.HasField("by") else ()


def needed_for_groups(analysis: Analysis) -> tuple[str, ...]:
    """The rows described are complete in these, so that the table by site is of the same rows."""
    if not analysis.describe.HasField("by"):
        return ()
    by = from_wire(analysis.describe.by, in_plan=True)
    return names_in(by) if has_gaps(by) else required_names(by)


def _known_tables(analysis: Analysis) -> list[Stage]:
    task, named = analysis.describe, named_in_description(analysis)
    if task.list_only or not named:
        return []
    cohorts = [[name] for name in named] if task.own_rows else [named]
    return [Stage(part=TABLE, layout=Layout(complete=each)) for each in cohorts]


def _most_tables(analysis: Analysis) -> int:
    cohorts = (len(named_in_description(analysis)) or MOST_DESCRIBED) if analysis.describe.own_rows else MOST_TRIES
    return 1 + 2 * cohorts


def _sample_tables(analysis: Analysis) -> list[Stage]:
    parts = [TABLE, BY_SITE] if analysis.describe.by_site else [TABLE]
    return [] if analysis.describe.list_only else [Stage(part=part, layout=Layout()) for part in parts]


def _words(analysis: Analysis, left_open: Collection[str]) -> list[str]:
    task = analysis.describe
    columns = ", ".join(named_in_description(analysis)) or "every served column"
    words = f"list {columns}" if task.list_only else f"describe {columns}"
    if task.HasField("by"):
        words += f", by {render(from_wire(task.by, in_plan=True))}"
    if task.by_site:
        words += ", also at each site alone"
    if task.own_rows:
        words += ", each on all its own rows"
    return [words, *row_options(analysis.model)]


DESCRIPTION = Kind("describe", _words, _describe, _most_tables, _known_tables, _sample_tables)
