import os
import shutil
import socket
import subprocess
import tempfile
import traceback
from pathlib import Path

import pytest

from fedfit_client.tables import Source, open_table
from fedfit_common.errors import BadInput

PASSWORD = "hunter2-swordfish"


@pytest.fixture(scope="module")
def url():
    """A PostgreSQL server of the test's own, on loopback."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not initdb:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, timeout=120)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        run("initdb", "-U", "site", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''", "start")
        try:
            yield f"postgresql://site:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture
def query(tmp_path, monkeypatch, url):
    def query(text, url=url, **settings):
        monkeypatch.setenv("REGISTRY_URL", url)
        source = Source.from_settings({"url_env": "REGISTRY_URL", "query": text, **settings}, tmp_path)
        return open_table(source, tmp_path / "spool")

    return query


def test_types(query, cells):
    table = query(
        "select 1 / 3.0::float8 as x, 0.10::numeric as d, true as ok, 'a:b 5%' as g, date '2024-01-31' as day,"
        " null as nothing"
    )
    assert [table.kind(name) for name in table.names] == ["number", "number", "logical", "text", "date", "empty"]
    assert [cells(table, name)[0] for name in table.names] == [1 / 3, 0.1, 1, "a:b 5%", "2024-01-31", None]


def test_many_rows_and_none(query, cells):
    table = query("select case when i > 290000 then i end as x from generate_series(1, 300000) i")
    assert cells(table, "x") == [None] * 290_000 + list(range(290_001, 300_001))
    assert query("select 1 as x where false").kind("x") == "empty"


def test_staleness_follows_the_clock(query):
    assert not query("select 1").stale() and query("select 1", refresh_seconds=0).stale()


def test_url_in_a_file(tmp_path, url):
    (tmp_path / "url").write_text(url + "\n")
    assert open_table(Source.from_settings({"url_file": "url", "query": "select 1"}, tmp_path), tmp_path).rows == 1


def test_query_is_read_only(query, cells):
    assert cells(query("select current_setting('transaction_read_only') as x"), "x") == ["on"]


def test_failures_keep_the_secret(query, url):
    for text, address in [
        ("select nonsense", url),
        ("select 1", url.replace(PASSWORD, PASSWORD + "x")),
        ("select 1", url.replace("://", " ")),
    ]:
        with pytest.raises(BadInput) as caught:
            query(text, address)
        assert PASSWORD not in caught.value.detail + "".join(traceback.format_exception(caught.value))
        assert "nonsense" not in caught.value.message


def test_strings_stay_text_and_intervals_are_seconds(query, cells):
    table = query("select '0117' as icd, 'NA' as country, interval '1 day 6 hours' as stay, time '01:30' as clock")
    assert [cells(table, name)[0] for name in table.names] == ["0117", "NA", 108_000, 5400]


@pytest.mark.parametrize("odd", ["date 'infinity'", "timestamp '-infinity'", "timestamptz 'infinity'"])
def test_an_endless_date_spoils_only_its_column(query, cells, odd):
    text = f"select i as x, case when i = 3 then {odd} else '2024-01-31' end as until from generate_series(1, 3) i"
    assert cells(query(text), "x") == [1, 2, 3]
    with pytest.raises(BadInput, match="not dates"):
        query(text).kind("until")
    assert cells(query(text, missing=["infinity", "-infinity"]), "until")[2] is None
