"""Holds the coordinator to the study that the site accepted."""

import math

from fedfit_client.design.cohort import Cohort
from fedfit_client.design.engines import Engine
from fedfit_client.release.authorisation import forbidden
from fedfit_client.release.evidence import Term
from fedfit_client.release.policy import Policy
from fedfit_client.release.rules import Breach
from fedfit_common.errors import BadInput
from fedfit_common.model import SITE
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_FACTOR, Analysis
from fedfit_common.wire.v1.rounds_pb2 import Agreement, Compute, Needs


def check_engine(engine: Engine, analysis: Analysis) -> None:
    """A cluster only sums over blocks. It keeps no number for each row, and never gathers the rows."""
    method, family = analysis.method, analysis.model.family
    if engine.scheduler and (
        family == "cox" or method in ("cocoa", "block-admm") or (method, family) == ("admm", "quantile")
    ):
        remedy = "Ask its operator for the threads engine" if family == "cox" else "Use --method newton"
        raise BadInput(f"The site runs on a Dask cluster, where {method} cannot fit the {family} family. {remedy}.")


def check_agreement(policy: Policy, needs: Needs, agreement: Agreement, roster: set[str]) -> None:
    if agreement.matrices and (needs.vectors_only or not policy.matrices):
        raise forbidden("matrices", "the study", "the site did not agree to send matrices")
    if agreement.lead and not (needs.lead and agreement.lead in roster):
        raise BadInput("The agreement names a lead site that the study did not ask for.")


def check_design(policy: Policy, cohort: Cohort, agreement: Agreement) -> None:
    own, cell = cohort.variables(), policy.min_cell
    if len(agreement.design.variables) != len(own):
        raise BadInput("The design does not match the formula.")
    for index, (mine, agreed) in enumerate(zip(own, agreement.design.variables, strict=True)):
        term = Term.of([cohort.model.variables[index]])
        if (index in cohort.factors) != (agreed.kind == VARIABLE_KIND_FACTOR):
            raise BadInput(f"The design gives `{term.label}` another type than it has here.")
        if index not in cohort.factors or set(mine.levels) <= set(agreed.levels):
            continue
        if term.columns == {SITE}:
            reason = f"one of its levels or cells has fewer than {cell} rows"
            raise Breach("cells", term, reason, "leave this site out with --sites, or drop the term")
        reason = f"it has a level that no site may name, since none has {cell} rows of it"
        remedy = "declare the levels, as in factor(x, levels = c(1, 2, 3)), and merge rare ones with labels =; "
        remedy += "if it may be a typing error, ask the site's operator"
        raise Breach("level names", term, reason, remedy)


class VectorBudget:
    """For a study without matrices: none leaves, whole or as enough vectors to rebuild it from too few rows."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._vectors = policy, 0

    def spend(self, compute: Compute, p: int, rows: float) -> None:
        # A stack of gradients may happen to be square.
        if any(
            each.symmetric or (each.shape[-2:] == [p, p] and each.name != "gradient") for each in compute.quantities
        ):
            raise forbidden("matrices", "the request", "the site did not agree to send matrices")
        self._vectors += sum(math.prod(each.shape) // p for each in compute.quantities)
        if self._vectors >= p and rows < self._policy.rows_per_column * p:
            reason = "its vectors would add up to a matrix, for which there are too few rows"
            raise Breach("columns", Term("the model", frozenset()), reason, "use fewer --rounds, --draws or terms")
