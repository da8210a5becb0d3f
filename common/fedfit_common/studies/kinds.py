"""The kinds of study: the stages that each may open, and what each stage needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fedfit_common.errors import BadInput
from fedfit_common.formula import formula_from_wire, formula_to_wire, from_wire, has_gaps, names_in, required_names
from fedfit_common.spelling import name_key
from fedfit_common.studies.fits import fit_needs
from fedfit_common.studies.needs import Allowance, Needs
from fedfit_common.studies.rows import without_site_term
from fedfit_common.wire.v1.analysis_pb2 import Analysis, Model, Rows, Stage
from fedfit_common.wire.v1.description_pb2 import Layout

SURVEY, TABLE, BY_SITE = "survey", "table", "by site"
REFIT, HELD_OUT = "refit", "held out"
# Any study under a plan may open this stage, to have the plan's row sets judged.
PLAN = "plan"
# A stage is opened again without whatever the sites refused, at most this often.
MOST_TRIES = 8
MOST_DESCRIBED = 200
# Sites restart, so a study may start afresh; but each start renews what it may ask for.
MOST_ATTEMPTS = 10

VALIDATING = {"summary": Allowance(1), "validation": Allowance(26)}


class Kind(NamedTuple):
    # The command.
    name: str
    needs: Callable[[Analysis, Stage], Needs]
    most_stages: Callable[[Analysis], int]
    # The stages whose rows are known before any site is asked.
    known_stages: Callable[[Analysis], Sequence[Stage]] = lambda analysis: [Stage()]


def kind_of(analysis: Analysis) -> Kind:
    return KINDS[analysis.WhichOneof("task") or "fit"]


def needs_of(analysis: Analysis, stage: Stage) -> Needs:
    if stage.part == PLAN:
        sites = sorted(set(stage.sites))
        return Needs(Rows(model=Model(table=stage.rows[0].model.table if stage.rows else ""), sites=sites))
    needs = kind_of(analysis).needs(analysis, stage)
    return (
        replace(needs, summed={}, each=_unspent(needs.each), lead=_unspent(needs.lead)) if analysis.dry_run else needs
    )


def _unspent(allowances: Mapping[str, Allowance]) -> dict[str, Allowance]:
    """A dry run is judged as if it showed the same sums, and may ask for none."""
    return dict.fromkeys(allowances, Allowance(0))


def methods_of(analysis: Analysis, stage: Stage) -> list[str]:
    """The names that a policy's `methods` must allow."""
    if analysis.HasField("compare"):
        return [stage.method or "newton"]
    if analysis.HasField("leave_one_out"):
        return ["leave-one-out", analysis.fitted.method]
    return [kind_of(analysis).name if analysis.WhichOneof("task") else analysis.method]


def _not_a_stage() -> BadInput:
    return BadInput("The request opens a stage that is no part of the study.")


def _fit(analysis: Analysis, stage: Stage) -> Needs:
    return fit_needs(analysis)


def compared(analysis: Analysis, method: str) -> Analysis:
    """One method's fit in a comparison. The others take the lambda that newton chose, which is not yet filled in."""
    fit = Analysis()
    fit.CopyFrom(analysis)
    fit.ClearField("compare")
    fit.method = method
    if method != "newton" and fit.HasField("penalty"):
        fit.penalty.choice, fit.penalty.lambdas[:], fit.model.folds = "given", [0.0], 0
    return fit


def _compare(analysis: Analysis, stage: Stage) -> Needs:
    if (method := stage.method or "newton") not in ("newton", *analysis.compare.methods):
        raise _not_a_stage()
    return fit_needs(compared(analysis, method))


def revisited(analysis: Analysis) -> Model:
    """The model of the fit that a study follows up, on the rows that the study asks for."""
    model = Model()
    model.CopyFrom(analysis.fitted.model)
    model.folds, model.table = 0, analysis.model.table
    if analysis.model.HasField("subset"):
        model.subset.CopyFrom(analysis.model.subset)
    return model


def _validate(analysis: Analysis, stage: Stage) -> Needs:
    rows = Rows(model=revisited(analysis), sites=analysis.sites)
    return Needs(rows, VALIDATING, vectors_only=True, design=analysis.design)


def _chosen_sites(analysis: Analysis, stage: Stage) -> list[str]:
    """Only where each site is judged alone may the coordinator leave some out."""
    if not set(stage.sites) <= set(analysis.sites):
        raise _not_a_stage()
    return sorted(set(stage.sites or analysis.sites))


def _heterogeneity(analysis: Analysis, stage: Stage) -> Needs:
    model = revisited(analysis)
    model.formula.CopyFrom(formula_to_wire(without_site_term(formula_from_wire(model.formula))))
    return Needs(
        Rows(model=model, sites=_chosen_sites(analysis, stage), shown=True),
        summed={"summary": Allowance(4), "evaluation": Allowance(3, ("gram",))},
        each={"summary": Allowance(1, ("rows",)), "local_fit": Allowance(1, ("estimate", "weighted_variance"))},
        matrices=True,
    )


def refitted(analysis: Analysis, site: str) -> Analysis:
    """The fit that a leave-one-out study repeats, without this site."""
    fit = Analysis()
    fit.CopyFrom(analysis.fitted)
    fit.sites[:] = [each for each in analysis.fitted.sites if each != site]
    fit.lead = "" if fit.lead == site else fit.lead
    return fit


def _leave_one_out(analysis: Analysis, stage: Stage) -> Needs:
    """Its main stage only asks which sites pass alone."""
    if stage.part and len(stage.sites) != 1:
        raise _not_a_stage()
    alone = Rows(model=revisited(analysis), sites=_chosen_sites(analysis, stage), shown=True)
    if stage.part == REFIT:
        return fit_needs(refitted(analysis, stage.sites[0]))
    return Needs(alone, VALIDATING if stage.part == HELD_OUT else {}, vectors_only=True)


def _describe(analysis: Analysis, stage: Stage) -> Needs:
    task, layout = analysis.describe, stage.layout
    if stage.part == SURVEY:
        return Needs(Rows(model=analysis.model, sites=analysis.sites))
    if task.list_only or stage.part not in (TABLE, BY_SITE if task.by_site else TABLE):
        raise _not_a_stage()
    described = [*layout.numbers, *layout.factors]
    if len(described) > MOST_DESCRIBED:
        raise _not_a_stage()
    if named := set(map(name_key, named_in_description(analysis))):
        chosen = set(map(name_key, [*described, *layout.complete, *grouped_by(analysis)]))
        if not chosen <= named.union(map(name_key, grouped_by(analysis))):
            raise _not_a_stage()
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


def _no_rows(analysis: Analysis, stage: Stage) -> Needs:
    return Needs(Rows(model=Model(table=analysis.model.table), sites=analysis.sites))


def _withdrawn(analysis: Analysis, stage: Stage) -> Needs:
    raise BadInput("This study is in the form of release 0.1.0. Ask for it again.")


# By their fields in Analysis.task.
KINDS = {
    "fit": Kind("fit", _fit, lambda analysis: 1),
    "compare": Kind("compare", _compare, lambda analysis: 1 + len(analysis.compare.methods)),
    "describe": Kind("describe", _describe, _most_tables, _known_tables),
    "validation": Kind("validate", _validate, lambda analysis: 1),
    "heterogeneity": Kind("heterogeneity", _heterogeneity, lambda analysis: MOST_TRIES),
    "leave_one_out": Kind("leave-one-out", _leave_one_out, lambda analysis: MOST_TRIES + 2 * len(analysis.sites)),
    "proposal": Kind("propose", _no_rows, lambda analysis: 1, lambda analysis: []),
    "catalogue": Kind("dictionary", _no_rows, lambda analysis: 1, lambda analysis: []),
    "description_step": Kind("describe", _withdrawn, lambda analysis: 0, lambda analysis: []),
}


def sample_stages(analysis: Analysis) -> list[Stage]:
    """A stage of each sort that releases sums, to tell an operator what would leave."""
    if analysis.HasField("describe"):
        parts = [TABLE, BY_SITE] if analysis.describe.by_site else [TABLE]
        return [] if analysis.describe.list_only else [Stage(part=part, layout=Layout()) for part in parts]
    if analysis.HasField("leave_one_out"):
        return [Stage(), Stage(part=REFIT, sites=analysis.sites[:1])]
    return [Stage(), *(Stage(method=method) for method in analysis.compare.methods)]


def roster_of(analysis: Analysis) -> list[str]:
    """Every site that the study may ask."""
    refitted_at = analysis.fitted.sites if analysis.HasField("leave_one_out") else ()
    return sorted({*analysis.sites, *refitted_at})
