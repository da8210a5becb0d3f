"""Mixed models, as lme4's lmer and glmer fit them."""

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import Method
from fedfit.solvers.mixed import generalised, linear
from fedfit_common.columns import SITE
from fedfit_common.errors import BadInput
from fedfit_common.maths.families import require
from fedfit_common.maths.family import Capability
from fedfit_common.model import Model
from fedfit_common.statistics.mixed import MOST_NODES
from fedfit_common.wire import Analysis


def check(analysis: Analysis) -> None:
    model = Model.from_wire(analysis.model, ["."])
    terms = model.terms
    require(model.family, Capability.RANDOM_EFFECTS, "random effects")
    if model.weights:
        raise BadInput("Random effects with --weights are not supported. For binomial counts, use cbind().")
    if SITE in map(terms.label, terms.terms) and any(each.by_site and each.intercept for each in terms.random):
        raise BadInput("`site` has both a fixed and a random intercept, which cannot be told apart. Drop one.")
    if analysis.quadrature and model.family.quadratic:
        raise BadInput("A linear mixed model's likelihood is exact. Drop --quadrature.")
    if analysis.quadrature > MOST_NODES:
        raise BadInput(f"--quadrature can be at most {MOST_NODES}.")


def fit(federation: Federation, problem: Problem) -> Estimate:
    return linear.fit(federation, problem) if problem.family.quadratic else generalised.fit(federation, problem)


METHOD = Method(Capability.RANDOM_EFFECTS, fit, check=check)
