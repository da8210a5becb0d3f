"""The analyst's and the operator's side of a running coordinator."""

import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self, Unpack, overload

import grpc

from fedfit.archive import recall
from fedfit.results.comparison import Comparison
from fedfit.results.consent import Approval, Catalogue
from fedfit.results.description import Description
from fedfit.results.fit import Fit
from fedfit.results.heterogeneity import Heterogeneity
from fedfit.results.hypotheses import Tests
from fedfit.results.kinds import as_fit, result_of
from fedfit.results.tabular import Tabular
from fedfit.results.validation import LeaveOneOut, Validation
from fedfit.studies.hypotheses import run_tests
from fedfit.studies.requests import (
    build_analysis,
    build_catalogue,
    build_comparison,
    build_description,
    heterogeneity_of,
    validation_of,
)
from fedfit_common.dictionary import check_sites
from fedfit_common.errors import BadInput, Unreachable
from fedfit_common.files import is_locked, printable
from fedfit_common.studies import roster_of
from fedfit_common.studies.options import Options
from fedfit_common.trust.certificates import Credentials, Role, new_key, signing_request
from fedfit_common.trust.channels import CALL_SECONDS, HEADERS, dial, explain, explained
from fedfit_common.trust.enrolment import CREDENTIALS, enrol, renewal_time, renewed
from fedfit_common.trust.signatures import sign_study
from fedfit_common.wire import Analysis, Result
from fedfit_common.wire.v1 import services_pb2 as wire
from fedfit_common.wire.v1.services_pb2_grpc import IdentityServiceStub, MembershipServiceStub, StudyServiceStub
lazy from fedfit.plans.reading import proposal_from
lazy from fedfit.plans.writing import write_plan
lazy from fedfit.studies.report import page, section_of

RETRY_SECONDS = 0.25
# How long to look for a coordinator that may be starting, before a study's own timeout is known.
FIRST_PATIENCE_SECONDS = 5.0
Progress = Callable[[str], None]

log = logging.getLogger("fedfit")


def default_home() -> Path:
    return Path(os.environ.get("FEDFIT_HOME") or Path.home() / ".fedfit")


class Consortium:
    def __init__(self, credentials: Credentials, home: Path) -> None:
        self._credentials, self._home = credentials, home
        # The last is the current one. Another thread may still be using one of the others.
        self._channels = [self._dial()]
        self._reached = False
        self._timeouts: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def fit(self, formula: str, *, progress: Progress | None = None, **options: Unpack[Options]) -> Fit:
        """Fits the model to all the sites' rows, or raises a FedfitError that says why not."""
        return self.result(self.submit(formula, **options), progress)

    def compare(
        self,
        formula: str,
        methods: str | Sequence[str],
        *,
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Comparison:
        """The same model by newton and by each of these methods."""
        return Comparison(self.run(build_comparison(formula, methods=methods, **options), progress))

    def describe(
        self, columns: str | Sequence[str] | None = None, *, progress: Progress | None = None, **options: Any
    ) -> Description:
        """The sites' columns, and a Table 1 of the rows complete in them. Also takes `by`, `by_site` and `own_rows`."""
        return Description.of(self.run(build_description(columns=columns, **options), progress))

    def dictionary(
        self, *, out: str | os.PathLike[str] | None = None, progress: Progress | None = None, **options: Unpack[Options]
    ) -> Catalogue:
        """The served columns' names, and any published dictionary, which is written to `out`. It needs no grant."""
        catalogue = Catalogue(self.run(build_catalogue(**options), progress))
        if out is not None:
            catalogue.save(out)
        return catalogue

    def plan(self, *studies: Tabular | str, out: str | os.PathLike[str] | None = None) -> str:
        """These studies or, with none named, all of this home's, as a plan's text. It is also written to `out`."""
        return write_plan(
            self, [each if isinstance(each, str) else getattr(each, "study", "") for each in studies], out
        )

    @overload
    def propose(self, plan: str | os.PathLike[str], *, detach: Literal[False] = False, **options: Any) -> Approval: ...

    @overload
    def propose(self, plan: str | os.PathLike[str], *, detach: Literal[True], **options: Any) -> str: ...

    def propose(self, plan: str | os.PathLike[str], *, detach: bool = False, **options: Any) -> Approval | str:
        """Sends a plan's file to the operators, and waits for them all; with `detach`, gives its id at once.

        It takes `purpose`, and `fresh` to replace your plan and run on today's rows.
        """
        progress = options.pop("progress", None)
        study = self.start(proposal_from(Path(plan), **options))
        return study if detach else Approval(self.wait(study, progress))

    def test(
        self,
        fit: Fit | str,
        other: Fit | str | None = None,
        *,
        terms: str | Sequence[str] = (),
        contrasts: str | Sequence[str] = (),
    ) -> Tests:
        """Wald tests of one fit's terms and contrasts, or the likelihood-ratio test of two nested fits."""
        return run_tests([self.stored(each) for each in (fit, other) if each], terms, contrasts)

    def heterogeneity(
        self, fit: Fit | str, *, progress: Progress | None = None, **options: Unpack[Options]
    ) -> Heterogeneity:
        """Each site's own estimates, and how far they disagree."""
        return Heterogeneity(self.run(heterogeneity_of(self.stored(fit), **options), progress))

    @overload
    def validate(
        self,
        fit: Fit | str,
        *,
        leave_one_out: Literal[False] = False,
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Validation: ...

    @overload
    def validate(
        self, fit: Fit | str, *, leave_one_out: bool, progress: Progress | None = None, **options: Unpack[Options]
    ) -> Validation | LeaveOneOut: ...

    def validate(
        self,
        fit: Fit | str,
        *,
        leave_one_out: bool = False,
        progress: Progress | None = None,
        **options: Unpack[Options],
    ) -> Validation | LeaveOneOut:
        """The fit's discrimination and calibration at the sites, or at each site when fitted without it."""
        analysis = validation_of(self.stored(fit), leave_one_out, **options)
        return (LeaveOneOut if leave_one_out else Validation)(self.run(analysis, progress))

    def report(self, *studies: Tabular | str, path: str | os.PathLike[str] | None = None) -> str:
        """One HTML page of these results or studies' names, which is also written to `path` if one is given."""
        sections = [recall(self, each) if isinstance(each, str) else section_of(each) for each in studies]
        text = page(sections, self._home)
        if path is not None:
            Path(path).write_text(text, "utf-8")
        return text

    def show(self, study: str, progress: Progress | None = None) -> Tabular:
        """A study of any kind."""
        return recall(self, study, progress)[0]

    def submit(self, formula: str, **options: Unpack[Options]) -> str:
        """Starts a fit, and gives its name without waiting."""
        return self.start(build_analysis(formula, **options))

    def run(self, analysis: Analysis, progress: Progress | None = None) -> Result:
        return self.wait(self.start(analysis), progress)

    def start(self, analysis: Analysis) -> str:
        """Signs the request, with its sites written out, and sends it."""
        self._fill_in_sites(analysis)
        study = f"{time.strftime('%Y%m%d')}-{secrets.token_hex(4)}"
        signature = sign_study(self._credentials, study, analysis).signature
        self._call(StudyServiceStub, "Submit", wire.SubmitRequest(analysis=analysis, study=study, signature=signature))
        self._timeouts = {study: analysis.timeout_seconds}
        return study

    def result(self, study: str, progress: Progress | None = None) -> Fit:
        """Waits for a fit to end. `show` takes a study of any kind."""
        return Fit(self.wait(study, progress))

    def wait(self, study: str, progress: Progress | None = None) -> Result:
        said = ""
        for update in self.watch(study):
            if update.study.state != "running":
                break
            if update.study.waiting and update.study.message != said:
                said = update.study.message
                log.warning("%s", printable(f"Waiting, with no timeout: {said}. The study then goes on by itself."))
            if progress:
                progress(update.study.message)
        return result_of(update)

    def watch(self, study: str) -> Iterator[wire.WatchResponse]:
        """A study's states, to its end. It rides out a restart of the coordinator, for the study's timeout."""
        patience, heard = self._timeouts.pop(study, FIRST_PATIENCE_SECONDS), time.monotonic()
        while True:
            try:
                stub = StudyServiceStub(self._channels[-1])
                for update in stub.Watch(wire.WatchRequest(study=study), metadata=HEADERS):
                    if update.study.message:  # a coordinator that is stopping reports no progress
                        patience, heard = update.study.analysis.timeout_seconds, time.monotonic()
                    yield update
                    if update.study.state != "running":
                        return
                failure = Unreachable(f"The study goes on when the coordinator is back: `fedfit show {study}`.")
            except grpc.RpcError as error:
                if error.code() not in (
                    grpc.StatusCode.UNAVAILABLE,
                    grpc.StatusCode.CANCELLED,
                    grpc.StatusCode.UNKNOWN,
                ):
                    raise explain(error, self._credentials.address) from None
                self._reached = False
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

    def confirm_restore(self) -> None:
        self._call(MembershipServiceStub, "ConfirmRestore", wire.ConfirmRestoreRequest())

    def stored(self, fit: Fit | str) -> Fit:
        return as_fit(self.wait(fit) if isinstance(fit, str) else fit.result)

    def _fill_in_sites(self, analysis: Analysis) -> None:
        studies = [each.study for each in analysis.proposal.entries] or [analysis]
        fits = [each.fitted for each in studies if each.HasField("fitted")]
        everywhere = [] if all(each.sites for each in (*fits, *studies)) else self._all_sites()
        for each in (*fits, *studies):
            each.sites[:] = list(each.sites or each.fitted.sites or everywhere)
        for dictionary in (each.model.dictionary for each in (*fits, *studies)):
            if any(entry.sites for entry in dictionary.columns):
                check_sites(dictionary, [each.name for each in self.sites() if each.role == Role.SITE])
        if analysis.HasField("proposal"):
            analysis.sites[:] = sorted({*roster_of(each) for each in studies})

    def _all_sites(self) -> list[str]:
        states = {each.name: each.state for each in self.sites() if each.role == Role.SITE}
        joined = sorted(name for name, state in states.items() if state in ("connected", "away"))
        if not joined:
            raise Unreachable("No site has joined yet. Use `fedfit invite`, then `fedfit-site run --join` at each.")
        if absent := ", ".join(name for name, state in states.items() if state == "invited"):
            log.warning("Left out, as they have not joined: %s. To wait for them, name all with --sites.", absent)
        return joined

    def _call(self, stub: Callable[[grpc.Channel], Any], method: str, request: object) -> Any:
        if time.time() >= renewal_time(self._credentials):
            self._redial()
        with explained(self._credentials.address):
            if not self._reached:
                self._reach()
            self._reached = False
            answer = getattr(stub(self._channels[-1]), method)(request, metadata=HEADERS, timeout=CALL_SECONDS)
            self._reached = True
            return answer

    def _reach(self) -> None:
        """Waits for a coordinator that is starting, with a call that is safe to repeat."""
        began = time.monotonic()
        while True:
            try:
                stub = IdentityServiceStub(self._channels[-1])
                stub.Check(wire.CheckRequest(), metadata=HEADERS, timeout=CALL_SECONDS)
                return
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE or not _may_be_starting(self._home, began):
                    raise
            time.sleep(RETRY_SECONDS)
            self._redial()

    def _dial(self) -> grpc.Channel:
        return dial(self._credentials, use_proxy=self._credentials.holder.role != Role.OPERATOR)

    def _redial(self) -> None:
        """Takes up renewed credentials, if there are any. A channel mends a broken link by itself."""
        credentials = Credentials.load(self._home / CREDENTIALS)
        if credentials.holder.role != Role.OPERATOR:  # the coordinator renews the operator's
            with suppress(Unreachable):  # the old certificate may still serve; if not, the call says so
                credentials = renewed(credentials, self._home)
        if credentials != self._credentials or credentials.holder.expires < time.time():
            self._credentials = credentials
            self._channels.append(self._dial())


def _may_be_starting(home: Path, began: float) -> bool:
    return time.monotonic() - began < (CALL_SECONDS if is_locked(home) else FIRST_PATIENCE_SECONDS)


def await_first_start(home: Path) -> None:
    """For a command typed straight after `fedfit serve &`, which has yet to write the operator's credentials."""
    began = time.monotonic()
    while not (home / CREDENTIALS).exists():
        if not _may_be_starting(home, began):
            raise BadInput(f"No coordinator has started in {home}. Run `fedfit serve` first, or check --home.")
        time.sleep(RETRY_SECONDS)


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
