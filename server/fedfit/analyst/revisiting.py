"""Requests that take a stored fit back to the sites."""

from typing import Unpack

from fedfit.analysis import Options, build_follow_up
from fedfit.results.fit import Fit
from fedfit.results.validation import task_for
from fedfit_common.errors import BadInput
from fedfit_common.formula import names_in
from fedfit_common.model import SITE
from fedfit_common.wire.v1.analysis_pb2 import Analysis


def validation_of(fit: Fit, leave_one_out: bool, **options: Unpack[Options]) -> Analysis:
    analysis = build_follow_up("leave_one_out" if leave_one_out else "validation", fit.result.analysis, **options)
    if leave_one_out:
        analysis.leave_one_out.fit = fit.study
        return analysis
    strangers = [] if analysis.default_sites else sorted(set(analysis.sites) - set(fit.result.sites))
    if strangers and any(SITE in names_in(each) for each in fit.model.terms.variables):
        raise BadInput(f"The fit has a `site` term, and no coefficient for {strangers[0]}. Fit it without that term.")
    analysis.design.CopyFrom(fit.result.design)
    analysis.validation.CopyFrom(task_for(fit.result, fit.study))
    return analysis


def heterogeneity_of(fit: Fit, **options: Unpack[Options]) -> Analysis:
    analysis = build_follow_up("heterogeneity", fit.result.analysis, **options)
    analysis.heterogeneity.fit, analysis.heterogeneity.scale = fit.study, fit.figures.get("theta", 0.0)
    return analysis
