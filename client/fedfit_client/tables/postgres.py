"""Reading on past a PostgreSQL date that Python cannot hold."""

from collections import UserString
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format


class _Forgiving(Loader):
    """A value such as 'infinity' comes as it is written, and spoils only its own column."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual is not None
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load(data)
        except psycopg.DataError, OverflowError:
            return UserString(str(data, "utf-8"))  # not a str, or its column could pass for text


def forgive_dates(connection: psycopg.Connection[Any]) -> None:
    for name in ("date", "time", "timetz", "timestamp", "timestamptz", "interval"):
        connection.adapters.register_loader(name, _Forgiving)
