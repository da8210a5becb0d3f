"""The options of a fit, as the analyst gives them, turned into the typed study that is sent."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from fedfit_common.errors import BadInput
from fedfit_common.formula import formula_to_wire, parse_expression, parse_formula, suggest, to_wire
from fedfit_common.wire.v1.analysis_pb2 import Analysis, Model

DEFAULT_TIMEOUT = 600.0


class Options(TypedDict, total=False):
    """The command line's options, under the same names. None means the default."""

    family: str | None
    link: str | None
    weights: str | None
    subset: str | None
    complete: str | Sequence[str] | None
    table: str | None
    method: str | None
    se: str | None
    level: float | None
    sites: str | Sequence[str] | None
    seed: int | None
    timeout: float | None
    dry_run: bool | None


def build_analysis(formula: str, **options: Unpack[Options]) -> Analysis:
    for name in options.keys() - Options.__annotations__.keys():
        raise BadInput(f"There is no option `{name}`.{suggest(name, Options.__annotations__)}")
    subset, level, timeout, seed = (
        options.get("subset"),
        options.get("level"),
        options.get("timeout"),
        options.get("seed"),
    )
    if seed is not None and not 0 <= seed < 2**64:
        raise BadInput("--seed must be a whole number, 0 or more.")
    model = Model(
        formula=formula_to_wire(parse_formula(formula)),
        family=_word(options.get("family")) or "gaussian",
        link=_word(options.get("link")),
        weights=options.get("weights"),
        subset=None if subset is None else to_wire(parse_expression(subset)),
        complete=names(options.get("complete")),
        table=options.get("table") or "default",
    )
    return Analysis(
        model=model,
        method=_word(options.get("method")) or "newton",
        se=_word(options.get("se")),
        level=0.95 if level is None else level,
        sites=names(options.get("sites")),
        seed=seed,
        timeout_seconds=DEFAULT_TIMEOUT if timeout is None else timeout,
        dry_run=bool(options.get("dry_run")),
    )


def names(given: str | Sequence[str] | None) -> list[str]:
    """From a list, or from text with commas."""
    listed = given.split(",") if isinstance(given, str) else given or ()
    return [name.strip() for name in listed if name.strip()]


def _word(given: str | None) -> str:
    return (given or "").strip().lower().replace("_", "-")
