"""A plan's entries, and the studies that match them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from fedfit_common.errors import BadInput
from fedfit_common.formula import formula_from_wire, from_wire, to_wire
from fedfit_common.maths.families import family_for
from fedfit_common.spelling import name_key
from fedfit_common.studies.kinds import in_words, kind_of, needs_of, roster_of
from fedfit_common.studies.needs import Needs
from fedfit_common.studies.options import OPTIONS, place_of
from fedfit_common.studies.rows import from_summands, model_of, summands
from fedfit_common.wire import Analysis, Expression, Layout, Model, PlanEntry, Rows

MOST_ENTRIES = 1000
OPEN_OPTIONS = ("lambda", "alpha", "tau", "rho", "seed")
_NO_CONTENT = [option.field for _, option in OPTIONS.values() if not option.is_content]


def content_of(analysis: Analysis) -> Analysis:
    """What is asked of the sites. Names, purposes, timeouts, display options and a stored fit's numbers are gone."""
    content = Analysis()
    content.CopyFrom(analysis)
    for each in _levels(content):
        for field in (*_NO_CONTENT, "default_sites", "design"):
            each.ClearField(field)
        _respell(each.model)
    for task in ("validation", "heterogeneity", "leave_one_out"):
        if content.HasField(task):
            getattr(content, task).Clear()
    return content


def _respell(model: Model) -> None:
    """Gives one spelling to what means the same: a default that is written out, or `complete` in another order."""
    for column in model.dictionary.columns:
        column.label = ""
    if not model.dictionary.columns:
        model.ClearField("dictionary")
    model.complete[:] = sorted(set(model.complete))
    with suppress(BadInput):  # the study itself will say what is wrong
        usual = family_for(Model(family=model.family))
        for name, default in {"link": usual.link, **usual.options}.items():
            if getattr(model, name) == default:
                model.ClearField(name)


def fit_in(analysis: Analysis) -> Analysis:
    """The part of a study that holds its formula."""
    return analysis.fitted if analysis.HasField("fitted") else analysis


def matches(entry: PlanEntry, analysis: Analysis) -> bool:
    pattern, study = content_of(entry.study), content_of(analysis)
    study.dry_run &= pattern.dry_run  # it releases less than the study itself
    if entry.optional and fit_in(study).model.HasField("formula"):
        _drop_optional(fit_in(study), fit_in(pattern), entry.optional)
    for name in entry.open:
        _copy_option(name, fit_in(pattern), fit_in(study))
    for wanted, given in zip(_expressions(pattern), _expressions(study), strict=False):
        if wanted.nodes and _fills(wanted, given):
            given.CopyFrom(wanted)
    return study == pattern


def chosen_rows(analysis: Analysis, needs: Needs) -> Rows:
    """A stage's rows, as a plan remembers them. All the stages of a leave-one-out study are of its fits' rows."""
    rows = Rows()
    rows.CopyFrom(needs.rows)
    if analysis.HasField("leave_one_out") or analysis.HasField("heterogeneity"):
        rows.sites[:], rows.shown = roster_of(analysis), True
    if rows.HasField("layout"):
        layout = rows.layout
        columns = {name_key(name) for name in (*layout.numbers, *layout.factors, *layout.complete)}
        layout.CopyFrom(Layout(complete=sorted(columns)))
    _respell(rows.model)
    return rows


def known_rows(entry: PlanEntry) -> list[Rows]:
    """Those that an entry fixes. Any others, as with an open threshold, are judged when a study first asks for them."""
    study = entry.study
    if _has_open_numbers(study) or entry.optional:
        return []
    return [chosen_rows(study, needs_of(study, stage)) for stage in kind_of(study).known_stages(study)]


def is_one_study(entry: PlanEntry) -> bool:
    return not (entry.optional or entry.open or _has_open_numbers(entry.study))


def check_entry(entry: PlanEntry) -> None:
    """Raises BadInput unless it stands for studies that a site can describe and judge."""
    study = entry.study
    if study.WhichOneof("task") in ("proposal", "catalogue", "description_step") or study.fitted.WhichOneof("task"):
        raise BadInput("A plan cannot hold this kind of study.")
    if not set(entry.open) <= set(OPEN_OPTIONS):
        raise BadInput(f"Only these options can be left open: {', '.join(OPEN_OPTIONS)}.")
    if entry.optional and not fit_in(study).model.HasField("formula"):
        raise BadInput("Only a study with a formula can have optional terms.")
    example = with_examples(entry)
    in_words(example)
    if example.model.HasField("subset"):
        from_wire(example.model.subset)
    for stage in kind_of(example).known_stages(example):
        model_of(needs_of(example, stage).rows, ["."])


def _has_open_numbers(analysis: Analysis) -> bool:
    return any(node.open for each in _expressions(analysis) for node in each.nodes)


def with_examples(entry: PlanEntry) -> Analysis:
    """The entry as a study, with all its optional terms, and each open number at its example."""
    study = Analysis()
    study.CopyFrom(entry.study)
    if entry.optional:
        formula = fit_in(study).model.formula
        parts = summands(formula_from_wire(formula, in_plan=True).right)
        added = [*summands(from_wire(term, in_plan=True)) for term in entry.optional]
        formula.right.CopyFrom(to_wire(from_summands([*parts, *added])))
    for each in _expressions(study):
        for node in each.nodes:
            node.open = False
    return study


def _levels(analysis: Analysis) -> list[Analysis]:
    return [analysis, analysis.fitted] if analysis.HasField("fitted") else [analysis]


def _expressions(analysis: Analysis) -> Iterator[Expression]:
    for each in _levels(analysis):
        yield from (each.model.formula.response, each.model.formula.right, each.model.subset, each.describe.by)


def _fills(pattern: Expression, given: Expression) -> bool:
    """Whether the two are equal, once each open number may be any number of either sign."""

    def past_sign(nodes: Sequence[Expression.Node], at: int) -> int:
        return at + 1 if at < len(nodes) and nodes[at].unary == "-" else at

    wanted, found, here, there = pattern.nodes, given.nodes, 0, 0
    while here < len(wanted) and there < len(found):
        if wanted[here].open and found[there].HasField("number"):
            here, there = past_sign(wanted, here + 1), past_sign(found, there + 1)
        elif wanted[here] == found[there]:
            here, there = here + 1, there + 1
        else:
            return False
    return here == len(wanted) and there == len(found)


def _drop_optional(study: Analysis, pattern: Analysis, optional: Sequence[Expression]) -> None:
    def is_optional(sign: str, term: Expression) -> bool:
        return sign == "+" and any(_fills(each, term) for each in optional)

    for model in (study.model, pattern.model):
        parts = summands(formula_from_wire(model.formula, in_plan=True).right)
        kept = [(sign, term) for sign, term in parts if not is_optional(sign, to_wire(term))]
        model.formula.right.CopyFrom(to_wire(from_summands(kept)))


def _copy_option(name: str, source: Analysis, target: Analysis) -> None:
    """One open lambda stands for one number, and not for a path."""
    if name == "lambda":
        if len(target.penalty.lambdas) == len(source.penalty.lambdas) > 0:
            target.penalty.lambdas[:] = source.penalty.lambdas
    elif name != "alpha" or target.HasField("penalty"):
        setattr(*place_of(target, OPTIONS[name][1]), getattr(*place_of(source, OPTIONS[name][1])))
