"""A whole consortium in one process: the deployment's own coordinator and sites, over mutual TLS on loopback."""

import os
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from threadpoolctl import ThreadpoolController

from fedfit.consortium import Consortium, Progress
from fedfit.coordinator.server import REHEARSAL_ADDRESS, Coordinator
from fedfit_client.daemon import Daemon
from fedfit_client.design.engines import CORES
from fedfit_client.rules.policy import load_policy
from fedfit_client.settings import Settings, TableSettings
from fedfit_client.site import open_site
from fedfit_client.tables import frame_table, is_table, stem
from fedfit_common.errors import BadInput
from fedfit_common.files import lock_home, read_toml
from fedfit_common.formula import suggest
from fedfit_common.studies import roster_of
from fedfit_common.trust.certificates import Role, check_name
from fedfit_common.trust.enrolment import enrol
from fedfit_common.wire import Analysis, Result

Folder = str | os.PathLike[str]

_OPEN: set[Rehearsal] = set()


class Rehearsal(Consortium):
    def __init__(
        self, data: Folder | Mapping[str, object], policy: Folder | Mapping[str, object], home: Folder | None
    ) -> None:
        tables = site_tables(data)
        rules = load_policy(policy if isinstance(policy, Mapping) else os.fspath(policy), Path())
        self._names = sorted(tables)
        self._daemons: list[tuple[Daemon, threading.Thread]] = []
        self._blas = ThreadpoolController()
        with ExitStack() as stack:
            self.home = Path(home or stack.enter_context(tempfile.TemporaryDirectory(prefix="fedfit-")))
            self._coordinator = Coordinator(self.home, REHEARSAL_ADDRESS)
            homes = stack.enter_context(ExitStack())
            stack.callback(self._stop)
            super().__init__(self._coordinator.operator, self.home)
            stack.callback(super().close)
            turns = threading.Semaphore(2 * CORES)
            for name, served in tables.items():
                folder = self.home / "sites" / name
                homes.enter_context(lock_home(folder, "a site daemon"))
                credentials = enrol(self.invite(name), Role.SITE_INVITATION, folder, use_proxy=False)
                credentials = replace(credentials, address=self._coordinator.address)
                settings = Settings(served, rules)
                site = homes.enter_context(open_site(folder, credentials, settings, rehearsal=True))
                daemon = Daemon(site, use_proxy=False, turns=turns)
                self._daemons.append((daemon, thread := threading.Thread(target=daemon.run, daemon=True)))
                thread.start()
            self._resources = stack.pop_all()
        _OPEN.add(self)

    def start(self, analysis: Analysis) -> str:
        # A kept home may remember sites that this rehearsal's data does not have.
        if site := min(set(roster_of(analysis)) - set(self._names), default=""):
            raise BadInput(
                f"There is no site `{site}`.{suggest(site, self._names)} The sites are {', '.join(self._names)}."
            )
        return super().start(analysis)

    def _all_sites(self) -> list[str]:
        return self._names

    def wait(self, study: str, progress: Progress | None = None) -> Result:
        with self._blas.limit(limits=1):  # the sites' own threads already fill the cores
            return super().wait(study, progress)

    def close(self) -> None:
        _OPEN.discard(self)
        self._resources.close()

    def _stop(self) -> None:
        for daemon, _ in self._daemons:
            daemon.stop()
        self._coordinator.stop()
        for _, thread in self._daemons:
            thread.join()


def _close_all() -> None:
    for rehearsal in list(_OPEN):
        rehearsal.close()


# On exit Python waits for the threads that serve the sites' streams, and does so before it runs `atexit`.
threading._register_atexit(_close_all)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_OPEN.clear)


def site_tables(data: Folder | Mapping[str, object]) -> dict[str, dict[str, TableSettings]]:
    """Each site's one table, by its name."""
    tables: dict[str, dict[str, TableSettings]] = {}
    if isinstance(data, Mapping):
        tables = {name: {"default": TableSettings(frame_table(frame), None)} for name, frame in data.items()}
    elif not isinstance(data, str | os.PathLike) or not Path(data).is_dir():
        shown = data if isinstance(data, str | os.PathLike) else "The data"
        raise BadInput(f"{shown} is not a folder. Give a folder with one table for each site, or a dict of frames.")
    else:
        for path in sorted(Path(data).iterdir()):
            if is_table(path):
                if (name := stem(path)) in tables:
                    raise BadInput(f"Two tables in {data} would both be the site `{name}`. Remove or rename one.")
                beside = path.with_name(f"{name}.toml")
                settings = {"columns": "all", **(read_toml(beside) if beside.exists() else {}), "path": path.name}
                table = str(settings.pop("table", "default"))
                tables[name] = {table: TableSettings.read(settings, Path(data).absolute())}
    if not tables:
        raise BadInput("There is no table to make a site of. Give a CSV or Parquet file, or a frame, for each site.")
    for name in tables:
        check_name(name)
    return tables
