"""Model matrices and values against R's, as recorded by r_answers.R."""

import json
from pathlib import Path

import numpy as np
import pytest

from fedfit_common.columns import Kind, Labels, Numbers
from fedfit_common.formula import (
    declared_levels,
    evaluate,
    expand,
    model_columns,
    order_levels,
    parse_expression,
    parse_formula,
    render,
)

R = json.loads(Path(__file__).with_name("r_answers.json").read_text())
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def column_of(values):
    if isinstance(values[0], str):
        levels = tuple(dict.fromkeys(filter(None, values)))
        return Labels(np.array([levels.index(value) if value else -1 for value in values], dtype=np.int32), levels)
    return Numbers(np.array(values, dtype=float), logical=isinstance(values[0], bool))


def table(name):
    columns = {column: column_of(values) for column, values in R[name].items()}
    kinds = {
        name: Kind.TEXT if isinstance(column, Labels) else Kind.LOGICAL if column.logical else Kind.NUMBER
        for name, column in columns.items()
    }
    return columns, kinds, len(R[name]["x"])


def as_text(labels):
    return [labels.levels[code] if code >= 0 else None for code in labels.codes]


def model_matrix(terms):
    columns, kinds, rows = table("data")
    levels, parts = {}, []
    for index, variable in enumerate(terms.variables):
        column = evaluate(variable, columns, rows)
        if isinstance(column, Labels):
            levels[index] = order_levels(variable, column.levels, kinds)
            parts.append([np.array(as_text(column)) == level for level in levels[index]])
        elif column.logical:
            levels[index] = ("FALSE", "TRUE")
            parts.append([1 - column.values, column.values])
        else:
            parts.append(np.atleast_2d(column.values))
    layout = model_columns(terms, levels)
    return layout, np.array([np.prod([np.ones(rows), *(parts[v][p] for v, p in one.parts)], axis=0) for one in layout])


@pytest.mark.parametrize(("text", "expected"), R["models"].items(), ids=R["models"])
def test_model_matrix(text, expected):
    terms = expand(parse_formula(text), list(R["data"]))
    layout, matrix = model_matrix(terms)
    assert [terms.label(term) for term in terms.terms] == expected["labels"]
    assert [column.name for column in layout] == expected["names"]
    assert [column.term + 1 for column in layout] == expected["assign"]
    np.testing.assert_allclose(matrix @ np.sqrt(np.arange(matrix.shape[1]) + 2), expected["sums"], rtol=1e-12)


@pytest.mark.parametrize(("text", "expected"), R["expressions"].items(), ids=R["expressions"])
def test_expression(text, expected):
    columns, kinds, rows = table("gappy")
    expr = parse_expression(text)
    column = evaluate(expr, columns, rows)
    assert render(expr) == expected["text"]
    if expected["levels"]:
        assert as_text(column) == expected["values"]
        assert list(declared_levels(expr) or order_levels(expr, column.levels, kinds)) == expected["levels"]
    else:
        assert column.logical == expected["logical"]
        values = [np.nan if value == "NA" else float(value) for value in expected["values"]]
        np.testing.assert_allclose(column.values, values, rtol=1e-14)


@pytest.mark.parametrize("text", [*R["expressions"], "ns(x, knots = 1, Boundary.knots = c(0, 2))"])
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_wholly_missing_columns_suit_any_expression(text, rows):
    columns = dict.fromkeys(R["gappy"], Numbers(np.full(rows, np.nan)))
    assert evaluate(parse_expression(text), columns, rows).missing().shape == (rows,)
