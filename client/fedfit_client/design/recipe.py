"""How one part of a table becomes row blocks under the agreed design."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby

import numpy as np

from fedfit_client.design.cohort import agreed_codes
from fedfit_client.design.frame import Frame, read_agreed
from fedfit_client.tables import Part
from fedfit_common.columns import Codes, Floats, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, render
from fedfit_common.formula.evaluation import exact_codes
from fedfit_common.maths.block import Block, Dummies
from fedfit_common.model import Model
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Design

# A term made of factors alone is kept as codes from this many columns on.
FEWEST_CODED_COLUMNS = 6
# Large enough that Python's share of a pass is small, and small enough for the processor's last cache.
BLOCK_CELLS = 2**19


class Recipe:
    """Model column l is U[:, place[l]] + shift[l]. U starts with a column of ones.

    The shift is a typical value of the column here, so that cross products lose no digits to a large mean.
    """

    def __init__(self, model: Model, site: str, design: Design, first: Part) -> None:
        """`first` is a part with rows that the model uses."""
        self.model, self._site, self.design = model, site, design
        self.columns = model.columns(design)
        self._dense: list[ModelColumn] = []
        self._coded: list[list[ModelColumn]] = []
        for term, group in groupby(self.columns, lambda column: column.term):
            columns = list(group)
            factors = all(design.variables[index].kind == VARIABLE_KIND_FACTOR for index, _ in columns[0].parts)
            if factors and len(columns) >= FEWEST_CODED_COLUMNS:
                self._coded.append(columns)
            elif term >= 0:
                self._dense += columns
        stored = [*self._dense, *(*columns for columns in self._coded)]
        places = {column: place for place, column in enumerate(stored, 1)}
        self.place = np.array([places.get(column, 0) for column in self.columns], np.intp)
        self.width = 1 + len(stored)
        self._strata: dict[tuple[object, ...], int] = {}
        frame = read_agreed(first, model, site, design)
        samples = (np.sort(values) for values in self._dense_values(frame, self._codes(frame), slice(101)))
        self._shifts = np.zeros(self.width)
        self._shifts[1 : 1 + len(self._dense)] = [values[len(values) // 2] for values in samples]
        self.shift = self._shifts[self.place]

    @property
    def row_bytes(self) -> int:
        model = self.model
        numbers = len(self._dense) + bool(self._dense) + 1 + bool(model.weights) + bool(model.terms.offsets)
        numbers += 2 * (len(model.terms.response) - 1)
        return 8 * numbers + sum(np.min_scalar_type(len(columns)).itemsize for columns in self._coded)

    def blocks(self, part: Part, start: int) -> Iterator[Block]:
        """`start` is the place of the part's first used row among all that the site uses."""
        model, frame = self.model, read_agreed(part, self.model, self._site, self.design)
        codes, ones = self._codes(frame), np.broadcast_to(1.0, (1, frame.rows))
        y, trials = self._outcome(frame, codes)
        weight = frame.numbers(model.weights) if model.weights else ones[0]
        offsets = [frame.numbers(each) for each in model.terms.offsets]
        whole = Block(
            ones,
            tuple(self._dummies(columns, codes) for columns in self._coded),
            y,
            weight if trials is None else weight * trials,
            reduce(np.add, offsets) if offsets else None,
            trials,
            slice(start, start + frame.rows),
            self._survival(frame) if model.terms.response_form == "Surv" else None,
        )
        size = min(max(BLOCK_CELLS // (1 + len(self._dense)), 4096), 32768)
        for rows in (slice(at, at + size) for at in range(0, frame.rows, size)):
            block = whole.take(rows)
            if self._dense:
                block = replace(block, dense=np.empty((1 + len(self._dense), len(block.y))))
                block.dense[0] = 1
                for place, values in enumerate(self._dense_values(frame, codes, rows), 1):
                    np.subtract(values, self._shifts[place], out=block.dense[place])
            yield block

    def _codes(self, frame: Frame) -> dict[int, Codes]:
        factors = (i for i, variable in enumerate(self.design.variables) if variable.kind == VARIABLE_KIND_FACTOR)
        return {index: self._agreed_codes(frame, index) for index in factors}

    def _dense_values(self, frame: Frame, codes: dict[int, Codes], rows: slice) -> Iterator[Floats]:
        def piece(index: int, level: int) -> Floats:
            if index in codes:
                return np.asarray(codes[index][rows] == level, np.float64)
            value = frame.values[self.model.variables[index]]
            assert isinstance(value, Numbers)
            return np.asarray(value.values[rows] if value.values.ndim == 1 else value.values[level, rows])

        return (reduce(np.multiply, (piece(*part) for part in column.parts)) for column in self._dense)

    def _agreed_codes(self, frame: Frame, index: int) -> Codes:
        codes = agreed_codes(frame.values[self.model.variables[index]], self.design.variables[index])
        if codes.min() < 0:
            raise BadInput(f"The design lacks a level of `{render(self.model.variables[index])}`.")
        return codes

    def _dummies(self, columns: Sequence[ModelColumn], codes: dict[int, Codes]) -> Dummies:
        variables = [index for index, _ in columns[0].parts]
        table = np.full(
            [len(self.design.variables[index].levels) for index in variables],
            len(columns),
            np.min_scalar_type(len(columns)),
        )
        for code, column in enumerate(columns):
            table[tuple(level for _, level in column.parts)] = code
        return Dummies(table[tuple(codes[index] for index in variables)], len(columns))

    def _survival(self, frame: Frame) -> Floats:
        """A number for each row's stratum that is the same in every part, and its times."""
        terms, stratum = self.model.terms, np.zeros(frame.rows, np.intp)
        names: list[tuple[object, ...]] = [()]
        for value in (exact_codes(frame.values[each], each) for each in terms.strata):
            levels, codes = (
                np.unique(value.values, return_inverse=True)
                if isinstance(value, Numbers)
                else (value.levels, value.codes)
            )
            seen, stratum = np.unique(stratum * len(levels) + codes, return_inverse=True)
            names = [(*names[each // len(levels)], levels[each % len(levels)]) for each in seen.tolist()]
        numbers = np.array([self._strata.setdefault(name, len(self._strata)) for name in names], np.float64)
        return np.stack([numbers[stratum], *map(frame.numbers, terms.response[:-1])])

    def _outcome(self, frame: Frame, codes: dict[int, Codes]) -> tuple[Floats, Floats | None]:
        """The outcome, and for cbind() the trials."""
        model = self.model
        if model.terms.response_form == "cbind":
            successes, failures = (frame.numbers(each) for each in model.terms.response)
            return successes / (successes + failures), successes + failures
        index, response = len(model.variables) - 1, model.terms.response[-1]
        levels = self.design.variables[index].levels
        if index in codes:
            return np.ones(frame.rows) if len(levels) == 1 else codes[index].astype(np.float64), None
        y = model.family.coded(frame.numbers(response), levels)
        if not model.family.allows(y).all():
            raise BadInput(
                f"The outcome `{render(response)}` is out of range for some rows: "
                f"in the {model.family.name} family it must be {model.family.outcome_range}."
            )
        return y, None
