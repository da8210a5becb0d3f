"""The flags behind `Options`, written once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

import typer

from fedfit.solvers.catalogue import METHODS
from fedfit_common.maths.families import FAMILIES
from fedfit_common.maths.penalties import PENALTIES

# Each option's type, the word for its value, and its help.
FLAGS: dict[str, tuple[type, str, str]] = {
    "family": (str, "NAME", f"{', '.join(FAMILIES)}. Default: gaussian."),
    "link": (str, "NAME", "As in R. Default: the family's own."),
    "tau": (float, "SHARE", "The quantile. Default: 0.5."),
    "ties": (str, "NAME", "Cox's tied times: efron (default) or breslow."),
    "weights": (str, "COLUMN", "Prior weights."),
    "subset": (str, "EXPR", 'Keep rows where this holds, as in "age >= 65".'),
    "complete": (str, "A,B", "Keep only rows complete in these columns too."),
    "dictionary": (str, "FILE", "The consortium's data dictionary: types, levels, ranges and missing codes."),
    "se": (str, "KIND", "Standard errors: model (default where they exist), robust (HC0) or cluster (by site)."),
    "level": (float, "SHARE", "Confidence level. Default: 0.95."),
    "penalty": (str, "NAME", f"{', '.join(PENALTIES)}."),
    "lambda_": (str, "VALUE", "A number as in glmnet, several with commas, `path` or `cv`. Default: a plug-in value."),
    "alpha": (float, "SHARE", "The elastic net's share of lasso. Default: 0.5."),
    "unpenalised": (str, "A,B", "Terms that the penalty leaves free, such as site."),
    "folds": (int, "N", "Cross-validation folds. Default: 5."),
    "path_length": (int, "N", "Lambdas in a path. Default: 50."),
    "debias": (bool, "", "De-biased lasso estimates, with errors and intervals."),
    "simultaneous": (
        str,
        "KIND",
        "A band that holds for all terms at once: pooled (recommended), k-grad or n+k-1-grad.",
    ),
    "band_terms": (str, "A,B", "The terms in the band. Default: all but the intercept."),
    "draws": (int, "N", "Bootstrap draws. Default: 5,000, or 500 where the sites draw."),
    "method": (str, "NAME", f"{', '.join(METHODS)}. Default: newton."),
    "published": (bool, "", "The method as its paper gives it, without safeguards or acceleration."),
    "rounds": (int, "N", "Stop after this many of the method's own rounds."),
    "rho": (float, "STEP", "ADMM's step."),
    "lead": (str, "SITE", "The lead site. Default: the largest that may be."),
    "seed": (int, "N", "For the coordinator's random choices."),
    "sites": (str, "A,B", "Only these sites. Default: all."),
    "table": (str, "NAME", "Which of the sites' tables. Default: default."),
    "timeout": (float, "SECONDS", "How long to wait for a site that is away. Default: 600."),
    "dry_run": (bool, "", "Ask only whether the sites would accept."),
    "name": (str, "TEXT", "A name to use in place of the study's id."),
    "purpose": (str, "TEXT", "Why it is asked, for the sites' operators and their logs."),
}

Command = Callable[..., None]


def with_options(
    *, only: Collection[str] = FLAGS.keys(), without: Collection[str] = (), meanings: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Spreads a command's `options` into flags, and gathers their values back. `meanings` replace the usual help."""
    names = [name for name in FLAGS if name in only and name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def spread(**values: Any) -> None:
            command(options={name: values.pop(name) for name in names}, **values)

        flags = [_flag(name, (meanings or {}).get(name)) for name in names]
        parameters: list[inspect.Parameter] = []
        for each in inspect.signature(command).parameters.values():
            parameters += flags if each.name == "options" else [each.replace(kind=each.KEYWORD_ONLY)]
        spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        spread.__annotations__ = {each.name: each.annotation for each in parameters}
        return spread

    return decorate


def _flag(name: str, own_meaning: str | None) -> inspect.Parameter:
    kind, metavar, meaning = FLAGS[name]
    option = typer.Option(
        f"--{name.rstrip('_').replace('_', '-')}", help=own_meaning or meaning, metavar=metavar or None
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
