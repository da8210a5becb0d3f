"""The groups within a site's rows: limits on their size, and the classes that a mixed model's sums tell apart."""

import zlib

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.frame import Frame, read_frame
from fedfit_client.design.people import People
from fedfit_client.tables import Table
from fedfit_client.tables.hashing import Hashes, mix, number_words
from fedfit_common.columns import Floats, Labels
from fedfit_common.maths.grouped import Groups
from fedfit_common.model import Model

# Sizes and patterns are counted in this many classes each, so that every site's counts line up.
CLASSES, EXACT_SIZES = 256, 192
# A rare pattern can share its class with a common one, but hardly in each of several hashings.
HASHINGS = 4


def within_limits(table: Table, model: Model, site: str, groups: Groups) -> Table:
    """`groups` has every row's. Only rows that the model could use count towards a group's size."""
    fewest, most = model.message.fewest_rows, model.message.most_rows
    if not (fewest or most):
        return table
    usable = np.flatnonzero(
        np.concatenate([np.zeros(0, bool), *(read_frame(each, model, site).used for each in table.parts)])
    )
    in_order = usable[np.argsort(groups[usable], kind="stable")]
    sizes = np.bincount(groups[usable])
    place = np.arange(len(usable)) - (np.cumsum(sizes) - sizes)[groups[in_order]]
    allowed = np.ones(table.rows, bool)
    allowed[in_order] = (sizes[groups[in_order]] >= fewest) & (place < (most or table.rows))
    return table.allowing(allowed)


def slope_hashes(frame: Frame, model: Model) -> Hashes:
    """For each row, a hash of its values in the terms that have a slope for each group."""
    hashes = np.ones(frame.rows, np.uint64)
    for index in group_slopes(model):
        if isinstance(value := frame.values[model.variables[index]], Labels):
            columns = [np.array([zlib.crc32(each.encode()) for each in value.levels], np.uint64)[value.codes]]
        else:
            columns = list(number_words(np.atleast_2d(value.values)))
        for each in columns:
            hashes = mix(mix(hashes) ^ each)
    return hashes


def group_slopes(model: Model) -> list[int]:
    """The variables that decide a group's weight in a linear mixed model, beside its size."""
    terms = [*each.terms for each in model.terms.random if not each.by_site and model.family.quadratic]
    return sorted({*term for term in terms})


def people_by_class(groups: Groups, people: People, hashes: Hashes | None) -> Floats:
    """A row of counts by the size of their group; and with slopes, more rows by its pattern of values."""
    sizes = np.bincount(groups)
    classes: list[NDArray[np.integer]] = [
        np.where(sizes < EXACT_SIZES, sizes, EXACT_SIZES + sizes % (CLASSES - EXACT_SIZES))
    ]
    if hashes is not None:
        patterns = np.zeros(len(sizes), np.uint64)
        np.add.at(patterns, groups, hashes)
        classes += [(patterns >> np.uint64(8 * byte)).astype(np.uint8) for byte in range(HASHINGS)]
    members = (np.unique(people * CLASSES + each[groups]) % CLASSES for each in classes)
    return np.array([np.bincount(each, minlength=CLASSES) for each in members], np.float64)
