"""The one check that a loss, a method and their options go together. It runs before any site is asked."""

import math
from collections.abc import Sequence

from fedfit.methods import METHODS, method_named
from fedfit.methods.inference import FEWEST_CLUSTERS
from fedfit.methods.problem import Method
from fedfit_common.errors import BadInput
from fedfit_common.formula import names_in, suggest
from fedfit_common.maths.penalties import PENALTIES
from fedfit_common.model import SITE, Model
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.rounds_pb2 import Needs

METHOD_OPTIONS = ("published", "rounds", "rho", "lead")
LONGEST_PATH = 200
MOST_FOLDS = 10


def check_analysis(analysis: Analysis) -> Needs:
    model, method = Model.from_wire(analysis.model, ["."]), method_named(analysis.method)
    loss, name = model.loss, analysis.method
    if not 0 < analysis.level < 1:
        raise BadInput("--level must be between 0 and 1, as in 0.95.")
    if not 0 < analysis.timeout_seconds < math.inf:
        raise BadInput("--timeout must be a number of seconds above zero.")
    for option in METHOD_OPTIONS:
        if getattr(analysis, option) and option not in method.options:
            takers = [each for each in METHODS if option in method_named(each).options]
            raise BadInput(f"--method {name} takes no --{option}. These do: {', '.join(takers)}.")
    if not (loss.minimised or method.equations):
        takers = [each for each in METHODS if method_named(each).equations]
        raise BadInput(f"--method {name} needs a loss, and {loss.family} is an equation. Use {', '.join(takers)}.")
    if loss.minimised and method.families is not None and loss.family not in method.families:
        raise BadInput(f"--method {name} suits the families {', '.join(method.families)}. Use --method newton.")
    _check_penalty(analysis, method)
    errors = [each for each in loss.errors if each in method.errors]
    if analysis.se not in ("", *errors):
        raise BadInput(
            f"With the {loss.family} family and {name}, --se can be {' or '.join(errors)}, not `{analysis.se}`."
        )
    needs = Needs()
    needs.CopyFrom(method.needs)
    if analysis.se == "cluster":
        if any(SITE in names_in(each) for each in model.terms.variables):
            raise BadInput(
                "--se cluster does not hold with `site` in the model, which zeroes each site's score. Use robust."
            )
        needs.each = needs.matrices = True
    if method.check:
        method.check(analysis, loss, needs)
    return needs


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
        takers = [each for each in METHODS if method_named(each).penalised]
        raise BadInput(f"--method {analysis.method} takes no --penalty. These do: {', '.join(takers)}.")
    if analysis.se:
        raise BadInput("Penalised estimates have no standard errors, so --se does not apply.")
    if not all(0 <= each < math.inf for each in tuning.lambdas) or (tuning.choice == "given" and not tuning.lambdas):
        raise BadInput("--lambda must be numbers, 0 or more, or `path` or `cv`.")
    if not 0 <= tuning.alpha <= 1:
        raise BadInput("--alpha must be between 0 and 1.")
    if not 2 <= max(tuning.path_length, len(tuning.lambdas)) <= LONGEST_PATH:
        raise BadInput(f"A path has between 2 and {LONGEST_PATH} lambdas.")
    if tuning.choice == "cv" and "folds" not in method.options:
        takers = [each for each in METHODS if "folds" in method_named(each).options]
        raise BadInput(f"--method {analysis.method} cannot cross-validate. These can: {', '.join(takers)}.")
    if tuning.choice == "cv" and not 2 <= folds <= MOST_FOLDS:
        raise BadInput(f"--folds must be between 2 and {MOST_FOLDS}.")


def check_roster(analysis: Analysis, sites: Sequence[str]) -> None:
    """What can be checked only once it is known which sites have rows."""
    if analysis.se == "cluster" and len(sites) < FEWEST_CLUSTERS:
        raise BadInput(
            f"--se cluster needs at least {FEWEST_CLUSTERS} sites with rows, and there are {len(sites)}: with so few, "
            "its errors are far too small. Add `site` as a term and use --se robust."
        )
