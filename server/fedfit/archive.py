"""Finished studies, from a coordinator or from a home at rest."""

from collections.abc import Callable
from typing import Protocol

from fedfit.coordinator.store import Store
from fedfit.results.description_in_steps import assembled, steps_around
from fedfit.results.kinds import presented, result_of
from fedfit.results.tabular import Tabular
from fedfit_common.errors import Unreachable
from fedfit_common.wire import Result, Study, WatchResponse

MOST_LISTED = 100_000


class Archive(Protocol):
    def studies(self, limit: int) -> list[Study]: ...

    def wait(self, study: str, progress: Callable[[str], None] | None = None) -> Result: ...

    def close(self) -> None: ...


class AtRest(Store):
    """The store of a rehearsal, or of a coordinator that is not running."""

    def wait(self, study: str, progress: Callable[[str], None] | None = None) -> Result:
        found = self.study(study)
        update = WatchResponse(study=found, result=self.result(found.name))
        if update.study.state == "running":
            raise Unreachable(f"The study {study} goes on when the coordinator does. Start `fedfit serve`.")
        return result_of(update)


def recall(archive: Archive, study: str, progress: Callable[[str], None] | None = None) -> tuple[Tabular, list[Result]]:
    """What the reader sees, and the studies behind it. Release 0.1.0 stored a description in many steps."""
    result = archive.wait(study, progress)
    if not result.analysis.HasField("description_step"):
        return presented(result), [result]
    steps = [archive.wait(name) for name in steps_around(archive.studies(MOST_LISTED), study)] or [result]
    return assembled(steps), steps
