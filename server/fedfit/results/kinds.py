"""A finished study of any kind, as the object that its reader sees."""

from typing import Any, Protocol

from fedfit.results.consent import Approval, Catalogue
from fedfit.results.fit import Fit
from fedfit_common.errors import BadInput, error_for
from fedfit_common.studies import kind_of
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.services_pb2 import WatchResponse


class Printable(Protocol):
    def summary(self) -> str: ...

    def to_dict(self) -> dict[str, Any]: ...


class Finished(Printable, Protocol):
    def to_csv(self) -> str: ...


def result_of(update: WatchResponse) -> Result:
    """Raises the study's own error if it did not finish."""
    if update.study.state != "done":
        raise error_for(update.study.exit_status, update.study.message, update.study.refused_by)
    return update.result


def presented(result: Result) -> Finished:
    match result.analysis.WhichOneof("task"):
        case "validation":
            from fedfit.results.validation import Validation

            return Validation(result)
        case "heterogeneity":
            from fedfit.results.heterogeneity import Heterogeneity

            return Heterogeneity(result)
        case "leave_one_out":
            from fedfit.results.validation import LeaveOneOut

            return LeaveOneOut(result)
        case "compare":
            from fedfit.results.comparison import Comparison

            return Comparison(result)
        case "describe":
            from fedfit.results.description import Description

            return Description.of(result)
        case "description_step":
            from fedfit.results.description_in_steps import assembled

            return assembled([result])
        case "proposal":
            return Approval(result)
        case "catalogue":
            return Catalogue(result)
    return Fit(result)


def as_fit(result: Result) -> Fit:
    if result.analysis.dry_run or result.analysis.WhichOneof("task"):
        made_by = "a dry run" if result.analysis.dry_run else f"`{kind_of(result.analysis).name}`"
        raise BadInput(
            f"The study {result.study} is not a fit, but came from {made_by}. `fedfit studies` lists the fits."
        )
    return Fit(result)
