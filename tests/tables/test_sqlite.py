import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from fedfit_client.tables import Source, open_table
from fedfit_common.errors import BadInput

NOBODY = 65534


@pytest.fixture
def folder():
    """One that another user can reach, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as made:
        Path(made).chmod(0o777)
        yield Path(made)


@pytest.fixture
def writer(folder):
    with closing(sqlite3.connect(folder / "visits.db", isolation_level=None)) as connection:
        connection.execute("create table visits (x, icd, score, town)")
        connection.execute("insert into visits values (1, '0117', 2, cast(x'e9' as text)), (2, '117', 'NA', 'Bath')")
        yield connection


@pytest.fixture
def query(folder, monkeypatch):
    def query(text, url=f"sqlite:///{folder}/visits.db"):
        monkeypatch.setenv("REGISTRY_URL", url)
        return open_table(Source.from_settings({"url_env": "REGISTRY_URL", "query": text}, folder), folder / "spool")

    return query


@contextmanager
def without_root():
    """Root can write to any folder."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_kinds(writer, query, cells, folder):
    table = query("select * from visits", f"sqlite:///file:{folder}/visits.db?mode=ro&uri=true")
    assert [cells(table, name) for name in ("x", "icd", "score")] == [[1, 2], ["0117", "117"], [2, None]]
    with pytest.raises(BadInput, match="UTF-8"):
        table.kind("town")


@pytest.mark.parametrize(
    "text",
    [
        "delete from visits returning x",
        "with gone as (select 1) delete from visits returning x",
        "drop table visits",
        "pragma user_version = 7",
        "pragma journal_mode = wal",
        "vacuum into '{folder}/copy.db'",
    ],
)
def test_a_query_cannot_write(writer, query, folder, text):
    before = (folder / "visits.db").read_bytes()
    with pytest.raises(BadInput, match="only read"):
        query(text.format(folder=folder))
    assert (folder / "visits.db").read_bytes() == before and not (folder / "copy.db").exists()


def test_a_missing_file_is_not_created(query, folder):
    with pytest.raises(BadInput, match="could not be opened"):
        query("select 1")
    assert not (folder / "visits.db").exists()


@pytest.mark.parametrize("with_log", [False, True])
def test_wal_mode_in_a_read_only_folder(writer, query, cells, folder, with_log):
    query("select 1")  # imports what the other user may not be able to read
    shutil.rmtree(folder / "spool")
    writer.execute("pragma journal_mode = wal")
    writer.execute("insert into visits (x) values (3)")
    if not with_log:
        writer.close()
    (mount := folder / "mount").mkdir()
    for name in ["visits.db", "visits.db-wal"] if with_log else ["visits.db"]:
        shutil.copy(folder / name, mount)
    mount.chmod(0o555)
    with without_root():
        table = query("select x from visits", f"sqlite:///{mount}/visits.db")
    assert cells(table, "x") == [1, 2, 3]
    assert not list((folder / "spool").rglob("visits.db*"))
