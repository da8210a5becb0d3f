"""Studies that are not fits. Each field of Analysis.task names a module here, with `check` and `conduct`."""

from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Needs

if TYPE_CHECKING:
    from fedfit.coordinator.rounds import Rounds


class Task(Protocol):
    def check(self, analysis: Analysis) -> Needs:
        """Refuses a wrong request before any site is asked."""

    def conduct(self, rounds: "Rounds", analysis: Analysis) -> Result: ...


def task_of(analysis: Analysis) -> Task | None:
    name = analysis.WhichOneof("task")
    return cast(Task, import_module(f"{__name__}.{name}")) if name else None
