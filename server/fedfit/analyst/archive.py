"""Finished studies, from a coordinator or from a home at rest."""

from collections.abc import Callable
from itertools import takewhile
from typing import Protocol

from fedfit.coordinator.store import Store
from fedfit.results.kinds import Finished, presented, result_of
from fedfit_common.errors import Unreachable
from fedfit_common.model import has_dot
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.services_pb2 import Study, WatchResponse

MOST_LISTED = 100_000


class Archive(Protocol):
    def studies(self, limit: int) -> list[Study]: ...

    def wait(self, study: str, progress: Callable[[str], None] | None = None) -> Result: ...

    def close(self) -> None: ...


class AtRest(Store):
    """The store of a rehearsal, or of a coordinator that is not running."""

    def wait(self, study: str, progress: Callable[[str], None] | None = None) -> Result:
        update = WatchResponse(study=self.study(study), result=self.result(study))
        if update.study.state == "running":
            raise Unreachable(f"The study {study} goes on when the coordinator does. Start `fedfit serve`.")
        return result_of(update)


def recall(
    archive: Archive, study: str, progress: Callable[[str], None] | None = None
) -> tuple[Finished, list[Result]]:
    """What the reader sees, and the studies behind it. Any step of a description stands for the whole."""
    result = archive.wait(study, progress)
    if not result.analysis.HasField("description"):
        return presented(result), [result]
    from fedfit.results.description_steps import assembled

    steps = [archive.wait(name) for name in _steps_around(archive.studies(MOST_LISTED), study)] or [result]
    return assembled(steps), steps


def _steps_around(studies: list[Study], name: str) -> list[str]:
    """A description starts by asking what "." stands for, and runs until its analyst starts another."""
    if (own := next((each for each in studies if each.name == name), None)) is None:
        return []
    steps = [each for each in studies if each.analysis.HasField("description") and each.analyst == own.analyst]
    at = steps.index(own)
    start = next((place for place in range(at, -1, -1) if has_dot(steps[place].analysis.model)), 0)
    run = [steps[start], *takewhile(lambda each: not has_dot(each.analysis.model), steps[start + 1 :])]
    summaries = [each for each in run if each.analysis.description.step == each.analysis.description.STEP_SUMMARY]
    # Two descriptions that ran at once are told apart by their rows.
    rows = _rows((own if own in summaries or not summaries else summaries[0]).analysis)
    return [
        each.name for each in run if each.state == "done" and (each not in summaries or _rows(each.analysis) == rows)
    ]


def _rows(analysis: Analysis) -> tuple[object, ...]:
    model = analysis.model
    return list(analysis.sites), model.table, model.subset, list(model.complete), model.dictionary
