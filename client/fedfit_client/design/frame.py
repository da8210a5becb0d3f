"""One part of a table, reduced to the rows that a model uses, with the model's expressions evaluated."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fedfit_client.tables import Part
from fedfit_common.columns import SITE, Column, Flags, Floats, Labels, Numbers
from fedfit_common.dictionary import Entry, conform
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, Name, evaluate, render
from fedfit_common.formula.adaptive import columns_of, is_adaptive
from fedfit_common.formula.factors import as_labels
from fedfit_common.model import Model
from fedfit_common.wire import Design


@dataclass(frozen=True)
class Frame:
    used: Flags
    dropped: int
    columns: dict[str, Column]
    values: dict[Expr, Column]

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.used))

    def numbers(self, expression: Expr) -> Floats:
        value = self.values[expression]
        if not isinstance(value, Numbers) or value.values.ndim != 1:
            raise BadInput(f"`{render(expression)}` must be one number for each row, but it is text or a factor.")
        return value.values


def read_columns(part: Part, names: Iterable[str], dictionary: Mapping[str, Entry]) -> dict[str, Column]:
    """Whole columns are checked, so that a subset cannot aim the dictionary's errors at one person."""
    columns = part.read(names)
    return {name: conform(each, dictionary[name]) if name in dictionary else each for name, each in columns.items()}


def read_frame(part: Part, model: Model, site: str) -> Frame:
    columns = read_columns(part, model.reads, model.dictionary)
    columns[SITE] = Labels(np.zeros(part.rows, np.int32), (site,))
    used = np.ones(part.rows, bool)
    for name in model.required:
        used &= ~columns[name].missing()
    dropped = part.rows - int(np.count_nonzero(used))
    if model.subset:
        chosen = evaluate(model.subset, columns, part.rows)
        if not (isinstance(chosen, Numbers) and chosen.logical):
            raise BadInput(f"--subset `{render(model.subset)}` is not a condition. Write one such as `age >= 65`.")
        used &= chosen.values == 1
    if part.allowed is not None:
        used &= part.allowed
    if not used.any():  # an empty column has no type, so its expressions have no meaning
        return Frame(used, dropped, {}, {})
    if not used.all():
        columns = {name: column.take(used) for name, column in columns.items()}
    values = {each: evaluate(each, columns, int(np.count_nonzero(used))) for each in model.expressions}
    values |= {each: as_labels(values[each]) for each in model.numbered}
    frame = Frame(used, dropped, columns, values)

    counted = _counted(frame, model)
    if not counted.all():
        used[used] = counted
        columns = {name: column.take(counted) for name, column in columns.items()}
        values = {each: value.take(counted) for each, value in values.items()}
        # With a subset, this count would describe a row set that no rule judges.
        frame = Frame(used, dropped + (0 if model.subset else int(np.count_nonzero(~counted))), columns, values)
    for each, value in values.items():
        if not isinstance(each, Name) and _is_undefined(value):
            raise BadInput(
                f"`{render(each)}` is infinite or undefined for some rows, as log(0) or a division by zero is. "
                "Change the term, or leave those rows out, as a study does with --subset."
            )
    return frame


def read_agreed(part: Part, model: Model, site: str, design: Design) -> Frame:
    """With the design's constants applied to the terms that take some."""
    frame = read_frame(part, model, site)
    for variable, agreed in zip(model.variables, design.variables, strict=True):
        if frame.rows and agreed.constants and is_adaptive(variable):
            frame.values[variable] = Numbers(columns_of(variable, list(agreed.constants), frame.numbers(variable)))
    return frame


def _is_undefined(value: Column) -> bool:
    return not np.isfinite(value.values).all() if isinstance(value, Numbers) else bool(value.missing().any())


def _counted(frame: Frame, model: Model) -> Flags:
    """Leaves out rows in which a term is missing, and rows of no weight, which must not fill a cell."""
    counted = np.ones(frame.rows, bool)
    for each in model.with_gaps:
        counted &= ~frame.values[each].missing()
    if model.weights:
        weights = frame.numbers(model.weights)
        if (weights < 0).any():
            raise BadInput(f"The weights `{render(model.weights)}` are negative for some rows. Use --subset.")
        counted &= weights > 0
    if model.terms.response_form == "cbind":
        successes, failures = (frame.numbers(each) for each in model.terms.response)
        if (successes < 0).any() or (failures < 0).any():
            names = ", ".join(map(render, model.terms.response))
            raise BadInput(f"`cbind({names})` holds negative counts. Give the successes, then the failures.")
        counted &= (successes != 0) | (failures != 0)
    return counted
