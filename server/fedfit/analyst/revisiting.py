"""Studies that take a stored fit back to the sites."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from fedfit.analysis import names
from fedfit.results.fit import Fit
from fedfit.results.heterogeneity import Heterogeneity
from fedfit.results.validation import LeaveOneOut, Validation
from fedfit_common.errors import BadInput, FedfitError, NoFit, Refused
from fedfit_common.formula import Formula, expand, formula_to_wire, names_in, parse_expression, parse_formula, to_wire
from fedfit_common.model import SITE
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.validation_pb2 import HeterogeneityTask, ValidationTask

if TYPE_CHECKING:
    from fedfit.consortium import Consortium, Progress

BOUND = "A site that is too small alone is bound to its partners, and they release these columns only together."
WHY_BOUND = (
    "This needs each site's own sums. An earlier study, often `describe --by`, had a cell too small at one site, and "
    "released totals in which partner sites hid it. A partner's own sums could be subtracted from those totals.\n"
    "What to do: fit a model without the bound columns, or go on with pooled results, such as `validate` without "
    "--leave-one-out. The sites' operators can accept the risk with `fedfit-site lift`. In a rehearsal, use a new "
    "--home and run this step first; a later study that needs partners is then the one refused."
)


class Rows(TypedDict, total=False):
    """Where to go in place of the fit's own rows, and how long to wait. None keeps the fit's."""

    sites: str | Sequence[str] | None
    subset: str | None
    table: str | None
    timeout: float | None


def validate(consortium: "Consortium", fit: Fit, progress: "Progress | None", **rows: Unpack[Rows]) -> Validation:
    analysis = _again(fit, rows)
    if _uses_site(fit) and (strangers := sorted(set(analysis.sites) - set(fit.result.sites))):
        raise BadInput(f"The fit has a `site` term, and no coefficient for {strangers[0]}. Fit it without that term.")
    analysis.design.CopyFrom(fit.result.design)
    coefficients, theta = encode(np.nan_to_num(fit.estimates)), fit.figures.get("theta")
    analysis.validation.CopyFrom(
        ValidationTask(fit=fit.study, coefficients=coefficients, scale=theta, fitted_at=fit.result.sites)
    )
    return Validation(consortium.run(analysis, progress))


def leave_one_out(consortium: "Consortium", fit: Fit, progress: "Progress | None", **rows: Unpack[Rows]) -> LeaveOneOut:
    """Two studies for each site: the same analysis at the others, then its validation at that one."""
    from fedfit.tasks.validation import check_family

    check_family(fit.loss.family)
    if _uses_site(fit):
        raise BadInput("A site that is left out has no coefficient. Fit the model without `site`, and validate that.")
    if len(fit.result.sites) < 2:
        raise BadInput("Leaving one site out needs a fit to 2 or more sites. Add sites to the fit.")
    found: dict[str, Validation | FedfitError] = {}
    for site in names(rows.get("sites")) or fit.result.sites:
        if site in _bound(fit):
            found[site] = Refused(BOUND, by={site: "binding"})
            continue
        analysis = Analysis()
        analysis.CopyFrom(fit.result.analysis)
        analysis.sites[:] = [each for each in fit.result.sites if each != site]
        analysis.lead = "" if analysis.lead == site else analysis.lead
        analysis.timeout_seconds = rows.get("timeout") or analysis.timeout_seconds
        try:
            others = Fit(consortium.run(analysis, progress))
            found[site] = validate(consortium, others, progress, **(rows | Rows(sites=[site])))
        except (BadInput, NoFit, Refused) as error:
            found[site] = error
    outcome = LeaveOneOut(fit.formula, found)
    if not outcome.validations:
        reasons = "\n".join(f"{site}: {why.splitlines()[0]}" for site, why in outcome.failures.items())
        kind = next(type(each) for each in found.values() if isinstance(each, FedfitError))
        bound = any(isinstance(each, Refused) and "binding" in each.by.values() for each in found.values())
        advice = WHY_BOUND if bound else "What to do: validate at all the sites together."
        raise kind(f"No site could be left out.\n{reasons}\n{advice}")
    return outcome


def heterogeneity(
    consortium: "Consortium", fit: Fit, progress: "Progress | None", **rows: Unpack[Rows]
) -> Heterogeneity:
    if fit.result.analysis.HasField("penalty"):
        raise BadInput("Estimates by site need standard errors. Fit the model without --penalty.")
    analysis = _again(fit, rows)
    analysis.model.formula.CopyFrom(formula_to_wire(_without_site_term(fit)))
    analysis.se = "robust" if fit.result.se == "robust" else ""
    analysis.heterogeneity.CopyFrom(HeterogeneityTask(fit=fit.study, scale=fit.figures.get("theta")))
    refusal = Refused(BOUND, by=dict.fromkeys(set(_bound(fit)) & set(analysis.sites), "binding"))
    rules: dict[str, str] = {}
    while True:
        rules |= refusal.by
        analysis.heterogeneity.withheld_by[:] = sorted(rules)
        analysis.sites[:] = [each for each in analysis.sites if each not in rules]
        if len(analysis.sites) < 2 and rules:
            raise Refused(_too_few(rules, refusal), by=rules)
        try:
            return Heterogeneity(consortium.run(analysis, progress))
        except Refused as error:
            if not error.by.keys() & set(analysis.sites):
                raise
            refusal = error


def _too_few(rules: Mapping[str, str], last: Refused) -> str:
    lines = [f"Fewer than 2 sites may show a fit of their own, as {', '.join(sorted(rules))} may not."]
    # A site's own remedy for a binding is to include its partners, which cannot help here.
    only_bound = set(last.by.values()) == {"binding"}
    lines += [line for line in str(last).splitlines() if not (only_bound and line.startswith("What to do"))]
    return "\n".join(lines + [WHY_BOUND] * ("binding" in rules.values()))


def _again(fit: Fit, rows: Rows) -> Analysis:
    for name in rows.keys() - Rows.__annotations__.keys():
        raise BadInput(f"There is no option `{name}` here. The options are {', '.join(Rows.__annotations__)}.")
    before, timeout = fit.result.analysis, rows.get("timeout")
    analysis = Analysis(
        model=before.model,
        method="newton",
        level=before.level,
        sites=names(rows.get("sites")) or fit.result.sites,
        timeout_seconds=before.timeout_seconds if timeout is None else timeout,
    )
    analysis.model.folds, analysis.model.table = 0, rows.get("table") or before.model.table
    if subset := rows.get("subset"):
        analysis.model.subset.CopyFrom(to_wire(parse_expression(subset)))
    return analysis


def _without_site_term(fit: Fit) -> Formula:
    """Each site's own intercept takes its place. The shorter spelling is used where it means the same."""
    if SITE not in map(fit.model.terms.label, fit.model.terms.terms):
        return parse_formula(fit.formula)
    exact, dot = parse_formula(f"{fit.formula} - {SITE} + 1"), fit.result.design.dot
    shorter = parse_formula(re.sub(rf" \+ {SITE}(?= \+|$)", "", fit.formula))
    return shorter if expand(shorter, dot) == expand(exact, dot) else exact


def _uses_site(fit: Fit) -> bool:
    return any(SITE in names_in(each) for each in fit.model.terms.variables)


def _bound(fit: Fit) -> list[str]:
    """Asking these sites for their own sums could only be refused."""
    return sorted({site for each in fit.result.bindings for site in each.sites})
