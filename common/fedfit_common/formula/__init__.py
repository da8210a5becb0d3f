"""R's model formulas: parsed, checked, sent, expanded and evaluated without running any code of the analyst's."""

from fedfit_common.formula.contrasts import ModelColumn, model_columns
from fedfit_common.formula.evaluation import evaluate
from fedfit_common.formula.levels import declared_levels, order_levels
from fedfit_common.formula.missing import has_gaps, required_names
from fedfit_common.formula.parser import parse_expression, parse_formula
from fedfit_common.formula.plain import is_plain, is_plain_subset
from fedfit_common.formula.rendering import render
from fedfit_common.formula.row_sets import cut_points
from fedfit_common.formula.suggestions import suggest
from fedfit_common.formula.syntax import Expr, Formula, Name, names_in
from fedfit_common.formula.terms import Terms, expand
from fedfit_common.formula.wire import formula_from_wire, formula_to_wire, from_wire, to_wire

__all__ = [
    "Expr",
    "Formula",
    "ModelColumn",
    "Name",
    "Terms",
    "cut_points",
    "declared_levels",
    "evaluate",
    "expand",
    "formula_from_wire",
    "formula_to_wire",
    "from_wire",
    "has_gaps",
    "is_plain",
    "is_plain_subset",
    "model_columns",
    "names_in",
    "order_levels",
    "parse_expression",
    "parse_formula",
    "render",
    "required_names",
    "suggest",
    "to_wire",
]
