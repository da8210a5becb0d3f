"""The one check that a loss, a method and their options go together. It runs before any site is asked."""

import math
from collections.abc import Sequence

from fedfit.inference.bands import BOOTSTRAPS
from fedfit.inference.clusters import FEWEST_CLUSTERS
from fedfit.solvers.catalogue import METHODS, OWN_SOLVERS, method_named
from fedfit.solvers.method import PLAIN_LOSS, Method
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.maths.families import require
from fedfit_common.maths.family import Capability, Family
from fedfit_common.maths.nodewise import MOST_SITE_DRAWS
from fedfit_common.maths.penalties import PENALTIES
from fedfit_common.model import MOST_FOLDS, Model
from fedfit_common.studies.budgets import solver_of
from fedfit_common.wire import Analysis

METHOD_OPTIONS = sorted({*each.options for each in METHODS.values()} - {"folds"})
LONGEST_PATH = 200
FEWEST_DRAWS, MOST_DRAWS = 20, 100_000


def check_analysis(analysis: Analysis) -> None:
    model, method = Model.from_wire(analysis.model, ["."]), method_named(analysis.method)
    family, name = model.family, analysis.method
    _check_special_models(analysis, model)
    for option in METHOD_OPTIONS:
        if getattr(analysis, option) and option not in (*method.options, *_inference_options(analysis)):
            takers = [each for each in METHODS if option in METHODS[each].options]
            raise BadInput(f"--method {name} takes no --{option}. These do: {', '.join(takers)}.")
    if Capability.LOSS in method.requires & ~family.offers:
        takers = [each for each in METHODS if METHODS[each].requires in family.offers]
        raise BadInput(f"--method {name} needs a loss, and {family.name} is an equation. Use {', '.join(takers)}.")
    require(family, method.requires, f"--method {name}")
    if model.weights:
        require(family, Capability.WEIGHTS, "--weights")
    if analysis.HasField("penalty"):
        require(family, Capability.ONE_PREDICTOR, "--penalty")
    _check_penalty(analysis, method)
    errors = [each for each in family.errors if each in method.errors]
    if analysis.se not in ("", *errors):
        raise BadInput(
            f"With the {family.name} family and {name}, --se can be {' or '.join(errors)}, not `{analysis.se}`."
        )
    if analysis.se == "cluster" and model.has_site_term:
        raise BadInput(
            "--se cluster does not hold with a `site` term, which zeroes each site's score. Drop one; or for a "
            "patient's repeated rows, use --cluster COLUMN."
        )
    _check_inference(analysis, family)
    if method.check:
        method.check(analysis)


def _check_special_models(analysis: Analysis, model: Model) -> None:
    """Random effects, clusters and Firth's penalty each need plain Newton, and make their own errors."""
    special = {"random effects": model.terms.random, "--cluster": analysis.model.cluster, "--firth": analysis.firth}
    others = {
        f"--method {analysis.method}": analysis.method != "newton",
        "--penalty": analysis.HasField("penalty"),
        f"--se {analysis.se}": analysis.se,
        "--simultaneous": analysis.simultaneous and not (analysis.model.cluster and analysis.simultaneous == "pooled"),
    }
    asked = [name for name, is_given in (special | others).items() if is_given]
    if len(asked) > 1 and asked[0] in special:
        raise BadInput(f"A fit with {asked[0]} cannot also have {asked[1]}. Drop one.")
    if (analysis.ml or analysis.quadrature) and not model.terms.random:
        raise BadInput("--ml and --quadrature are for a formula with random effects, such as (1 | site). Drop them.")
    if analysis.model.cluster and "robust" not in model.family.errors:
        raise BadInput(f"The {model.family.name} family has no robust errors, so no clustered ones. Drop --cluster.")
    if (solver := OWN_SOLVERS.get(solver_of(analysis))) and solver.check:
        solver.check(analysis)


def _inference_options(analysis: Analysis) -> tuple[str, ...]:
    bootstrap = {"k-grad": ("published",), "n+k-1-grad": ("published", "lead")}.get(analysis.simultaneous, ())
    return (*bootstrap, "published") if analysis.debias else bootstrap


def _check_inference(analysis: Analysis, family: Family) -> None:
    name, kind = analysis.method, analysis.simultaneous
    if analysis.debias:
        require(family, PLAIN_LOSS, "--debias")
        if name not in ("newton", "csl"):
            raise BadInput("--debias needs --method newton or csl.")
    if analysis.debias and analysis.penalty.kind == "ridge":
        raise BadInput("--debias needs a sparse fit. Use --penalty lasso.")
    if kind not in ("", *BOOTSTRAPS):
        raise BadInput(f"--simultaneous can be {', '.join(BOOTSTRAPS)}, not `{kind}`.")
    if analysis.draws and not (kind or (analysis.debias and name == "csl")):
        raise BadInput("--draws needs --simultaneous.")
    most = MOST_SITE_DRAWS if analysis.debias and name == "csl" else MOST_DRAWS
    if analysis.draws and not max(FEWEST_DRAWS, analysis.level / (1 - analysis.level)) <= analysis.draws <= most:
        raise BadInput(f"--draws must be between {FEWEST_DRAWS} and {most:,}, and enough for --level.")
    if kind and analysis.HasField("penalty") and not analysis.debias:
        raise BadInput("--simultaneous with a penalty needs --debias, with --method newton or csl.")
    by_site_suits = PLAIN_LOSS in family.offers and name in ("newton", "csl", "admm", "one-step")
    if kind not in ("", "pooled") and not by_site_suits:
        raise BadInput(f"--simultaneous {kind} does not suit this family and method. Use --simultaneous pooled.")


def _check_penalty(analysis: Analysis, method: Method) -> None:
    tuning, folds = analysis.penalty, analysis.model.folds
    if not analysis.HasField("penalty"):
        if method.fit is None:
            raise BadInput(f"--method {analysis.method} needs a --penalty.")
        return
    if tuning.kind not in PENALTIES:
        raise BadInput(
            f"There is no penalty `{tuning.kind}`.{suggest(tuning.kind, PENALTIES)} Use {', '.join(PENALTIES)}."
        )
    if method.penalised is None:
        takers = [each for each in METHODS if METHODS[each].penalised]
        raise BadInput(f"--method {analysis.method} takes no --penalty. These do: {', '.join(takers)}.")
    if analysis.se and not (analysis.se == "robust" and (analysis.debias or analysis.method == "debiased-average")):
        raise BadInput("Penalised estimates have no standard errors. With --debias they have robust ones.")
    if not all(0 <= each < math.inf for each in tuning.lambdas) or (tuning.choice == "given" and not tuning.lambdas):
        raise BadInput("--lambda must be numbers, 0 or more, or `path` or `cv`.")
    if not 2 <= max(tuning.path_length, len(tuning.lambdas)) <= LONGEST_PATH:
        raise BadInput(f"A path has between 2 and {LONGEST_PATH} lambdas.")
    if tuning.choice == "cv" and "folds" not in method.options:
        takers = [each for each in METHODS if "folds" in METHODS[each].options]
        raise BadInput(f"--method {analysis.method} cannot cross-validate. These can: {', '.join(takers)}.")
    if tuning.choice == "cv" and not 2 <= folds <= MOST_FOLDS:
        raise BadInput(f"--folds must be between 2 and {MOST_FOLDS}.")


def check_roster(analysis: Analysis, sites: Sequence[str]) -> None:
    """What can be checked only once it is known which sites have rows."""
    if analysis.simultaneous == "k-grad" and len(sites) < 2:
        raise BadInput("--simultaneous k-grad needs at least 2 sites with rows. Use --simultaneous pooled.")
    if analysis.se == "cluster" and len(sites) < FEWEST_CLUSTERS:
        raise BadInput(
            f"--se cluster needs at least {FEWEST_CLUSTERS} sites with rows, and there are {len(sites)}: with so few, "
            "its errors are far too small. Add (1 | site) or `site` as a term; or for a patient's repeated rows, "
            "use --cluster COLUMN."
        )
    if len(sites) < 2 and any(each.by_site for each in Model.from_wire(analysis.model, ["."]).terms.random):
        raise BadInput("A random effect for `site` needs at least 2 sites with rows. Drop that term.")
