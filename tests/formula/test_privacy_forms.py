import pytest

from fedfit_common.formula import cut_points, is_plain, is_plain_subset, parse_expression, render

PLAIN = [
    "x", "log(x)", "log1p(x)", "sqrt(2*x)", "log(x + 1)", "log(a/b)", "I(x^2)", "I((x - 50)^3)", "I(a + b + 6)",
    "n - s", "I(a/b)", "I(1/x)", "I(x/10)", "I((x - 50)/10)", "I(-x)", "I(x > 0)", "I(x > 1 & x < 5)",
    "I(a == 'b')", "I(x %in% 1:3)", "factor(x)", "relevel(factor(x), ref = '2')", "cut(x, c(0, 1, Inf))",
    "ns(x, knots = 1, Boundary.knots = c(0, 2))", "pmin(x, 15)", "pmin(pmax(x - 15, 0), 10)",
]  # fmt: skip
NOT_PLAIN = [
    "exp(x)", "I(x^4)", "I(x^-2)", "I(2^x)", "I((x^2)^2)", "I(x*x)", "I(a*b)", "I(a > 1 & b > 1)", "I(a > b)",
    "I(1/(x - 20.3))", "I(1/(a - b))", "I(1/x/x)", "I(1/(1/x - 0.05))", "log((x - 20.3)^2)", "log(log(x))",
    "I(y * (x > 20))", "I((x > 1) - (x > 2))", "abs(x - 20.3)", "I(x %% 2)", "pmin(a, b)", "pmin(x - 1, 2 - x)",
    "factor(a + b)", "cut(exp(x), 1:2)", "I(y * exp(-1e6 * (x - 20.3)^2))",
]  # fmt: skip


@pytest.mark.parametrize("text", PLAIN + NOT_PLAIN)
def test_plain_forms(text):
    assert is_plain(parse_expression(text)) == (text in PLAIN)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("age >= 18 & (sex == 'f' | !smoker)", True),
        ("!is.na(x) & site %in% c('a', 'b')", True),
        ("a > b", False),
        ("a + b > 1", False),
        ("age > 18 & id %% 2 == 0", False),
        ("abs(x - 20.3) < 0.01", False),
    ],
)
def test_plain_subsets(text, plain):
    assert is_plain_subset(parse_expression(text)) == plain


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(x)", []),
        ("factor(x, 1:3, c('a', 'a', 'b'))", []),
        ("I(x > 1 & a %in% 1:2 | x > 1 | is.na(b))", ["x > 1", "a %in% 1:2", "is.na(b)"]),
        ("pmin(pmax(0, x - 15), 10)", ["pmax(0, x - 15) > 10", "x - 15 > 0"]),
        ("pmin(x, 1, 2)", ["x > 1", "x > 2"]),
        ("pmax(a | b, !x)", ["(a | b) > (!x)"]),
        ("abs(x - 2)", ["x - 2 > 0"]),
        ("cut(x, c(-Inf, -1, 2))", ["x > -1", "x > 2"]),
        ("cut(x, 1:3, include.lowest = TRUE)", ["x >= 1", "x > 2", "x > 3"]),
        ("cut(x, 1:3, include.lowest = TRUE, right = FALSE)", ["x >= 1", "x >= 2", "x > 3"]),
        ("ns(x, knots = 2, Boundary.knots = c(1, 3))", ["x < 1", "x > 2", "x > 3"]),
    ],
)
def test_cut_points(text, expected):
    points = cut_points(parse_expression(text))
    assert [render(point) for point in points] == expected
    assert points == tuple(map(parse_expression, expected))
