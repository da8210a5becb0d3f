"""A description put together again from its stored steps, and as HTML."""

from collections.abc import Sequence

from fedfit.results.description import Column, Description, Group
from fedfit.results.tabular import html_lines, html_table, number
from fedfit_common.formula import Name, from_wire, names_in, render
from fedfit_common.model import SITE, Model, has_dot
from fedfit_common.spelling import name_key
from fedfit_common.wire.v1.description_pb2 import DescriptionTask
from fedfit_common.wire.v1.result_pb2 import Result


def assembled(steps: Sequence[Result]) -> Description:
    """The figures alone: warnings and the reasons for leaving a column out are not stored."""
    table = Description(sites=list(steps[0].analysis.sites), studies=[each.study for each in steps])
    entries = {name_key(each.name): each for each in steps[0].analysis.model.dictionary.columns}
    columns: dict[str, Column] = {}

    def column(name: str) -> Column:
        entry = entries.get(name_key(name))
        return columns.setdefault(name_key(name), Column(name, entry.label if entry else ""))

    for step in steps:
        found, message, kind = step.description, step.analysis.model, step.analysis.description.step
        if has_dot(message):
            served = dict.fromkeys(name for each in found.surveys for name in each.served)
            table.notes += [f"Served: {', '.join(served)}."] * (len(steps) == 1)
            continue
        model = Model.from_wire(message)
        own = column(next(iter(names_in(model.terms.response[0]))))
        if kind == DescriptionTask.STEP_SURVEY:
            own.type = next((each.type for each in found.surveys if each.has_rows), "")
            continue
        table.masked &= step.masked
        for binding in step.bindings:
            table.notes.append(
                f"Binding: {', '.join(binding.sites)} release {', '.join(binding.columns)} only together."
            )
        if kind == DescriptionTask.STEP_MISSING:
            table.table_rows = found.table_rows if found.HasField("table_rows") else None
            for name, count in found.missing.items():
                column(name).missing = count
            for each in columns.values():
                each.counted = each.missing is not None or table.table_rows is None
            continue
        grouping = model.terms.variables[0] if model.terms.variables else None
        own.levels = list(found.levels)
        own.take(found, by_site=grouping == Name(SITE))
        if grouping and grouping != Name(SITE):
            table.by = ", ".join(names_in(grouping))
        table.complete = list(message.complete)
        table.own_rows |= name_key(own.name) not in map(name_key, message.complete)
        table.subset = render(from_wire(message.subset)) if message.HasField("subset") else None
    table.columns, table.notes = list(columns.values()), list(dict.fromkeys(table.notes))
    table.notes += ["Not masked: the coordinator saw each site's own sums."] * (not table.masked)
    return table


def description_html(table: Description) -> str:
    rows = "Each column's own rows" if table.n is None else f"The {table.n:,} rows"
    words = [
        f"{rows} at {', '.join(table.sites)}",
        *[f"complete in {', '.join(table.complete)}"] * bool(table.complete),
    ]
    words += [f"where {table.subset}"] * bool(table.subset) + [f"by {table.by}"] * bool(table.by)
    parts = [html_lines(["; ".join(words)])]
    for by_site in (False, True):
        shown = [(column, _groups(column, by_site)) for column in table.columns if _groups(column, by_site)]
        heads = list(dict.fromkeys(head for _, groups in shown for head in groups))
        cells = [["", *("all" if head is None else head if by_site else f"{table.by}: {head}" for head in heads)]]
        for place, (column, groups) in enumerate(shown):
            own, name = [_cells(groups[head]) if head in groups else {} for head in heads], column.label or column.name
            for kind in max(own, key=len):
                if kind or table.own_rows or not place:
                    label = f"{name}: {kind or 'n'}" if kind or table.own_rows else "n"
                    cells.append([label, *(each.get(kind, "") for each in own)])
        parts += [html_table(cells)] * bool(shown)
    missing = [f"{each.name} {each.missing:,}" for each in table.columns if each.missing]
    remarks = [f"Missing values in the whole tables: {', '.join(missing)}."] * bool(missing)
    remarks += [f"Not described: {each.name}. {each.suppressed}" for each in table.columns if each.suppressed]
    return "\n".join([*parts, html_lines([*remarks, *table.notes])])


def _groups(column: Column, by_site: bool) -> dict[str | None, Group]:
    return {each.site or each.group: each for each in column.groups if bool(each.site) == by_site and each.n}


def _cells(group: Group) -> dict[str, str]:
    """The count of rows comes first, under no name."""
    cells = {level: f"{count:,} ({count / group.n:.1%})" for level, count in group.counts.items()} or {
        "mean (sd)": f"{number(group.mean)} ({number(group.sd)})",
        "median [q1, q3]": f"{group.median:g} [{group.q1:g}, {group.q3:g}]".replace("nan", "NA"),
    }
    return {"": f"{group.n:,}", **cells}
