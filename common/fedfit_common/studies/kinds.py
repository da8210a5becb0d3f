"""The kinds of study, and what a site asks of any of them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from fedfit_common.errors import BadInput
from fedfit_common.model import named_columns
from fedfit_common.studies import descriptions, fits, follow_ups
from fedfit_common.studies.needs import Allowance, Kind, Needs
from fedfit_common.wire import Analysis, Model, Rows, Stage

# Any study under a plan may open this stage, to have the plan's row sets judged.
PLAN = "plan"
# Sites restart, so a study may start afresh; but each start renews what it may ask for.
MOST_ATTEMPTS = 10


def _no_rows(analysis: Analysis, stage: Stage) -> Needs:
    return Needs(Rows(model=Model(table=analysis.model.table), sites=analysis.sites))


def _withdrawn(analysis: Analysis, stage: Stage) -> Needs:
    raise BadInput("This study is in the form of release 0.1.0. Ask for it again.")


def _plan_words(analysis: Analysis, left_open: Collection[str]) -> list[str]:
    count = len({each.name for each in analysis.proposal.entries})
    return [f"a plan of {count} {'study' if count == 1 else 'studies'}"]


def _step_words(analysis: Analysis, left_open: Collection[str]) -> list[str]:
    return [f"a step of a description of {', '.join(named_columns(analysis.model)) or 'the columns'}"]


# By their fields in Analysis.task.
KINDS = {
    "fit": fits.FIT,
    "compare": fits.COMPARISON,
    "describe": descriptions.DESCRIPTION,
    "validation": follow_ups.VALIDATION,
    "heterogeneity": follow_ups.HETEROGENEITY,
    "leave_one_out": follow_ups.LEAVE_ONE_OUT,
    "proposal": Kind("propose", _plan_words, _no_rows, known_stages=lambda _: []),
    "catalogue": Kind(
        "dictionary",
        lambda *_: ["list the served columns and any published dictionary"],
        _no_rows,
        known_stages=lambda _: [],
    ),
    "description_step": Kind("describe", _step_words, _withdrawn, lambda _: 0, lambda _: []),
}


def task_of(analysis: Analysis) -> str:
    """Its key in KINDS, and in the coordinator's tables of studies and of results."""
    if not analysis.HasField("extension"):
        return analysis.WhichOneof("task") or "fit"
    if analysis.extension not in KINDS.keys() - {"fit", *Analysis.DESCRIPTOR.fields_by_name}:
        raise BadInput(f"There is no study `{analysis.extension[:80]}` here. Every party must have it installed.")
    return analysis.extension


def kind_of(analysis: Analysis) -> Kind:
    return KINDS[task_of(analysis)]


def needs_of(analysis: Analysis, stage: Stage) -> Needs:
    if stage.part == PLAN:
        sites = sorted(set(stage.sites))
        return Needs(Rows(model=Model(table=stage.rows[0].model.table if stage.rows else ""), sites=sites))
    needs = kind_of(analysis).needs(analysis, stage)
    return (
        replace(needs, summed={}, each=_unspent(needs.each), lead=_unspent(needs.lead)) if analysis.dry_run else needs
    )


def _unspent(allowances: Mapping[str, Allowance]) -> dict[str, Allowance]:
    """A dry run is judged as if it showed the same sums, and may ask for none."""
    return dict.fromkeys(allowances, Allowance(0))


def methods_of(analysis: Analysis, stage: Stage) -> list[str]:
    kind = kind_of(analysis)
    return kind.methods(analysis, stage) if kind.methods else [kind.name]


def in_words(analysis: Analysis, left_open: Collection[str] = ()) -> str:
    return "; ".join(kind_of(analysis).words(analysis, left_open))


def roster_of(analysis: Analysis) -> list[str]:
    """Every site that the study may ask."""
    refitted_at = analysis.fitted.sites if analysis.HasField("leave_one_out") else ()
    return sorted({*analysis.sites, *refitted_at})
