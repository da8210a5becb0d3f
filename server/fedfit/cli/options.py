"""A study's options and its delivery, as the flags of every command that takes them."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

import typer

from fedfit.cli.shared import Delivery
from fedfit_common.studies.options import OPTIONS, flag_of, help_of

Command = Callable[..., None]


def with_flags(
    names: Collection[str], without: Collection[str] = (), meanings: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Spreads a command's `options` and `delivery` into flags, and gathers them back. `meanings` replace the help."""
    flags = [_flag(name, (meanings or {}).get(name)) for name in names if name not in without]
    outputs = [each for each in inspect.signature(Delivery).parameters.values() if each.name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def spread(**values: Any) -> None:
            options, delivery = ({each.name: values.pop(each.name) for each in some} for some in (flags, outputs))
            command(options=options, delivery=Delivery(**delivery), **values)

        spreads = {"options": flags, "delivery": outputs}
        own = inspect.signature(command).parameters.items()
        parameters = [flag.replace(kind=each.KEYWORD_ONLY) for name, each in own for flag in spreads.get(name, [each])]
        spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        spread.__annotations__ = {each.name: each.annotation for each in parameters}
        return spread

    return decorate


def _flag(name: str, own_meaning: str | None) -> inspect.Parameter:
    form, option = OPTIONS[name]
    flag = typer.Option(flag_of(name), help=own_meaning or help_of(name), metavar=option.metavar or None)
    annotation = Annotated[form.flag | None, flag]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
