"""The options of a study, as the analyst gives them, turned into the typed study that is sent."""

import math
import re
from collections.abc import Collection, Sequence
from typing import TypedDict, Unpack, cast

import numpy as np

from fedfit.results.fit import Fit
from fedfit.results.validation import task_for
from fedfit_common.columns import SITE
from fedfit_common.dictionary import Source, load_dictionary
from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, formula_to_wire, parse_expression, parse_formula, suggest, to_wire
from fedfit_common.wire.v1.analysis_pb2 import Analysis, Model, PlanEntry, Proposal, Tuning
from fedfit_common.wire.v1.description_pb2 import DescribeTask

DEFAULT_TIMEOUT = 600.0
DEFAULT_METHODS = "one-step,aee,admm,csl"


class Options(TypedDict, total=False):
    """The command line's options, under the same names. None means the default."""

    family: str | None
    link: str | None
    weights: str | None
    subset: str | None
    complete: str | Sequence[str] | None
    # A TOML file, or its settings.
    dictionary: Source | None
    table: str | None
    method: str | None
    published: bool | None
    rounds: int | None
    rho: float | None
    lead: str | None
    tau: float | None
    ties: str | None
    penalty: str | None
    # `--lambda`: a number, several, "path" or "cv".
    lambda_: float | str | Sequence[float] | None
    alpha: float | None
    unpenalised: str | Sequence[str] | None
    folds: int | None
    path_length: int | None
    debias: bool | None
    simultaneous: str | None
    band_terms: str | Sequence[str] | None
    draws: int | None
    se: str | None
    level: float | None
    sites: str | Sequence[str] | None
    seed: int | None
    timeout: float | None
    dry_run: bool | None
    name: str | None
    purpose: str | None


# Those that other kinds of study share with a fit.
ANY_STUDY = ("sites", "table", "timeout", "name", "purpose")
DESCRIBING = ("dictionary", "subset", "complete", *ANY_STUDY)
FOLLOWING_UP = ("subset", *ANY_STUDY)


def build_analysis(formula: str, in_plan: bool = False, /, **options: Unpack[Options]) -> Analysis:
    """`in_plan` allows open numbers."""
    analysis, seed = _any_study(options, Options.__annotations__, in_plan), options.get("seed")
    if seed is not None and not 0 <= seed < 2**64:
        raise BadInput("--seed must be a whole number, 0 or more.")
    rounds, rho = options.get("rounds"), options.get("rho")
    if rounds is not None and not 0 < rounds < 2**31:
        raise BadInput("--rounds must be a whole number, 1 or more.")
    if rho is not None and not 0 < rho < math.inf:
        raise BadInput("--rho must be a number above zero.")
    family, tau, folds, tuning = (
        _word(options.get("family")) or "gaussian",
        options.get("tau"),
        options.get("folds"),
        _tuning(options),
    )
    method, draws = _word(options.get("method")) or "newton", options.get("draws")
    validated = tuning is not None and tuning.choice == "cv"
    if folds is not None and not (validated and 0 < folds < 2**31):
        raise BadInput("--folds is for --lambda cv, and must be a whole number above 1.")
    model = Model(
        tau=0.5 if tau is None and family == "quantile" else tau,
        folds=(folds or 5) * validated,
        formula=formula_to_wire(parse_formula(formula, in_plan=in_plan)),
        family=family,
        ties=_word(options.get("ties")),
        link=_word(options.get("link")),
        weights=options.get("weights"),
    )
    fit = Analysis(
        model=model,
        method=method,
        published=bool(options.get("published")),
        rounds=rounds,
        rho=rho,
        penalty=tuning,
        debias=bool(options.get("debias")) and method != "debiased-average",
        simultaneous=_word(options.get("simultaneous")),
        band_terms=term_names(options.get("band_terms")),
        draws=None if draws is None else min(max(draws, 1), 2**31),
        lead=options.get("lead"),
        se=_word(options.get("se")),
        seed=seed,
        dry_run=bool(options.get("dry_run")),
    )
    analysis.MergeFrom(fit)
    return analysis


def build_comparison(
    formula: str, methods: str | Sequence[str], in_plan: bool = False, /, **options: Unpack[Options]
) -> Analysis:
    analysis = build_analysis(formula, in_plan, **(options | Options(method=None)))
    analysis.compare.methods.extend(dict.fromkeys(each for each in map(_word, names(methods)) if each != "newton"))
    analysis.compare.SetInParent()
    return analysis


def build_description(
    columns: str | Sequence[str] | None = None,
    in_plan: bool = False,
    /,
    *,
    by: str | None = None,
    by_site: bool = False,
    own_rows: bool = False,
    list_only: bool = False,
    **options: Unpack[Options],
) -> Analysis:
    analysis = _any_study(options, DESCRIBING, in_plan)
    task = DescribeTask(columns=names(columns), by_site=by_site or by == SITE, own_rows=own_rows, list_only=list_only)
    if by and by != SITE:
        # A column's name needs no backticks, unless it could be read as an expression.
        is_expression = re.search(r"[-+*/^(<>=!&|%`]", by)
        task.by.CopyFrom(to_wire(parse_expression(by, in_plan=in_plan) if is_expression else Name(by.strip())))
    analysis.describe.CopyFrom(task)
    analysis.describe.SetInParent()
    analysis.model.family = "gaussian"
    return analysis


def build_follow_up(task: str, fitted: Analysis, in_plan: bool = False, /, **options: Unpack[Options]) -> Analysis:
    """`task` is its field in the request. What the options leave out is the fit's."""
    defaults = Options(table=fitted.model.table, timeout=fitted.timeout_seconds)
    given = cast(Options, {name: value for name, value in options.items() if value is not None})
    analysis = _any_study(defaults | given, FOLLOWING_UP, in_plan)
    analysis.fitted.CopyFrom(fitted)
    analysis.level = fitted.level
    if analysis.default_sites:
        analysis.sites[:] = fitted.sites
    getattr(analysis, task).SetInParent()
    return analysis


def validation_of(fit: Fit, leave_one_out: bool, **options: Unpack[Options]) -> Analysis:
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


def heterogeneity_of(fit: Fit, **options: Unpack[Options]) -> Analysis:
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


def _any_study(options: Options, allowed: Collection[str], in_plan: bool) -> Analysis:
    for name, value in options.items():
        if name not in allowed and (value is not None or name not in Options.__annotations__):
            raise BadInput(f"There is no option `{name}` here.{suggest(name, allowed)} Drop it.")
    subset, dictionary, level, timeout = (
        options.get("subset"),
        options.get("dictionary"),
        options.get("level"),
        options.get("timeout"),
    )
    sites = sorted(set(names(options.get("sites"))))
    model = Model(
        subset=None if subset is None else to_wire(parse_expression(subset, in_plan=in_plan)),
        complete=names(options.get("complete")),
        table=options.get("table") or "default",
        dictionary=None if dictionary is None else load_dictionary(dictionary),
    )
    return Analysis(
        model=model,
        level=0.95 if level is None else level,
        sites=sites,
        default_sites=not sites,
        timeout_seconds=DEFAULT_TIMEOUT if timeout is None else timeout,
        name=(options.get("name") or "").strip(),
        purpose=(options.get("purpose") or "").strip(),
    )


def _tuning(options: Options) -> Tuning | None:
    kind, given, alpha = _word(options.get("penalty")), options.get("lambda_"), options.get("alpha")
    method = _word(options.get("method"))
    if options.get("debias") or method == "debiased-average":
        kind = kind or "lasso"
        given = "cv" if given is None and method == "csl" else given
    if not kind:
        for name in ("lambda_", "alpha", "unpenalised", "path_length"):
            if options.get(name) is not None:
                raise BadInput(f"--{_word(name).rstrip('-')} needs a --penalty.")
        return None
    if alpha is not None and kind != "elastic-net":
        raise BadInput("--alpha is for --penalty elastic-net.")
    if given is None or (isinstance(given, str) and _word(given) in ("plug-in", "path", "cv")):
        choice, lambdas = _word(given) or "plug-in", []
    else:
        try:
            choice, lambdas = (
                "given",
                np.array(names(given) if isinstance(given, str) else given, float, ndmin=1).tolist(),
            )
        except ValueError:
            raise BadInput(
                f"--lambda must be a number, numbers with commas between, `path` or `cv`, not `{given}`."
            ) from None
    length = options.get("path_length")
    return Tuning(
        kind=kind,
        choice=choice,
        lambdas=sorted(set(lambdas), reverse=True),
        path_length=50 if length is None else min(max(length, 0), 2**31),
        alpha={"ridge": 0.0, "elastic-net": 0.5 if alpha is None else alpha}.get(kind, 1.0),
        exempt=term_names(options.get("unpenalised")),
    )


def term_names(given: str | Sequence[str] | None) -> list[str]:
    """Terms may hold commas of their own."""
    return names(re.split(r",(?![^()]*\))", given) if isinstance(given, str) else given)


def names(given: str | Sequence[str] | None) -> list[str]:
    """From a list, or from text with commas."""
    listed = given.split(",") if isinstance(given, str) else given or ()
    return [name.strip() for name in listed if name.strip()]


def _word(given: str | None) -> str:
    return (given or "").strip().lower().replace("_", "-")
