"""The analyst's and the operator's side of a running coordinator."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, Unpack

import grpc

from fedfit.analysis import Options, build_analysis
from fedfit.results.fit import Fit
from fedfit_common.errors import BadInput, Unreachable, error_for
from fedfit_common.trust.certificates import Credentials, Role, new_key, signing_request
from fedfit_common.wire.channels import CALL_SECONDS, HEADERS, dial, explain, explained
from fedfit_common.wire.enrolment import CREDENTIALS, enrol, renewal_time, renewed
from fedfit_common.wire.v1 import services_pb2 as wire
from fedfit_common.wire.v1.services_pb2_grpc import MembershipServiceStub, StudyServiceStub

RETRY_SECONDS = 0.25
# How long to look for the coordinator before a study's own timeout is known.
FIRST_PATIENCE_SECONDS = 5.0
Progress = Callable[[str], None]


def default_home() -> Path:
    return Path(os.environ.get("FEDFIT_HOME") or Path.home() / ".fedfit")


class Consortium:
    def __init__(self, credentials: Credentials, home: Path) -> None:
        self._credentials, self._home = credentials, home
        self._channel = self._dial()
        self._timeouts: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def fit(self, formula: str, *, progress: Progress | None = None, **options: Unpack[Options]) -> Fit:
        """Fits the model to all the sites' rows, or raises a FedfitError that says why not."""
        return self.result(self.submit(formula, **options), progress)

    def submit(self, formula: str, **options: Unpack[Options]) -> str:
        """Starts a study, and gives its name without waiting."""
        request = wire.SubmitRequest(analysis=build_analysis(formula, **options))
        study = str(self._call(StudyServiceStub, "Submit", request).study)
        self._timeouts = {study: request.analysis.timeout_seconds}
        return study

    def result(self, study: str, progress: Progress | None = None) -> Fit:
        """Waits for a study to end."""
        for update in self.watch(study):
            if update.study.state != "running":
                break
            if progress:
                progress(update.study.message)
        return ended(update)

    def watch(self, study: str) -> Iterator[wire.WatchResponse]:
        """A study's states, without end. It rides out a restart of the coordinator, for the study's timeout."""
        patience, heard = self._timeouts.pop(study, FIRST_PATIENCE_SECONDS), time.monotonic()
        while True:
            try:
                for update in StudyServiceStub(self._channel).Watch(wire.WatchRequest(study=study), metadata=HEADERS):
                    if update.study.message:  # a suspended study makes no progress
                        patience, heard = update.study.analysis.timeout_seconds, time.monotonic()
                    yield update
                failure = Unreachable(f"The coordinator has suspended {study}. Its operator's log says why.")
            except grpc.RpcError as error:
                if error.code() not in (
                    grpc.StatusCode.UNAVAILABLE,
                    grpc.StatusCode.CANCELLED,
                    grpc.StatusCode.UNKNOWN,
                ):
                    raise explain(error, self._credentials.address) from None
                cause = explain(error, self._credentials.address)
                failure = Unreachable(f"{cause}\nThe study goes on when it is back: `fedfit show {study}`.")
            if time.monotonic() - heard > patience:
                raise failure
            time.sleep(RETRY_SECONDS)
            self._redial()

    def cancel(self, study: str) -> None:
        self._call(StudyServiceStub, "Cancel", wire.CancelRequest(study=study))

    def studies(self, limit: int = 50) -> list[wire.Study]:
        """The latest, oldest first."""
        return list(self._call(StudyServiceStub, "ListStudies", wire.ListStudiesRequest(limit=limit)).studies)

    def sites(self) -> list[wire.Member]:
        return list(self._call(StudyServiceStub, "ListSites", wire.ListSitesRequest()).members)

    def invite(self, name: str, *, analyst: bool = False, days: float = 7) -> Credentials:
        """A single-use invitation. Its `save` writes the file to hand over."""
        key = new_key()
        request = wire.InviteRequest(
            name=name, analyst=analyst, seconds=days * 86400, signing_request=signing_request(key)
        )
        answer = self._call(MembershipServiceStub, "Invite", request)
        return Credentials(key, answer.certificate, self._credentials.authority, answer.address)

    def revoke(self, name: str) -> None:
        self._call(MembershipServiceStub, "Revoke", wire.RevokeRequest(name=name))

    def _call(self, stub: Callable[[grpc.Channel], Any], method: str, request: object) -> Any:
        if time.time() >= renewal_time(self._credentials):
            self._redial()
        with explained(self._credentials.address):
            return getattr(stub(self._channel), method)(request, metadata=HEADERS, timeout=CALL_SECONDS)

    def _dial(self) -> grpc.Channel:
        operator = self._credentials.holder.role == Role.OPERATOR  # on the coordinator's machine, which renews it
        if not operator:
            with suppress(Unreachable):  # the old certificate may still serve; if not, dialling says so
                self._credentials = renewed(self._credentials, self._home)
        return dial(self._credentials, use_proxy=not operator)

    def _redial(self) -> None:
        self._credentials = Credentials.load(self._home / CREDENTIALS)
        self._channel = self._dial()  # the old one closes when its last call has ended


def ended(update: wire.WatchResponse) -> Fit:
    if update.study.state != "done":
        raise error_for(update.study.exit_status, update.study.message)
    return Fit(update.result)


def connect(home: str | os.PathLike[str] | None = None) -> Consortium:
    """As the analyst who logged in at this home, or as the operator if it is the coordinator's."""
    folder = Path(home) if home else default_home()
    if not (folder / CREDENTIALS).exists():
        raise BadInput(
            f"{folder} belongs to no consortium. To try fedfit on tables in a folder, add --data FOLDER. "
            "Otherwise use `fedfit login INVITATION` or `fedfit serve`, or check --home."
        )
    return Consortium(Credentials.load(folder / CREDENTIALS), folder)


def login(invitation: str | os.PathLike[str], home: str | os.PathLike[str] | None = None) -> Credentials:
    return enrol(Credentials.load(Path(invitation)), Role.ANALYST_INVITATION, Path(home) if home else default_home())
