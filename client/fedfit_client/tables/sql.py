"""The rows of the operator's query, streamed into a snapshot. The URL is a secret, and reaches no message."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import time, timedelta
from pathlib import Path
from types import NoneType
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from fedfit_common.errors import BadInput

from .arrays import as_bytes
from .source import Source
from .sqlite import read_only
from .stores import ArrowStore, batch_of, write_batches
lazy from .postgres import forgive_dates

_BATCH_CELLS = 2**18


def read_query(source: Source, folder: Path) -> ArrowStore:
    path = folder / "rows.arrow"
    with ExitStack() as stack:
        connection = _connect(source, folder, stack)
        try:
            # Never committed. Without parameters, % and : in the query mean what they do in SQL.
            connection.execution_options(stream_results=True, no_parameters=True)
            if connection.dialect.name == "postgresql":
                connection.execution_options(postgresql_readonly=True)
            result = connection.exec_driver_sql(source.query or "")
            headers = tuple(result.keys())
            types: list[set[type]] = [set() for _ in headers]
            rows = write_batches(_batches(result, types), path, [*map(source.keeps, headers)])
        except SQLAlchemyError as error:
            detail = str(getattr(error, "orig", error))
            if password := connection.engine.url.password:
                detail = detail.replace(password, "***")
            raise BadInput("The database could not run the table's `query`, which may only read.", detail) from None
    # SQLite can mix words with numbers in one column, which is then read as in a CSV file.
    strings = frozenset(place for place, found in enumerate(types) if found - {NoneType} == {str})
    return ArrowStore(headers=headers, segments=(rows,), strings=strings, path=path)


def _batches(result: sqlalchemy.CursorResult[Any], types: list[set[type]]) -> Iterator[pa.RecordBatch]:
    """Adds the types of each column's values to `types`."""
    for rows in result.partitions(max(1, _BATCH_CELLS // max(1, len(types)))):
        columns = []
        for found, values in zip(types, zip(*rows, strict=True), strict=True):
            found.update(map(type, values))
            columns.append(as_bytes(values if found.isdisjoint((time, timedelta)) else map(_seconds, values)))
        yield batch_of(columns)


def _seconds(value: object) -> object:
    if isinstance(value, time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    return value.total_seconds() if isinstance(value, timedelta) else value


def _connect(source: Source, folder: Path, stack: ExitStack) -> sqlalchemy.Connection:
    setting = "`url_env`" if source.url_env else "`url_file`"
    secret = _secret(source)
    # A driver's words can quote any piece of a malformed URL, so only the kind of failure is kept.
    try:
        return stack.enter_context(_engine(sqlalchemy.make_url(secret), folder, stack).connect())
    except ImportError as error:
        failure = BadInput("The database's driver is not installed at the site.", f"no module {error.name}")
    except (SQLAlchemyError, sqlite3.Error, ValueError, TypeError) as error:
        causes = ("authentication failed", "does not exist", "connection refused", "resolve host", "timeout")
        cause = next((cause for cause in causes if cause in str(error).lower()), type(error).__name__)
        failure = BadInput(f"The database could not be opened. Check that it is up, and the URL in {setting}.", cause)
    raise failure


def _engine(url: sqlalchemy.URL, folder: Path, stack: ExitStack) -> sqlalchemy.Engine:
    if url.drivername in ("sqlite", "sqlite+pysqlite"):
        file = url.database or ""
        connection = stack.enter_context(read_only(Path(urlsplit(file).path if "uri" in url.query else file), folder))
        return sqlalchemy.create_engine("sqlite://", creator=lambda: connection, poolclass=sqlalchemy.NullPool)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    if engine.driver == "psycopg":
        sqlalchemy.event.listen(engine, "connect", lambda connection, _: forgive_dates(connection))
    return engine


def _secret(source: Source) -> str:
    if source.url_file is None:
        if not (url := os.environ.get(source.url_env or "", "").strip()):
            raise BadInput("The environment variable that `url_env` names is not set.", source.url_env or "")
        return url
    try:
        return source.url_file.read_text(encoding="utf-8-sig").strip()
    except OSError, UnicodeError:
        raise BadInput("The file that `url_file` names could not be read.", str(source.url_file)) from None
