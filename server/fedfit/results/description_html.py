"""A Table 1 as HTML."""

from fedfit.results.description import Column, Description, Group
from fedfit.results.tabular import number
from fedfit_common.html import html_lines, html_table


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
