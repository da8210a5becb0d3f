from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedfit_common.columns import Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula import (
    Name,
    cut_points,
    evaluate,
    expand,
    formula_from_wire,
    formula_to_wire,
    from_wire,
    is_plain,
    model_columns,
    parse_expression,
    parse_formula,
    render,
    to_wire,
)
from fedfit_common.formula.syntax import Number, Text
from fedfit_common.wire import Expression

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

leaves = st.one_of(
    st.text(min_size=1, max_size=4).filter(lambda name: name != ".").map(Name),
    st.text(max_size=4).map(Text),
    st.floats(min_value=0).map(Number),
)
operators = st.sampled_from(["+", "-", "*", "/", "^", "%%", "&", "|"])
texts = st.recursive(
    leaves.map(render) | st.sampled_from(["x", "TRUE"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, operators, inner),
        st.builds(str.format, st.sampled_from(["-{}", "!{}", "({})", "abs({})", "cut({}, breaks = -1:2)"]), inner),
        st.builds(str.format, st.sampled_from(["(({}) < ({}))", "pmin({}, {})"]), inner, inner),
    ),
    max_leaves=8,
)
PIECES = ["x", "z", ".", "1", "0", "'a'", "log(", "factor(", "c(", "I(", "levels =", "%in%", *"()+-*/:^,!>|~`"]


@quick
@given(leaves)
def test_any_name_text_or_number_survives_rendering(leaf):
    assert parse_expression(render(leaf)) == leaf


@quick
@given(texts)
def test_expressions_and_their_cut_points_survive_text_and_wire(text):
    expr = parse_expression(text)
    for tree in (expr, *cut_points(expr)):
        assert parse_expression(render(tree)) == tree
        assert from_wire(Expression.FromString(to_wire(tree).SerializeToString())) == tree


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_works_or_is_bad_input(pieces):
    try:
        formula = parse_formula("y ~ " + " ".join(pieces))
    except BadInput:
        return
    assert formula_from_wire(formula_to_wire(formula)) == formula
    with suppress(BadInput):
        terms = expand(formula, ["x", "z"])
        model_columns(terms, {})
        for variable in terms.variables:
            is_plain(variable)
            evaluate(variable, dict.fromkeys("xz", Numbers(np.arange(3.0))), 3)


X = {"name": "x"}
MALFORMED = {
    "empty": [],
    "no kind": [{}],
    "two roots": [X, X],
    "no operand": [{"unary": "-"}],
    "empty name": [{"name": ""}],
    "not a number": [{"number": float("nan")}],
    "unknown operator": [X, X, {"chain": {"operators": ["$"]}}],
    "no operator": [X, {"chain": {}}],
    "mixed precedence": [X, X, X, {"chain": {"operators": ["+", "*"]}}],
    "reads otherwise": [X, X, {"chain": {"operators": ["+"]}}, X, {"chain": {"operators": ["*"]}}],
    "unknown function": [X, {"call": {"function": "system", "keywords": [""]}}],
    "too deep": [X, *[{"unary": "-"}] * 5000],
}


@pytest.mark.parametrize("nodes", MALFORMED.values(), ids=MALFORMED)
def test_malformed_messages_are_refused(nodes):
    with pytest.raises(BadInput):
        from_wire(Expression(nodes=nodes))
