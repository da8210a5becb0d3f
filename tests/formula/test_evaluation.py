import numpy as np
import pytest

from fedfit_common.columns import Kind, Labels, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula import declared_levels, evaluate, order_levels, parse_expression

COLUMNS = {
    "age": Numbers(np.array([47.25, np.nan])),
    "town": Labels(np.array([0, -1], dtype=np.int32), ("Secretville",)),
}


def value_of(text):
    return evaluate(parse_expression(text), COLUMNS, 2)


def test_a_bare_name_is_not_copied():
    assert value_of("age") is COLUMNS["age"]


def test_constants_fill_the_rows():
    assert value_of("1 + 2").values.tolist() == [3, 3]
    assert value_of("'a'").codes.tolist() == [0, 0]


def test_a_spline_of_a_missing_value_is_missing():
    basis = value_of("ns(age, knots = c(30, 40), Boundary.knots = c(20, 45))")
    assert basis.values.shape == (3, 2)
    assert basis.missing().tolist() == [False, True]


@pytest.mark.parametrize(
    "text",
    [
        "town + 1", "log(town)", "!town", "town > 50", 'age == "a"', "town %in% 1:2", 'age %in% "a"',
        "cut(town, 1:2)", "factor(age) * 2", 'factor(age) > "1"',
    ],
)  # fmt: skip
def test_type_errors_name_the_expression_and_no_value(text):
    with pytest.raises(BadInput) as raised:
        value_of(text)
    assert f"`{text}`" in str(raised.value)
    assert "Secretville" not in str(raised.value)
    assert "47" not in str(raised.value)


def test_an_unknown_column_gets_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean `age`"):
        value_of("Age > 1")


def test_levels_sort_by_the_kind_of_their_column():
    expr, found = parse_expression("factor(x)"), ["10", "9", "-1", "9"]
    assert declared_levels(expr) is None
    assert order_levels(expr, found, {"x": Kind.NUMBER}) == ("-1", "9", "10")
    assert order_levels(expr, found, {"x": Kind.TEXT}) == ("-1", "10", "9")


@pytest.mark.parametrize(("ref", "advice"), [('"c"', "not among"), ("3", "position")])
def test_the_reference_must_be_found(ref, advice):
    with pytest.raises(BadInput, match=advice):
        order_levels(parse_expression(f"relevel(x, ref = {ref})"), ["a", "b"], {})
