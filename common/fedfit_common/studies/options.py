"""Every option of a study, declared once. The command line, Python, plans, the review and the reference read this."""

import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from typing import Annotated, Any, NamedTuple, TypedDict

from msgspec import Meta

from fedfit_common.dictionary import Source, as_settings, load_dictionary
from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, from_wire, parse_expression, render, suggest, to_wire
from fedfit_common.maths.families import FAMILIES
from fedfit_common.maths.penalties import PENALTIES
from fedfit_common.settings import converted, declarations
from fedfit_common.studies.budgets import METHODS
from fedfit_common.wire import Analysis, Expression, Tuning


class Form(NamedTuple):
    """A kind of value: what it must be, in words and as a type; its flag's type; and its way to the wire and back."""

    words: str
    type: Any = str
    flag: Any = str
    read: Callable[[Any], Any] = lambda value: value
    write: Callable[[Any], Any] = lambda value: value


class Option(NamedTuple):
    # Its place in the Analysis message.
    field: str
    metavar: str
    help: str
    default: Any = None
    # Another option, or "option=value", without which it means nothing.
    needs: str = ""
    # False if it changes nothing that the sites compute.
    is_content: bool = True


def names(given: str | Sequence[str] | None) -> list[str]:
    """From a list, or from text with commas."""
    listed = given.split(",") if isinstance(given, str) else given or ()
    return [name.strip() for name in listed if name.strip()]


def term_names(given: str | Sequence[str] | None) -> list[str]:
    """Terms may hold commas of their own."""
    return names(re.split(r",(?![^()]*\))", given) if isinstance(given, str) else given)


def word(given: str) -> str:
    return given.strip().lower().replace("_", "-")


def _condition(text: str) -> Expression:
    return to_wire(parse_expression(text, in_plan=True))


def _grouping(text: str) -> Expression:
    """A column's name needs no backticks, unless it could be read as an expression."""
    return _condition(text) if re.search(r"[-+*/^(<>=!&|%`]", text) else to_wire(Name(text.strip()))


def _rendered(expression: Expression) -> str:
    return render(from_wire(expression, in_plan=True)) if expression.nodes else ""


def _tuning(given: float | str | list[float]) -> Tuning:
    if isinstance(given, str) and word(given) in ("plug-in", "path", "cv"):
        return Tuning(choice=word(given))
    listed = names(given) if isinstance(given, str) else given if isinstance(given, list) else [given]
    return Tuning(choice="given", lambdas=sorted(set(map(float, listed)), reverse=True))


def _lambdas(tuning: Tuning) -> float | str | list[float]:
    return tuning.lambdas[0] if len(tuning.lambdas) == 1 else list(tuning.lambdas) or tuning.choice


def _numbers(words: str, kind: type, **limits: Any) -> Form:
    return Form(words, Annotated[kind, Meta(**limits)], kind)


_LIST = Form("names, in a list or with commas between", str | list[str], read=names, write=list)
Switch = Annotated[bool | None, Form("true or false", bool, bool)]
Text = Annotated[str | None, Form("text", read=str.strip)]
Word = Annotated[str | None, Form("a name", read=word)]
Names = Annotated[str | Sequence[str] | None, _LIST]
Terms = Annotated[str | Sequence[str] | None, _LIST._replace(read=term_names)]
Sites = Annotated[str | Sequence[str] | None, _LIST._replace(read=lambda given: sorted(set(names(given))))]
Count = Annotated[int | None, _numbers("a whole number, 1 or more", int, ge=1, lt=2**31)]
Seed = Annotated[int | None, _numbers("a whole number, 0 or more", int, ge=0)]
Positive = Annotated[float | None, _numbers("a number above zero", float, gt=0, le=sys.float_info.max)]
Share = Annotated[float | None, _numbers("a number between 0 and 1", float, gt=0, lt=1)]
Mixture = Annotated[float | None, _numbers("a number between 0 and 1", float, ge=0, le=1)]
Condition = Annotated[str | None, Form("an expression, as text", read=_condition, write=_rendered)]
Grouping = Annotated[str | None, Form("a column or an expression, as text", read=_grouping, write=_rendered)]
Dictionary = Annotated[
    Source | None,
    Form("a file, or its settings", str | dict[str, Any], str, load_dictionary, lambda d: d.columns and as_settings(d)),
]
Lambdas = Annotated[
    float | str | Sequence[float] | None,
    Form("a number, numbers with commas between, `path` or `cv`", float | str | list[float], str, _tuning, _lambdas),
]


# fmt: off
class Options(TypedDict, total=False):
    """A fit's. None means the default."""

    family: Annotated[Word, Option("model.family", "NAME", f"{', '.join(FAMILIES)}.", "gaussian")]
    link: Annotated[Word, Option("model.link", "NAME", "As in R. Default: the family's own.")]
    tau: Annotated[Share, Option("model.tau", "SHARE", "The quantile. Default: 0.5.")]
    ties: Annotated[Word, Option("model.ties", "NAME", "For tied times: efron (default) or breslow.")]
    weights: Annotated[Text, Option("model.weights", "COLUMN", "Prior weights.")]
    subset: Annotated[Condition, Option("model.subset", "EXPR", 'Keep rows where this holds, as in "age >= 65".')]
    complete: Annotated[Names, Option("model.complete", "A,B", "Keep only rows complete in these columns too.")]
    dictionary: Annotated[Dictionary, Option(
        "model.dictionary", "FILE", "The consortium's data dictionary: types, levels, ranges and missing codes.")]
    se: Annotated[Word, Option(
        "se", "KIND", "Standard errors: model (default where they exist), robust (HC0) or cluster (by site).")]
    cluster: Annotated[Text, Option("model.cluster", "COLUMN", "Cluster the errors by this column, within sites.")]
    correlation: Annotated[Word, Option("correlation", "KIND", "exchangeable, for a GEE.", needs="cluster")]
    ml: Annotated[Switch, Option("ml", "", "Fit a linear mixed model by maximum likelihood, and not by REML.")]
    quadrature: Annotated[Count, Option("quadrature", "N", "A mixed model's nodes. Default: Laplace's approximation.")]
    most_rows: Annotated[Count, Option("model.most_rows", "N", "Use only the first N rows of each group.")]
    fewest_rows: Annotated[Count, Option("model.fewest_rows", "N", "Leave out groups with fewer rows.")]
    firth: Annotated[Switch, Option("firth", "", "Firth's logistic regression, which exists under separation.")]
    level: Annotated[Share, Option("level", "SHARE", "Confidence level.", 0.95, is_content=False)]
    penalty: Annotated[Word, Option("penalty.kind", "NAME", f"{', '.join(PENALTIES)}.")]
    lambda_: Annotated[Lambdas, Option(
        "penalty", "VALUE", "A number as in glmnet, several with commas, `path` or `cv`.", "plug-in", "penalty")]
    alpha: Annotated[Mixture, Option("penalty.alpha", "SHARE", "The share of lasso.", 0.5, "penalty=elastic-net")]
    unpenalised: Annotated[Terms, Option("penalty.exempt", "A,B", "Terms left free, such as site.", needs="penalty")]
    folds: Annotated[Count, Option("model.folds", "N", "Cross-validation folds.", 5, "lambda_=cv")]
    path_length: Annotated[Count, Option("penalty.path_length", "N", "Lambdas in a path.", 50, "penalty")]
    debias: Annotated[Switch, Option("debias", "", "De-biased lasso estimates, with errors and intervals.")]
    simultaneous: Annotated[Word, Option(
        "simultaneous", "KIND", "A band that holds for all terms at once: pooled (recommended), k-grad or n+k-1-grad.")]
    band_terms: Annotated[Terms, Option(
        "band_terms", "A,B", "The terms in the band. Default: all but the intercept.", needs="simultaneous")]
    draws: Annotated[Count, Option("draws", "N", "Bootstrap draws. Default: 5,000, or 500 where the sites draw.")]
    method: Annotated[Word, Option("method", "NAME", f"{', '.join(METHODS)}.", "newton")]
    published: Annotated[Switch, Option("published", "", "The method as its paper gives it, without safeguards.")]
    rounds: Annotated[Count, Option("rounds", "N", "Stop after this many of the method's own rounds.")]
    rho: Annotated[Positive, Option("rho", "STEP", "ADMM's step.")]
    lead: Annotated[Text, Option("lead", "SITE", "The lead site. Default: the largest that may be.")]
    seed: Annotated[Seed, Option("seed", "N", "For the coordinator's random choices.")]
    sites: Annotated[Sites, Option("sites", "A,B", "Only these sites. Default: all.")]
    table: Annotated[Text, Option("model.table", "NAME", "Which of the sites' tables.", "default")]
    timeout: Annotated[Positive, Option(
        "timeout_seconds", "SECONDS", "How long to wait for a site that is away.", 600, is_content=False)]
    dry_run: Annotated[Switch, Option("dry_run", "", "Ask only whether the sites would accept.")]
    name: Annotated[Text, Option("name", "TEXT", "A name to use in place of the study's id.", is_content=False)]
    purpose: Annotated[Text, Option("purpose", "TEXT", "Why it is asked, for the sites' operators.", is_content=False)]


class _OfOtherStudies(TypedDict, total=False):
    methods: Annotated[Names, Option("compare.methods", "A,B", "To set beside newton.", "one-step,aee,admm,csl")]
    columns: Annotated[Names, Option("describe.columns", "A,B", "Default: those with fewest missing values.")]
    by: Annotated[Grouping, Option("describe.by", "FACTOR", 'A column, or a condition: "age >= 65".')]
    by_site: Annotated[Switch, Option("describe.by_site", "", "Also each site's own, if all pass alone.")]
    own_rows: Annotated[Switch, Option("describe.own_rows", "", "Describe each column on all its own values.")]
    list_only: Annotated[Switch, Option("describe.list_only", "", "Only list the columns. No sum is released.")]
# fmt: on


OPTIONS: dict[str, tuple[Form, Option]] = {
    name: hint.__metadata__ for name, hint in (declarations(Options) | declarations(_OfOtherStudies)).items()
}
# Those that each kind of study takes.
ANY_STUDY = ("sites", "table", "timeout", "name", "purpose")
FITTING = tuple(Options.__annotations__)
COMPARING = ("methods", *(name for name in FITTING if name not in ("method", "dry_run")))
DESCRIBING = ("columns", "by", "by_site", "own_rows", "list_only", "subset", "complete", "dictionary", *ANY_STUDY)
FOLLOWING_UP = ("subset", *ANY_STUDY)


def key_of(name: str) -> str:
    """As a plan spells it. Python cannot have the names `lambda` and `list`."""
    return {"lambda_": "lambda", "list_only": "list"}.get(name, name)


def flag_of(name: str) -> str:
    return f"--{word(key_of(name))}"


def help_of(name: str) -> str:
    option = OPTIONS[name][1]
    return option.help if option.default is None else f"{option.help} Default: {option.default}."


def analysis_with(given: Mapping[str, object], allowed: Collection[str]) -> Analysis:
    """A request that holds these options, and the defaults of the others that are allowed."""
    for name, value in given.items():
        if name not in allowed and (value is not None or name not in OPTIONS):
            raise BadInput(f"There is no option `{name}` here.{suggest(name, allowed)} Drop it.")
    analysis = Analysis()
    for name in (each for each in OPTIONS if each in allowed):
        option, value = OPTIONS[name][1], given.get(name)
        if isinstance(value, str) and not value.strip():
            value = None
        if _applies(analysis, option):
            store(analysis, name, option.default if value is None else value)
        elif value is not None:
            other, _, wanted = option.needs.partition("=")
            raise BadInput(f"{flag_of(name)} needs {flag_of(other)} {wanted}".rstrip() + ".")
    return analysis


def store(analysis: Analysis, name: str, value: object) -> None:
    if value is None:
        return
    form, option = OPTIONS[name]
    complaint = f"{flag_of(name)} must be {form.words}, not {repr(value)[:80]}."
    holder, field = place_of(analysis, option)
    try:
        holder.MergeFrom(type(holder)(**{field: form.read(converted(value, form.type, complaint))}))
    except ValueError:
        raise BadInput(complaint) from None


def value_of(analysis: Analysis, name: str) -> Any:
    form, option = OPTIONS[name]
    return form.write(getattr(*place_of(analysis, option)))


def chosen(analysis: Analysis, among: Collection[str]) -> dict[str, Any]:
    """The options that are not at their defaults, and that the sites' work depends on."""
    found = {}
    for name in among:
        option, value = OPTIONS[name][1], value_of(analysis, name)
        is_default = not value if option.default is None else value == option.default
        if option.is_content and _applies(analysis, option) and not is_default:
            found[name] = value
    return found


def place_of(analysis: Analysis, option: Option) -> tuple[Any, str]:
    *path, field = option.field.split(".")
    return reduce(getattr, path, analysis), field


def _applies(analysis: Analysis, option: Option) -> bool:
    other, _, wanted = option.needs.partition("=")
    return not other or (value_of(analysis, other) == wanted if wanted else bool(value_of(analysis, other)))
