"""Weighted moments and extremes of the model's columns, outcome and offset at this site."""

import math
import operator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.matrix import Matrix
from fedfit_client.design.rows import Rows
from fedfit_common.columns import Floats
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import Outcome
from fedfit_common.statistics.workspace import OUTCOME, Moments

NEGLIGIBLE = 0.01
COLUMNS_AT_ONCE = 16


def measure(matrix: Matrix) -> Moments:
    rows, family, levels = (
        Rows(matrix, Basis.raw(len(matrix.columns))),
        matrix.cohort.model.family,
        len(matrix.layout.levels),
    )
    order = np.concatenate([matrix.place, [matrix.width, matrix.width + 1, 0]])
    shift = np.concatenate([matrix.shift, np.zeros(3)])

    def extras(block: Block) -> Floats:
        return np.stack([block.y, block.offset_or_zeros])

    def sums(block: Block) -> Floats:
        classes = [np.count_nonzero(each) for each in family.classes(block.y)]
        by_level = np.bincount(block.y.astype(np.intp), block.weight, levels) if levels else np.zeros(0)
        return np.concatenate([block.cross(block.weight), extras(block) @ block.weight, classes, by_level])

    totals: Floats = rows.fold(sums, operator.add)
    weight = float(totals[0])
    inner_mean = totals[: matrix.width + 2] / weight
    inner_shift = np.zeros_like(inner_mean)
    inner_shift[order] = shift

    def spread(block: Block) -> Floats:
        weighted = block.weight.min() < block.weight.max()
        dense = len(block.dense)
        pieces = [(block.dense, slice(dense)), (extras(block), slice(-2, None))]
        found = np.zeros((3, matrix.width + 2))
        if block.dummies:
            place, mean = slice(dense, -2), inner_mean[dense:-2]
            inside = block.cross(block.weight)[dense:]
            heaviest = np.concatenate([_heaviest(block, index) for index in range(len(block.dummies))])
            squares = inside * (1 - mean) ** 2 + np.maximum(block.weight.sum() - inside, 0) * mean**2
            found[:, place] = squares, heaviest * (1 - mean) ** 2, heaviest
        for values, place in pieces:
            centred = values - inner_mean[place, None]
            centred *= centred
            found[0, place] = centred @ block.weight
            if weighted:
                raw = (values + inner_shift[place, None]) ** 2
                found[1:, place] = (centred * block.weight).max(axis=1), (raw * block.weight).max(axis=1)
            else:
                ends = np.stack([values.min(axis=1), values.max(axis=1)])
                about = np.stack([inner_mean[place], -inner_shift[place]])[:, None]
                found[1:, place] = ((ends - about) ** 2).max(axis=1) * block.weight[0]
        return found

    found = rows.fold(spread, lambda a, b: np.concatenate([a[:1] + b[:1], np.maximum(a[1:], b[1:])]))[:, order]
    mean = inner_mean[order] + shift
    squares = np.stack([found[0], found[0] + weight * mean**2])
    largest = found[1:] if matrix.cohort.people is None else _largest_by_person(rows, mean, squares, found[1:])
    classes, level_weights = np.split(totals[matrix.width + 2 :], [len(family.classes(np.zeros(0)))])
    outcome = Outcome(weight, float(mean[OUTCOME]), math.sqrt(squares[0, OUTCOME] / weight), level_weights / weight)
    one_column = replace(rows, basis=replace(rows.basis, kept=rows.basis.kept[:1]))  # the null model needs no more
    return Moments(weight, mean, squares, largest, classes, outcome, *family.measure(one_column, outcome))


def _largest_by_person(rows: Rows, mean: Floats, squares: Floats, by_row: Floats) -> Floats:
    """A bound will do where it is a negligible share of the sum."""
    people = rows.matrix.cohort.people
    assert people is not None
    largest, count = by_row * np.bincount(people).max(), people.max() + 1
    doubtful = np.flatnonzero((largest > NEGLIGIBLE * squares).any(axis=0))

    def totals(columns: NDArray[np.intp], block: Block) -> Floats:
        ones = np.ones_like(block.y)
        x = np.vstack([rows.columns(block), block.y, block.offset_or_zeros, ones])[columns]
        terms = block.weight * np.stack([x - mean[columns, None], x]) ** 2
        return np.array([[np.bincount(people[block.span], each, count) for each in about] for about in terms])

    for start in range(0, len(doubtful), COLUMNS_AT_ONCE):
        some = doubtful[start : start + COLUMNS_AT_ONCE]
        largest[:, some] = rows.fold(partial(totals, some), operator.add).max(axis=-1)
    return np.asarray(largest)


def _heaviest(block: Block, index: int) -> Floats:
    dummies = block.dummies[index]
    heaviest = np.zeros(dummies.width + 1)
    np.maximum.at(heaviest, dummies.codes, block.weight)
    return heaviest[:-1]
