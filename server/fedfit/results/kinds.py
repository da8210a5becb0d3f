"""A finished study of any kind, as the object that its reader sees."""

from collections.abc import Callable

from fedfit.results.comparison import Comparison
from fedfit.results.consent import Approval, Catalogue
from fedfit.results.description import Description
from fedfit.results.description_in_steps import assembled
from fedfit.results.fit import Fit
from fedfit.results.heterogeneity import Heterogeneity
from fedfit.results.tabular import Tabular
from fedfit.results.validation import LeaveOneOut, Validation
from fedfit_common.errors import BadInput, error_for
from fedfit_common.studies import kind_of
from fedfit_common.studies.kinds import task_of
from fedfit_common.wire import Result, WatchResponse

# By their fields in Analysis.task.
READERS: dict[str, Callable[[Result], Tabular]] = {
    "fit": Fit,
    "compare": Comparison,
    "describe": Description.of,
    "validation": Validation,
    "heterogeneity": Heterogeneity,
    "leave_one_out": LeaveOneOut,
    "proposal": Approval,
    "catalogue": Catalogue,
    "description_step": lambda step: assembled([step]),
}


def result_of(update: WatchResponse) -> Result:
    """Raises the study's own error if it did not finish."""
    if update.study.state != "done":
        raise error_for(update.study.exit_status, update.study.message, update.study.refused_by)
    return update.result


def presented(result: Result) -> Tabular:
    return READERS[task_of(result.analysis)](result)


def as_fit(result: Result) -> Fit:
    if result.analysis.dry_run or result.analysis.WhichOneof("task"):
        made_by = "a dry run" if result.analysis.dry_run else f"`{kind_of(result.analysis).name}`"
        raise BadInput(
            f"The study {result.study} is not a fit, but came from {made_by}. `fedfit studies` lists the fits."
        )
    return Fit(result)
