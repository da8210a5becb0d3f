"""The studies that take a stored fit back to the sites."""

from collections.abc import Collection
from functools import partial

from fedfit_common.formula import formula_from_wire, formula_to_wire, from_wire, render
from fedfit_common.maths.families import family_for
from fedfit_common.maths.family import MOST_LEVELS
from fedfit_common.studies.budgets import fit_needs, for_constants, solver_of
from fedfit_common.studies.fits import fit_words
from fedfit_common.studies.needs import MOST_TRIES, Allowance, Kind, Needs, not_a_stage
from fedfit_common.studies.rows import without_site_term
from fedfit_common.wire import Analysis, Model, Rows, Stage

REFIT, HELD_OUT = "refit", "held out"
# For each outcome that is validated.
VALIDATION_ROUNDS = 26


def revisited(analysis: Analysis) -> Model:
    """The model of the fit that a study follows up, on the rows that the study asks for."""
    model = Model()
    model.CopyFrom(analysis.fitted.model)
    model.folds, model.table = 0, analysis.model.table
    if analysis.model.HasField("subset"):
        model.subset.CopyFrom(analysis.model.subset)
    return model


def _validating(analysis: Analysis) -> dict[str, Allowance]:
    outcomes = MOST_LEVELS if family_for(analysis.fitted.model).outcome_kind == "level" else 1
    return {"summary": Allowance(1), "validation": Allowance(VALIDATION_ROUNDS * outcomes)}


def _validate(analysis: Analysis, stage: Stage) -> Needs:
    rows = Rows(model=revisited(analysis), sites=analysis.sites)
    return Needs(rows, _validating(analysis), vectors_only=True, design=analysis.design)


def _chosen_sites(analysis: Analysis, stage: Stage) -> list[str]:
    """Only where each site is judged alone may the coordinator leave some out."""
    if not set(stage.sites) <= set(analysis.sites):
        raise not_a_stage()
    return sorted(set(stage.sites or analysis.sites))


def _heterogeneity(analysis: Analysis, stage: Stage) -> Needs:
    model = revisited(analysis)
    model.formula.CopyFrom(formula_to_wire(without_site_term(formula_from_wire(model.formula))))
    return Needs(
        Rows(model=model, sites=_chosen_sites(analysis, stage), shown=True),
        summed={"summary": Allowance(4), "evaluation": Allowance(3, ("gram",))} | for_constants(model),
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
        raise not_a_stage()
    alone = Rows(model=revisited(analysis), sites=_chosen_sites(analysis, stage), shown=True)
    if stage.part == REFIT:
        return fit_needs(refitted(analysis, stage.sites[0]))
    return Needs(alone, _validating(analysis) if stage.part == HELD_OUT else {}, vectors_only=True)


def _words(verb: str, analysis: Analysis, left_open: Collection[str]) -> list[str]:
    """Release 0.1.0 stored the fit's model in the follow-up's own place."""
    fitted = analysis.fitted if analysis.HasField("fitted") else analysis
    formula, *words = fit_words(fitted, left_open)
    if analysis.HasField("fitted") and analysis.model.HasField("subset"):
        words.append(f"but on the subset {render(from_wire(analysis.model.subset, in_plan=True))}")
    if analysis.model.table != fitted.model.table:
        words.append(f"but on the table {analysis.model.table}")
    return [f"{verb}: {formula}", *words]


VALIDATION = Kind("validate", partial(_words, "validate"), _validate)
HETEROGENEITY = Kind("heterogeneity", partial(_words, "fit at each site alone"), _heterogeneity, lambda _: MOST_TRIES)
LEAVE_ONE_OUT = Kind(
    "leave-one-out",
    partial(_words, "validate, leaving out each site in turn"),
    _leave_one_out,
    most_stages=lambda analysis: MOST_TRIES + 2 * len(analysis.sites),
    sample_stages=lambda analysis: [Stage(), Stage(part=REFIT, sites=analysis.sites[:1])],
    methods=lambda analysis, stage: ["leave-one-out", solver_of(analysis.fitted)],
)
