"""The statistics that a fit may ask for, and how many: about twice what hard fits use, or a slow method's own cap."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.maths.families import family_for
from fedfit_common.maths.family import BANDWIDTH, Nuisance
from fedfit_common.model import has_random_terms
from fedfit_common.studies.needs import Allowance, Needs
from fedfit_common.wire import Analysis, Model, Rows

Counts = Mapping[str, int]


class Method(NamedTuple):
    """The counts are for solving one problem."""

    summed: Counts
    lead: Counts = frozendict()
    matrices: bool = False
    # Under a penalty it needs no errors, and then asks for no matrix even where one could leave.
    first_order: bool = False


METHODS = {
    "newton": Method({"evaluation": 50}, matrices=True),
    "average": Method({"local_fit": 1}, matrices=True),
    "one-step": Method({"local_fit": 1, "evaluation": 2}, matrices=True),
    "aee": Method({"local_fit": 1}, matrices=True),
    "wald-cd": Method({"local_fit": 1}, matrices=True),
    "rao-cd": Method({"local_fit": 1, "rao_score": 50}, matrices=True),
    "admm": Method({"local_fit": 1, "consensus": 2000}),
    "csl": Method({"evaluation": 400}, lead={"local_fit": 1, "ballot": 1, "surrogate": 320}),
    "vote": Method({"ballot": 1, "evaluation": 50}, matrices=True),
    "debiased-average": Method({"own_debiased": 1}, first_order=True),
    "hydra": Method({"evaluation": 2000}, first_order=True),
    "cocoa": Method({"dual_ascent": 2000}, first_order=True),
    "block-admm": Method({"block_split": 2000}, first_order=True),
}
# The models that Newton's method fits from sums of their own.
MIXED_ROUNDS, GEE_ROUNDS, FIRTH_STEPS = 20, 30, 50
OWN_SOLVERS = {
    "mixed": Method({"mixed_products": MIXED_ROUNDS, "mixed_deviance": MIXED_ROUNDS}, matrices=True),
    "gee": Method({"working_sums": GEE_ROUNDS}, matrices=True),
    "firth": Method({"evaluation": 2 * FIRTH_STEPS, "leverages": FIRTH_STEPS}, matrices=True),
}
# The set-up, the null model and the errors.
AROUND_ANY_METHOD = {"summary": 4, "evaluation": 16}
# Newton's method under a penalty, or for a loss that has no likelihood.
PROXIMAL_NEWTON = {"batch": 60}
PLUG_IN_FITS = 10
MOMENT_ROUNDS = 4
TUNED_UPDATES = 4
QUANTILE_PATH = {"batch": 1600}


def method_called(name: str) -> Method:
    if name not in METHODS:
        raise BadInput(f"There is no method `{name}`.{suggest(name, METHODS)} The methods are {', '.join(METHODS)}.")
    return METHODS[name]


def solver_of(analysis: Analysis) -> str:
    """Its key in OWN_SOLVERS or METHODS, which is also its name in a policy's `methods`."""
    if has_random_terms(analysis.model):
        return "mixed"
    return "gee" if analysis.correlation else "firth" if analysis.firth else analysis.method


def fit_needs(analysis: Analysis) -> Needs:
    method, family, solver = method_called(analysis.method), family_for(analysis.model), solver_of(analysis)
    method = OWN_SOLVERS.get(solver, method)
    penalised = analysis.HasField("penalty")
    summed = _allowances(_summed(analysis, method)) | for_constants(analysis.model)
    lead = _allowances(_times(method.lead, _problems(analysis)))
    each: dict[str, Allowance] = {}

    if analysis.method == "csl" and analysis.penalty.choice == "cv":
        updates = 2 * max(analysis.rounds, TUNED_UPDATES) * _nuisance(analysis).most_fits
        lead["surrogate_validation"] = Allowance(updates)
        summed["batch"] = Allowance((2 * updates + 2) * (analysis.model.folds + 1))
        if analysis.published:
            each["batch"] = Allowance(2 * updates, ("loss", "weight", "gradient"))
    if analysis.method == "csl" and analysis.debias:
        summed |= _allowances({"multipliers": 1, "score_profile": 1})
        lead |= _allowances({"lead_inverse": 1, "score_profile": 1})
    if analysis.se == "cluster":
        each["evaluation"] = Allowance(1 + _nuisance(analysis).most_fits, ("gradient",))
    if analysis.simultaneous in ("k-grad", "n+k-1-grad"):
        each["score_profile"] = Allowance(1)
    if analysis.simultaneous == "n+k-1-grad":
        lead["evaluation"] = Allowance(1, ("meat",))

    needs_covariance = analysis.se == "cluster" or (bool(analysis.simultaneous) and not analysis.debias)
    return Needs(
        Rows(model=analysis.model, sites=analysis.sites, shown=bool(each)),
        summed,
        each,
        lead,
        matrices=method.matrices or needs_covariance,
        vectors_only=penalised and (method.first_order or (analysis.method == "csl" and not family.starts_linear)),
        weighs_groups=solver in ("mixed", "gee"),
    )


def for_constants(model: Model) -> dict[str, Allowance]:
    """For scale(), poly() and ns(df =)."""
    functions = {node.call.function for each in (model.formula.response, model.formula.right) for node in each.nodes}
    moments = {"term_moments": Allowance(MOMENT_ROUNDS)} if functions & {"scale", "poly", "ns"} else {}
    return moments | {"term_search": Allowance(2)} if "ns" in functions else moments


def _summed(analysis: Analysis, method: Method) -> Counts:
    family, penalised = family_for(analysis.model), analysis.HasField("penalty")
    solving = method.summed
    if analysis.method == "newton" and family.nuisance is BANDWIDTH and not penalised:
        return Counter(AROUND_ANY_METHOD) + Counter(QUANTILE_PATH)
    if analysis.method == "newton" and (penalised or not family.has_likelihood):
        solving = PROXIMAL_NEWTON
    elif analysis.method == "admm" and family.nuisance is BANDWIDTH:
        solving = {"quantile_split": 2000, "evaluation": 1}
    counts = Counter({name: max(times, 2 * analysis.rounds * (times > 1)) for name, times in solving.items()})
    if penalised:  # the objective at each solution
        counts["batch"] += 4
    counts = _times(counts, _problems(analysis))
    if analysis.se == "cluster":
        counts["shares"] += 1 + _nuisance(analysis).most_fits
    each_refit = Counter(AROUND_ANY_METHOD) + Counter(_nuisance(analysis).needs)
    return {**(counts + _times(each_refit, _nuisance(analysis).most_fits)), "summary": AROUND_ANY_METHOD["summary"]}


def _nuisance(analysis: Analysis) -> Nuisance:
    return family_for(analysis.model).nuisance or Nuisance("none", 1, {})


def _problems(analysis: Analysis) -> int:
    """How many problems the method is given to solve."""
    tuning, problems = analysis.penalty, 1
    if tuning.choice == "plug-in":
        problems = PLUG_IN_FITS
    elif analysis.HasField("penalty") and (analysis.method, tuning.choice) != ("csl", "cv"):
        lambdas = len(tuning.lambdas) or tuning.path_length + 1
        problems = lambdas * (analysis.model.folds + 1)
    return (problems + analysis.debias) * _nuisance(analysis).most_fits


def _times(counts: Counts, problems: int) -> Counter[str]:
    """Each problem after the first starts near its answer, and gets half as many."""
    return Counter({name: times + (problems - 1) * math.ceil(times / 2) for name, times in counts.items()})


def _allowances(counts: Counts) -> dict[str, Allowance]:
    return {name: Allowance(times) for name, times in counts.items()}
