"""For each site that passes alone: the same fit at the others, then its validation at that one."""

from functools import partial

from fedfit.results.validation import task_for
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.summing import Rounds
from fedfit.studies import fit, validation
from fedfit.studies.parts import as_shown, part, without_refusers
from fedfit_common.errors import BadInput, error_for
from fedfit_common.formula.adaptive import is_adaptive
from fedfit_common.model import Model
from fedfit_common.studies.follow_ups import HELD_OUT, REFIT, refitted
from fedfit_common.wire import Analysis, Failure, Part, Result, Stage

VERSION = 1


def check(analysis: Analysis) -> None:
    model = Model.from_wire(analysis.fitted.model, ["."])
    validation.check(analysis)
    fit.check(analysis.fitted)
    if model.has_site_term:
        raise BadInput("A site that is left out has no coefficient. Fit the model without `site`, and validate that.")
    if is_adaptive(model.terms.response[-1]):
        raise BadInput("Each fit would scale the outcome anew, so the sites' figures would not compare. Drop scale().")
    if len(analysis.fitted.sites) < 2:
        raise BadInput("Leaving one site out needs a fit to 2 or more sites. Add sites to the fit.")


def run(sites: Conversation, analysis: Analysis) -> Result:
    """A fit without a site shows that site's sums by subtraction, so one that does not pass alone is never left out."""

    def passing(asked: list[str]) -> Result:
        rounds = Rounds(sites, Stage(sites=asked))
        rounds.verdict()
        return rounds.record(Result())

    result, refusals = without_refusers(analysis.sites, 1, passing)
    parts = [part(site, partial(_held_out, sites, analysis, site)) for site in (result.sites if result else ())]
    for site, refused in refusals.items():
        message = f"It may not show its own sums, under its `{refused.by[site]}` rule. Its rows are in every fit."
        parts.append(Part(name=site, failure=Failure(exit_status=refused.exit_status, message=message)))
    if result is None or not any(each.HasField("result") for each in parts):
        reasons = "\n".join(f"{each.name}: {each.failure.message.splitlines()[0]}" for each in parts)
        message = f"No site could be left out.\n{reasons}\nWhat to do: validate at all the sites together."
        raise error_for(parts[0].failure.exit_status, message, {site: e.by[site] for site, e in refusals.items()})
    result.parts.extend(sorted(parts, key=lambda each: each.name))
    result.analysis.CopyFrom(as_shown(analysis))
    return result


def _held_out(sites: Conversation, analysis: Analysis, site: str) -> Result:
    others = fit.run(sites, refitted(analysis, site), Stage(part=REFIT, sites=[site]))
    shown = as_shown(analysis)
    shown.validation.CopyFrom(task_for(others, analysis.leave_one_out.fit))
    shown.sites[:] = [site]
    return validation.measure(Rounds(sites, Stage(part=HELD_OUT, sites=[site]), design=others.design), shown)
