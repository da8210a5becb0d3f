"""From what the analyst gave to the typed study that is sent."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Unpack

from fedfit.results.estimates import Estimates
from fedfit.results.validation import task_for
from fedfit_common.columns import SITE
from fedfit_common.errors import BadInput
from fedfit_common.formula import formula_to_wire, from_wire, parse_formula
from fedfit_common.maths.families import families_that, family_for
from fedfit_common.settings import converted
from fedfit_common.studies.options import (
    ANY_STUDY,
    COMPARING,
    DESCRIBING,
    FITTING,
    FOLLOWING_UP,
    OPTIONS,
    Options,
    analysis_with,
    chosen,
    flag_of,
    store,
    value_of,
    word,
)
from fedfit_common.wire import Analysis, PlanEntry, Proposal


def build_analysis(formula: str, in_plan: bool = False, /, **options: Unpack[Options]) -> Analysis:
    """`in_plan` allows open numbers."""
    return _with_model(formula, options, FITTING, in_plan)


def build_comparison(formula: str, in_plan: bool = False, /, **options: Any) -> Analysis:
    analysis = _with_model(formula, options | {"method": None}, (*COMPARING, "method"), in_plan)
    analysis.compare.methods[:] = list(
        dict.fromkeys(each for each in map(word, analysis.compare.methods) if each != "newton")
    )
    return analysis


def build_description(in_plan: bool = False, /, **options: Any) -> Analysis:
    if options.get("by") == SITE:
        options |= {"by": None, "by_site": True}
    analysis = _any_study(options, DESCRIBING, in_plan)
    analysis.describe.SetInParent()
    store(analysis, "family", OPTIONS["family"][1].default)
    return analysis


def build_follow_up(task: str, fitted: Analysis, in_plan: bool = False, /, **options: Unpack[Options]) -> Analysis:
    """`task` is its field in the request. What the options leave out is the fit's."""
    given = {name: value for name, value in options.items() if value is not None}
    analysis = _any_study(
        {"table": fitted.model.table, "timeout": fitted.timeout_seconds} | given, FOLLOWING_UP, in_plan
    )
    analysis.fitted.CopyFrom(fitted)
    analysis.level = fitted.level
    if analysis.default_sites:
        analysis.sites[:] = fitted.sites
    getattr(analysis, task).SetInParent()
    return analysis


def validation_of(fit: Estimates, leave_one_out: bool, **options: Unpack[Options]) -> Analysis:
    analysis = build_follow_up("leave_one_out" if leave_one_out else "validation", fit.result.analysis, **options)
    if leave_one_out:
        analysis.leave_one_out.fit = fit.study
        return analysis
    strangers = [] if analysis.default_sites else sorted(set(analysis.sites) - set(fit.result.sites))
    if strangers and fit.model.has_site_term:
        raise BadInput(f"The fit has a `site` term, and no coefficient for {strangers[0]}. Fit it without that term.")
    analysis.design.CopyFrom(fit.result.design)
    analysis.validation.CopyFrom(task_for(fit.result, fit.study))
    return analysis


def heterogeneity_of(fit: Estimates, **options: Unpack[Options]) -> Analysis:
    analysis = build_follow_up("heterogeneity", fit.result.analysis, **options)
    analysis.heterogeneity.fit, analysis.heterogeneity.scale = fit.study, fit.figures.get("theta", 0.0)
    return analysis


def build_catalogue(**options: Unpack[Options]) -> Analysis:
    analysis = _any_study(options, ANY_STUDY, False)
    analysis.catalogue.SetInParent()
    return analysis


def build_proposal(entries: Sequence[PlanEntry], fresh: bool, **options: Unpack[Options]) -> Analysis:
    analysis = _any_study(options, ("timeout", "name", "purpose"), False)
    analysis.proposal.CopyFrom(Proposal(entries=entries, fresh=fresh))
    return analysis


def _any_study(options: Mapping[str, object], allowed: Collection[str], in_plan: bool) -> Analysis:
    analysis = analysis_with(options, allowed)
    analysis.default_sites = not analysis.sites
    for name in ("level", "table"):  # every request has these
        store(analysis, name, value_of(analysis, name) or OPTIONS[name][1].default)
    for expression in (analysis.model.subset, analysis.describe.by):
        if expression.nodes:
            from_wire(expression, in_plan=in_plan)  # only a plan may leave a number open
    return analysis


def _with_model(formula: str, options: Mapping[str, object], allowed: Collection[str], in_plan: bool) -> Analysis:
    method, implied = word(str(options.get("method"))), dict[str, object]()
    if options.get("debias") or method == "debiased-average":
        implied = {"penalty": "lasso", "lambda_": "cv" if method == "csl" else None}
    analysis = _any_study({**options, **{k: v for k, v in implied.items() if options.get(k) is None}}, allowed, in_plan)
    formula = converted(formula, str, 'The formula must be text, as in "died ~ age + sex".')
    analysis.model.formula.CopyFrom(formula_to_wire(parse_formula(formula, in_plan=in_plan)))
    if analysis.model.cluster == SITE and not analysis.correlation and analysis.se != "model":
        analysis.model.cluster, analysis.se = "", "cluster"
    elif analysis.model.cluster and analysis.se in ("robust", "cluster"):
        analysis.se = ""
    analysis.debias &= method != "debiased-average"
    if analysis.penalty.kind not in ("", "elastic-net"):
        analysis.penalty.alpha = 0.0 if analysis.penalty.kind == "ridge" else 1.0
    for name in chosen(analysis, FITTING).keys() - family_for(analysis.model).options.keys():
        _check_is_no_familys(name)
    return analysis


def _check_is_no_familys(option: str) -> None:
    if owners := families_that(lambda each: option in each.options):
        raise BadInput(f"{flag_of(option)} is for --family {' or '.join(owners)}.")
