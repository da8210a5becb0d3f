import pytest

from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, names_in, parse_expression, parse_formula, render, suggest

# The place that the message must mark is written as @.
MISTAKES = {
    "@": "missing here",
    "y + x@": "needs a ~",
    "y @= x": "needs a ~",
    "@~ x": "needs a response",
    "@'y' ~ x": "must use a column",
    "y ~ x +@": "missing here",
    "y ~ x @~ z": "only one",
    "y ~ blood @pressure": "backticks",
    "y ~ log@(x": "never closed",
    "y ~ x@)": "closes nothing",
    "y ~ @`x": "never closed",
    "y ~ @``": "cannot be empty",
    "y ~ d@$x": "no meaning",
    "y ~ I(a == @\u201cb\u201d)": "straight quotes",
    "y ~ I(a == '@\\q')": "escape",
    "y ~ @\udce9": "Unicode",
    "y ~ @facter(x)": "Did you mean `factor`?",
    "y ~ @system('ls')": "The functions are abs,",
    "y ~ poly(x, @11)": "from 1 to 10",
    "y ~ log(@scale(x))": "outside any other function",
    "y ~ splines@::ns(x)": "package",
    "y ~ x + 1 @| site": "needs parentheses",
    "y ~ x + (1 | a@/b)": "not supported",
    "y ~ x + @2": "0 and 1",
    "y ~ (a + b)^@1.5": "whole number",
    "y ~ I(a @&& b)": "Use &",
    "y ~ I(a = @1)": "Use ==",
    "y ~ I(a @%/% 2)": "%% and %in%",
    "y ~ I(1 < x @< 2)": "chained",
    "y ~ I(x == @NA)": "is.na",
    "y ~ I(a@:b)": "range",
    "y ~ I(x %in% @z)": "Constants",
    "y ~ I(x %in% 1@:1e9)": "at most 10,000",
    "y ~ I(x %in% 1:@Inf)": "whole numbers",
    "y ~ x %in% @c(1, 2)": "I(x %in% c(...))",
    "y ~ log(@.)": "`.`",
    "y ~ @log()": "needs `x`",
    "y ~ log(x, @2)": "too many",
    "y ~ @pmin(x)": "2 to 16",
    "y ~ factor(x, level = @2)": "Did you mean `levels`?",
    "y ~ factor(x, levels = 1, levels = @2)": "twice",
    "y ~ factor(x, labels = @c('a', 'b'))": "needs `levels`",
    "y ~ factor(x, @c(1, 1))": "listed twice",
    "y ~ factor(x, 1:3, @c('a', 'b'))": "each of the 3 levels",
    "y ~ @relevel(x)": "reference level",
    "y ~ relevel(x, ref = @0)": "position",
    "y ~ relevel(factor(x, 1:2), ref = @'3')": "not among",
    "y ~ cut(x, @3)": "the breaks themselves",
    "y ~ cut(x, @c('a', 'b'))": "Numbers",
    "y ~ cut(x, 1:3, right = @F)": "TRUE or FALSE",
    "y ~ @ns(x, df = 3, knots = 2)": "`df`, or else knots",
    "y ~ @ns(x, knots = 1)": "boundary knots",
    "y ~ ns(x, knots = @5, Boundary.knots = 0:1)": "between",
    "y ~ log(@ns(x, Boundary.knots = 0:1))": "outside any other function",
    "y ~ @Surv(t, d)": "whole response",
    "Surv(a, b, c, @d) ~ x": "Surv(time, time2, event)",
    "y ~ I(@offset(x))": "term of its own",
}


@pytest.mark.parametrize(("marked", "advice"), MISTAKES.items(), ids=map(ascii, MISTAKES))
def test_a_mistake_is_explained_and_marked(marked, advice):
    with pytest.raises(BadInput) as raised:
        parse_formula(marked.replace("@", ""))
    message, _, mark = str(raised.value).split("\n")
    assert advice in message
    assert mark.index("^") - 2 == marked.index("@")


def test_a_long_formula_is_shown_around_its_mistake():
    with pytest.raises(BadInput) as raised:
        parse_formula("y ~ " + "x +\n" * 500 + "lg(x)" + " + x" * 500)
    _, line, mark = str(raised.value).split("\n")
    assert len(line) < 120
    assert line[mark.index("^") :].startswith("lg(x)")


@pytest.mark.parametrize(
    ("start", "repeated", "count", "advice"),
    [
        ("", "(", 5000, "deeply"),
        ("", "-", 5000, "deeply"),
        ("", "log(", 5000, "deeply"),
        ("", "x^", 5000, "deeply"),
        ("", "x %% ", 50_000, "deeply"),
        ("", "x+", 150_000, "too long"),
        ("", "x", 1_000_001, "too long"),
        ("x", " %in% 1:9999 | x", 30, "too many values"),
    ],
)
def test_excess_is_refused(start, repeated, count, advice):
    with pytest.raises(BadInput, match=advice):
        parse_expression(start + repeated * count + "x")


def test_rendering_keeps_every_digit_and_hides_no_character():
    assert render(parse_expression("x > 0.30000000000000004")) == "x > 0.30000000000000004"
    assert render(Name("a\x1b[2J`\n")) == "`a\\u001b[2J\\`\\n`"
    assert render(Name("TRUE")) == "`TRUE`"
    assert render(Name("größe")) == "größe"


def test_names_come_once_in_order():
    assert names_in(parse_formula("log(y) ~ . + b:factor(a, levels = 1:2) + I(b > y)")) == ("y", "b", "a")


def test_suggestions():
    assert suggest("AGE", ["sex", "age"]) == suggest("aeg", ["sex", "age"]) == " Did you mean `age`?"
    assert suggest("weight", ["sex", "age"]) == ""
