"""A description put together again from its stored steps."""

from collections.abc import Sequence

from fedfit.results.description import Column, Description
from fedfit_common.formula import Name, from_wire, names_in, render
from fedfit_common.formula.syntax import Call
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
            if isinstance(grouping, Call) and grouping.function == "factor":
                grouping = grouping.arguments[0]
            table.by = render(grouping)
        table.complete = list(message.complete)
        table.own_rows |= name_key(own.name) not in map(name_key, message.complete)
        table.subset = render(from_wire(message.subset)) if message.HasField("subset") else None
    table.columns, table.notes = list(columns.values()), list(dict.fromkeys(table.notes))
    table.notes += ["Not masked: the coordinator saw each site's own sums."] * (not table.masked)
    return table
