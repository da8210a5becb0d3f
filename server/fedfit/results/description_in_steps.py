"""A description as release 0.1.0 stored it, in many studies, put together again."""

from collections.abc import Sequence
from itertools import takewhile

from fedfit.results.description import Column, Description
from fedfit_common.columns import SITE
from fedfit_common.formula import Name, from_wire, names_in, render
from fedfit_common.formula.syntax import Call
from fedfit_common.model import Model, has_dot
from fedfit_common.spelling import name_key
from fedfit_common.wire import Analysis, DescriptionStep, Result, Study


def assembled(steps: Sequence[Result]) -> Description:
    """The figures alone: warnings and the reasons for leaving a column out are not stored."""
    table = Description(sites=list(steps[0].analysis.sites), result=_whole(steps))
    entries = {name_key(each.name): each for each in steps[0].analysis.model.dictionary.columns}
    columns: dict[str, Column] = {}

    def column(name: str) -> Column:
        entry = entries.get(name_key(name))
        return columns.setdefault(name_key(name), Column(name, entry.label if entry else ""))

    for step in steps:
        found, message, kind = step.description_step, step.analysis.model, step.analysis.description_step.step
        if has_dot(message):
            served = dict.fromkeys(*each.served for each in found.surveys)
            table.notes += [f"Served: {', '.join(served)}."] if len(steps) == 1 else []
            continue
        model = Model.from_wire(message)
        own = column(next(iter(names_in(model.terms.response[0]))))
        if kind == DescriptionStep.STEP_SURVEY:
            own.type = next((each.type for each in found.surveys if each.has_rows), "")
            continue
        table.masked &= step.masked
        if kind == DescriptionStep.STEP_MISSING:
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
    if not table.masked:
        table.notes.append("Not masked: the coordinator saw each site's own sums.")
    return table


def _whole(steps: Sequence[Result]) -> Result:
    rounds, size, seconds = (sum(getattr(each, name) for each in steps) for name in ("rounds", "bytes", "seconds"))
    return Result(study=steps[-1].study, audit_hash=steps[-1].audit_hash, rounds=rounds, bytes=size, seconds=seconds)


def steps_around(studies: list[Study], name: str) -> list[str]:
    """A description starts by asking what "." stands for, and runs until its analyst starts another."""
    if (own := next((each for each in studies if each.name == name), None)) is None:
        return []
    steps = [each for each in studies if each.analysis.HasField("description_step") and each.analyst == own.analyst]
    at = steps.index(own)
    start = next((place for place in range(at, -1, -1) if has_dot(steps[place].analysis.model)), 0)
    run = [steps[start], *takewhile(lambda each: not has_dot(each.analysis.model), steps[start + 1 :])]
    summaries = [each for each in run if each.analysis.description_step.step == DescriptionStep.STEP_SUMMARY]
    # Two descriptions that ran at once are told apart by their rows.
    rows = _rows((own if own in summaries or not summaries else summaries[0]).analysis)
    return [
        each.name for each in run if each.state == "done" and (each not in summaries or _rows(each.analysis) == rows)
    ]


def _rows(analysis: Analysis) -> tuple[object, ...]:
    model = analysis.model
    return list(analysis.sites), model.table, model.subset, list(model.complete), model.dictionary
