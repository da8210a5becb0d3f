import pytest

from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, expand, formula_from_wire, formula_to_wire, model_columns, parse_formula, render


def terms_of(text, columns=()):
    return expand(parse_formula(text), columns)


def joined(operator, count):
    return operator.join(f"x{index}" for index in range(count))


def test_response_offsets_and_strata_are_set_apart():
    terms = terms_of("Surv(event = d, t) ~ a + offset(log(w)) + strata(site, g) + b - a")
    assert (terms.response_form, terms.response) == ("Surv", (Name("t"), Name("d")))
    assert (terms.variables, terms.terms) == ((Name("b"),), ((0,),))
    assert [render(offset) for offset in terms.offsets] == ["log(w)"]
    assert terms.strata == (Name("site"), Name("g"))


def test_dot_leaves_out_the_response_and_site():
    terms = terms_of("cbind(s, n - s) ~ .", ["s", "x", "site", "n"])
    assert (terms.response_form, terms.variables) == ("cbind", (Name("x"),))


def test_a_factor_of_one_level_gives_no_contrast():
    assert [column.name for column in model_columns(terms_of("y ~ a*x"), {0: ["only"]})] == ["(Intercept)", "x"]
    assert [column.name for column in model_columns(terms_of("y ~ 0 + a"), {0: ["only"]})] == ["aonly"]


def test_ten_thousand_terms():
    formula = parse_formula("y ~ " + joined(" + ", 10_000))
    assert formula_from_wire(formula_to_wire(formula)) == formula
    levels = dict.fromkeys(range(10_000), ("a", "b"))
    assert len(model_columns(expand(formula, []), levels)) == 10_001


@pytest.mark.parametrize(
    ("right", "advice"),
    [
        (f"({joined('+', 26)})^20", "too many terms"),
        (joined("*", 30), "too many terms"),
        (joined(":", 40), "at most 32"),
        (f"({joined('*', 11)}):({joined('*', 11)})", "too long"),
        ("x:offset(w)", "interaction"),
        ("x*strata(g)", "interaction"),
        ("x*1", "no terms"),
        ("x + y", "also a predictor"),
    ],
    ids=lambda text: text[:20],
)
def test_refused_expansions(right, advice):
    with pytest.raises(BadInput, match=advice):
        terms_of(f"y ~ {right}")


def test_columns_are_counted_before_they_are_built():
    levels = dict.fromkeys(range(4), tuple(map(str, range(1000))))
    with pytest.raises(BadInput, match="20,000 columns, and `a:b:c:d`"):
        model_columns(terms_of("y ~ a + a:b:c:d"), levels)
