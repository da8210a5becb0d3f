"""A deployment's coordinator and daemons on threads of this process, where a test can reach into them."""

import threading
from contextlib import ExitStack, closing

import fedfit
from fedfit.coordinator.server import Coordinator
from fedfit_client.daemon import CONNECTED, Daemon
from fedfit_client.grants.office import Office
from fedfit_client.settings_file import update_settings
from fedfit_client.site import open_site
from fedfit_common.files import is_locked, lock_home
from fedfit_common.trust.audit import read_entries
from fedfit_common.trust.certificates import Credentials, Role
from fedfit_common.trust.enrolment import CREDENTIALS, enrol
from tests.deployment.processes import free_port, until
from tests.deployment.tables import FORMULA, write_table


class Cluster:
    def __init__(self, folder, **options):
        self.folder, self.home, self.port = folder, folder / "coordinator", free_port()
        self.daemons, self._stops = {}, {}
        self.coordinator = Coordinator(self.home, f"127.0.0.1:{self.port}", **options)
        self.operator = fedfit.connect(self.home)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.operator.close()
        for name in list(self.daemons):
            self.stop_site(name)
        self.stop()

    def stop(self):
        if self.coordinator:
            self.coordinator.stop()
        self.coordinator = None

    def restart(self, address=None):
        self.stop()
        self.coordinator = Coordinator(self.home, address)
        self.operator.close()
        self.operator = fedfit.connect(self.home)

    def join(self, name, *, analyst=False):
        role = Role.ANALYST_INVITATION if analyst else Role.SITE_INVITATION
        return enrol(self.operator.invite(name, analyst=analyst), role, self.folder / name)

    def add_site(self, name, policy=None, *, trust=("operator",), table=None, columns="all"):
        self.join(name)
        update_settings(self.folder / name, table or write_table(self.folder / "tables", name), columns, policy)
        with self.office(name) as office:
            for analyst in trust:
                office.trust(analyst)
        self.start_site(name)

    def start_site(self, name, policy=None):
        home, stack = self.folder / name, ExitStack()
        stack.enter_context(lock_home(home, "a site daemon"))
        settings = update_settings(home, None, None, policy)
        site = stack.enter_context(open_site(home, Credentials.load(home / CREDENTIALS), settings))
        self.daemons[name], self._stops[name] = (daemon := Daemon(site)), stack
        (thread := threading.Thread(target=daemon.run, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(daemon.stop)
        until(lambda: self.is_connected(name))

    def stop_site(self, name):
        del self.daemons[name]
        self._stops.pop(name).close()

    def office(self, name, reason=None):
        return closing(Office(self.folder / name, Credentials.load(self.folder / name / CREDENTIALS), reason=reason))

    def pending(self, name):
        with self.office(name) as office:
            return office.pending_ids()

    def approve(self, id, names=None, reason=None):
        """At each site, once it waits there."""
        for name in names or self.daemons:
            until(lambda name=name: id in self.pending(name))
            with self.office(name, reason) as office:
                office.approve(id)

    def is_connected(self, name):
        return is_locked(self.folder / name, CONNECTED)

    def submit(self, **options):
        return self.operator.submit(FORMULA, family="binomial", **options)

    def fit(self, **options):
        return self.operator.result(self.submit(**options)).to_dict()

    def await_progress(self, study, words):
        studies = self.coordinator.studies
        until(lambda: words in studies.with_progress(studies.store.study(study)).message)

    def entries(self, name):
        return list(read_entries(self.folder / name / "audit"))

    def releases(self, name):
        return [each for each in self.entries(name) if each.fields.get("decision") == "values"]
