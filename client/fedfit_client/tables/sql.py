"""The rows of the operator's query, streamed into a snapshot. The URL is a secret, and reaches no message."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy
from sqlalchemy.exc import SQLAlchemyError

from fedfit_common.errors import BadInput

from .arrays import as_written
from .source import Source
from .stores import ArrowStore, batch_of, write_batches

_BATCH_CELLS = 2**18


def read_query(source: Source, folder: Path) -> ArrowStore:
    path = folder / "rows.arrow"
    with _connect(source) as connection:
        try:
            # Never committed. Without parameters, % and : in the query mean what they do in SQL.
            connection.execution_options(stream_results=True, no_parameters=True)
            if connection.dialect.name == "postgresql":
                connection.execution_options(postgresql_readonly=True)
            result = connection.exec_driver_sql(source.query or "")
            headers = tuple(result.keys())
            rows = write_batches(_batches(result, len(headers)), path, [*map(source.keeps, headers)])
        except SQLAlchemyError as error:
            detail = str(getattr(error, "orig", error))
            if password := connection.engine.url.password:
                detail = detail.replace(password, "***")
            raise BadInput("The database could not run the table's `query`.", detail) from None
    return ArrowStore(headers=headers, segments=(rows,), path=path)


def _batches(result: sqlalchemy.CursorResult[Any], width: int) -> Iterator[pa.RecordBatch]:
    for rows in result.partitions(max(1, _BATCH_CELLS // max(1, width))):
        yield batch_of([as_written(column) for column in zip(*rows, strict=True)])


def _connect(source: Source) -> sqlalchemy.Connection:
    setting = "`url_env`" if source.url_env else "`url_file`"
    secret = _secret(source)
    # A driver's words can quote any piece of a malformed URL, so only the kind of failure is kept.
    try:
        url = sqlalchemy.make_url(secret)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect()
    except ImportError as error:
        failure = BadInput("The database's driver is not installed at the site.", f"no module {error.name}")
    except (SQLAlchemyError, ValueError, TypeError) as error:
        causes = ("authentication failed", "does not exist", "connection refused", "resolve host", "timeout")
        cause = next((cause for cause in causes if cause in str(error).lower()), type(error).__name__)
        failure = BadInput(f"The database could not be opened. Check that it is up, and the URL in {setting}.", cause)
    raise failure


def _secret(source: Source) -> str:
    if source.url_file is None:
        if not (url := os.environ.get(source.url_env or "", "").strip()):
            raise BadInput("The environment variable that `url_env` names is not set.", source.url_env or "")
        return url
    try:
        return source.url_file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError):
        raise BadInput("The file that `url_file` names could not be read.", str(source.url_file)) from None
