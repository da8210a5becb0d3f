"""Each site's own fit of one model. The coordinator sees each site's own sums, so each is judged alone."""

import numpy as np

from fedfit.problem import Scaled
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.summing import Rounds
from fedfit.solvers.catalogue import method_named
from fedfit.solvers.own_fits import local_fit
from fedfit.studies.fit import problem_of
from fedfit.studies.parts import as_shown, without_refusers
from fedfit_common.errors import BadInput, NoFit, Refused
from fedfit_common.maths.families import require
from fedfit_common.maths.family import Capability
from fedfit_common.studies import model_of, needs_of
from fedfit_common.wire import Analysis, Heterogeneity, Result, SiteFit, Stage, Statistic, Summary, encode

VERSION = 1


def check(analysis: Analysis) -> None:
    if analysis.fitted.HasField("penalty"):
        raise BadInput("Estimates by site need standard errors. Fit the model without --penalty.")
    model = model_of(needs_of(analysis, Stage()).rows, ["."])
    if model.terms.random or analysis.fitted.model.cluster or analysis.fitted.firth:
        raise BadInput("Each site's own fit has no random effects, --cluster or --firth. Fit the model without them.")
    require(model.family, Capability.OWN_FITS | Capability.LOSS, "estimates by site")
    if model.has_site_term:
        raise BadInput("A term with `site` in it does not vary within a site. Fit the model without that term.")


def run(sites: Conversation, analysis: Analysis) -> Result:
    shown = as_shown(analysis)
    shown.model.CopyFrom(needs_of(analysis, Stage()).rows.model)
    is_robust = analysis.fitted.se == "robust" or "model" not in method_named(analysis.fitted.method).errors
    shown.se = "robust" if is_robust else ""
    result, refusals = without_refusers(
        analysis.sites, 2, lambda asked: _own_fits(Rounds(sites, Stage(sites=asked)), shown)
    )
    if result is None:
        why = dict.fromkeys(map(str, refusals.values()))
        raise Refused(
            "\n".join(
                [f"Fewer than 2 sites may show a fit of their own, as {', '.join(sorted(refusals))} may not.", *why]
            ),
            by={site: each.by[site] for site, each in refusals.items()},
        )
    shown.heterogeneity.withheld_by[:] = sorted(refusals)
    result.analysis.CopyFrom(shown)
    return result


def _own_fits(rounds: Rounds, analysis: Analysis) -> Result:
    problem = problem_of(rounds, analysis)
    sites = Scaled(rounds, analysis.heterogeneity.scale)
    unknown = np.full(len(problem.layout.parameters), np.nan)
    unknown[problem.kept] = 0
    found = Heterogeneity()
    for site, size in rounds.each(Statistic(summary=Summary()), ["rows"]).items():
        try:  # one site at a time, so that one without a fit does not stop the rest
            own = sites.ask(site, local_fit(problem, ridge=False), ["estimate", "weighted_variance"])
        except NoFit:
            found.without_fit.append(site)
            continue
        rows = round(float(size["rows"]))
        estimates = problem.original(own["estimate"]) + unknown
        errors = np.sqrt(np.diag(problem.original_covariance(own["weighted_variance"]))) / rows + unknown
        found.fits.append(SiteFit(site=site, rows=rows, estimates=encode(estimates), errors=encode(errors)))
    if len(found.fits) < 2:
        without = f" There is none at {', '.join(found.without_fit)}." if found.without_fit else ""
        raise NoFit(f"Fewer than 2 sites have a fit of their own.{without} Merge levels, drop terms or add sites.")
    result = Result(
        terms=problem.layout.names,
        se=problem.se,
        rows=sum(each.rows for each in found.fits),
        rows_dropped=problem.dropped,
        converged=True,
        heterogeneity=found,
    )
    return rounds.record(result)
