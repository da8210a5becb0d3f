"""Each site's own fit of one model. The coordinator sees each site's own sums, so each is judged alone."""

from typing import TYPE_CHECKING

import numpy as np

from fedfit.coordinator.agreement import check_levels
from fedfit.methods.federation import Scaled
from fedfit.methods.local_fits import local_fit
from fedfit.methods.problem import GLM_FAMILIES, Problem
from fedfit.methods.setup import EmptyLevels, set_up
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.formula import names_in
from fedfit_common.model import SITE, Model
from fedfit_common.wire.arrays import Shape, Symmetric, encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Needs
from fedfit_common.wire.v1.statistics_pb2 import Statistic, Summary
from fedfit_common.wire.v1.validation_pb2 import Heterogeneity, SiteFit

if TYPE_CHECKING:
    from fedfit.coordinator.rounds import Rounds

FAMILIES = (*GLM_FAMILIES, "negative-binomial", "cox")


def check(analysis: Analysis) -> Needs:
    model = Model.from_wire(analysis.model, ["."])
    if model.loss.family not in FAMILIES or analysis.HasField("penalty"):
        raise BadInput(f"Estimates by site need a fit without a penalty, in one of the families {', '.join(FAMILIES)}.")
    if any(SITE in names_in(each) for each in model.terms.variables):
        raise BadInput("A term with `site` in it does not vary within a site. Fit the model without that term.")
    return Needs(matrices=True, each=True)


def conduct(rounds: "Rounds", analysis: Analysis) -> Result:
    problem = _problem(rounds, analysis)
    basis, sites = problem.basis, Scaled(rounds, analysis.heterogeneity.scale)
    shown = slice(0 if problem.loss.separate_rows else 1, None)
    unknown = np.full(len(problem.columns), np.nan)
    unknown[basis.kept] = 0
    shapes: dict[str, Shape] = {"estimate": (problem.p,), "weighted_variance": Symmetric(problem.p)}
    found = Heterogeneity()
    for site, size in rounds.each(Statistic(summary=Summary()), {"rows": ()}).items():
        try:  # one site at a time, so that one without a fit does not stop the rest
            own = sites.ask(site, local_fit(problem, ridge=False), shapes)
        except NoFit:
            found.without_fit.append(site)
            continue
        rows = round(float(size["rows"]))
        errors = np.sqrt(np.diag(basis.original(basis.original(own["weighted_variance"]).T))) / rows
        estimates, errors = ((each + unknown)[shown] for each in (basis.original(own["estimate"]), errors))
        found.fits.append(SiteFit(site=site, rows=rows, estimates=encode(estimates), errors=encode(errors)))
    if len(found.fits) < 2:
        without = f" There is none at {', '.join(found.without_fit)}." * bool(found.without_fit)
        raise NoFit(f"Fewer than 2 sites have a fit of their own.{without} Merge levels, drop terms or add sites.")
    return Result(
        terms=problem.names[shown],
        se=problem.se,
        rows=sum(each.rows for each in found.fits),
        rows_dropped=problem.dropped,
        converged=True,
        heterogeneity=found,
    )


def _problem(rounds: "Rounds", analysis: Analysis) -> Problem:
    empty: set[tuple[int, str]] = set()
    while True:
        model, design = rounds.open(empty)
        check_levels(model, design)
        try:
            return set_up(rounds, analysis, model, design)
        except EmptyLevels as found:
            empty |= found.levels
