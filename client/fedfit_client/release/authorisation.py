"""Whether a study may start here: the rules that look at the request, and not at the rows."""

from collections.abc import Iterator

from fedfit_client.release.desk import Desk
from fedfit_client.release.evidence import Term
from fedfit_client.release.policy import Policy
from fedfit_client.release.rules import ASK_OPERATOR, Breach
from fedfit_common.formula import is_plain, is_plain_subset, render
from fedfit_common.model import Model, describe
from fedfit_common.wire.arrays import digest
from fedfit_common.wire.v1.rounds_pb2 import Open


class MustWait(Exception):
    """The argument is the reason."""


def forbidden(rule: str, label: str, reason: str, remedy: str = ASK_OPERATOR) -> Breach:
    return Breach(rule, Term(label, frozenset()), reason, remedy, from_data=False)


def check_allowed(policy: Policy, request: Open) -> None:
    method = request.analysis.method
    if policy.analysts is not None and request.analyst not in policy.analysts:
        raise forbidden("analysts", request.analyst, "the site does not serve this analyst")
    if policy.methods is not None and method not in policy.methods:
        raise forbidden("methods", method, "the site does not run it", f"use --method {' or '.join(policy.methods)}")
    if request.needs.matrices and not policy.matrices:
        remedy = f"use a --method that sends only vectors, or {ASK_OPERATOR}"
        raise forbidden("matrices", method, "it needs a matrix of cross products, and the site sends none", remedy)
    if (method, request.analysis.model.family) == ("admm", "quantile"):
        check_quantile_admm(policy)


def check_quantile_admm(policy: Policy) -> None:
    if not policy.quantile_admm:
        reason = "for a quantile, two of its late totals can differ by a multiple of one row's columns"
        remedy = f"use --method newton, or {ASK_OPERATOR} to set `quantile_admm = true` in its policy"
        raise forbidden("quantile admm", "admm", reason, remedy)


def reasons_to_wait(policy: Policy, desk: Desk, request: Open, model: Model) -> Iterator[Breach]:
    if policy.plain_forms_only:
        unusual = [each for each in model.expressions if not is_plain(each)]
        if model.subset and not is_plain_subset(model.subset):
            unusual.append(model.subset)
        for each in unusual:
            reason = "it is not a plain form, and could be shaped to pick out one row"
            remedy = "use a variable, its log, root, square or cube, a ratio, ns() or cut()"
            yield forbidden("plain forms", render(each), reason, remedy)
    if desk.refusals(request.analyst) >= policy.max_refusals:
        reason = f"this analyst has had {policy.max_refusals:g} refusals that depended on the data"
        remedy = "have the count cleared with `fedfit-site forgive ANALYST --home SITE_HOME`"
        yield forbidden("refusals", request.analyst, reason, remedy)
    if policy.approve_every_study:
        yield forbidden("approval", "the study", "the policy asks the operator about every study", "use another policy")


def authorise(policy: Policy, desk: Desk, study: str, request: Open, model: Model, attended: bool) -> None:
    """Returns if the study may run. Raises MustWait while it needs the operator, and Breach if it may not."""
    reasons = list(reasons_to_wait(policy, desk, request, model))
    if not reasons:
        return
    if not attended:
        reasons[0].remedy += " (in a deployment the site's operator could approve it; a rehearsal has none)"
        raise reasons[0]
    key = digest(request).hex()
    decision = desk.decision(study, key)
    if decision == "denied":
        raise forbidden("approval", "the study", "the site's operator denied it")
    if decision is None:
        desk.ask(study, key, request.analyst, _in_words(request, model, reasons))
    if decision != "approved":
        raise MustWait(f"its operator's approval ({reasons[0].rule}: {reasons[0].term.label})")


def _in_words(request: Open, model: Model, reasons: list[Breach]) -> str:
    needs, sites = request.needs, request.analysis.sites
    sums = "counts, column means, losses and gradients"
    if not needs.vectors_only:
        sums += ", and matrices of cross products"
    if needs.each:
        seen = "this site's own sums"
    elif needs.lead:
        seen = "this site's own fit, if it leads; otherwise as masked totals, if 3 or more sites have rows"
    else:
        seen = "only totals over the sites, if 3 or more have rows; otherwise this site's own sums"
    lines = [
        ("Model", describe(request.analysis.model)),
        ("Method", request.analysis.method + (" (a dry run)" if request.analysis.dry_run else "")),
        ("Columns read", ", ".join(model.reads)),
        ("Sites", ", ".join(sites)),
        ("Would leave", f"the columns' types, the names of levels that fill a cell, {sums}; never a row"),
        ("Coordinator sees", seen),
        *(("Waits because", f"{each.term.label}: {each.reason}") for each in reasons),
    ]
    return "\n".join(f"  {label + ':':<18}{' '.join(text.split())}" for label, text in lines)
