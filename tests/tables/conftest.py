import numpy as np
import pytest

from fedfit_client.tables import Source, open_table
from fedfit_common.columns import Labels


@pytest.fixture
def load(tmp_path):
    """Open a table in the test's folder, after writing it if there is content."""

    def load(content=None, name="site.csv", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(Source.from_settings({"path": name, **settings}, tmp_path), tmp_path / "spool")

    return load


@pytest.fixture
def cells():
    """A column as a list, with None for missing."""

    def cells(table, name):
        table.kind(name)
        values = []
        for part in table.parts:
            column = part.read([name])[name]
            if isinstance(column, Labels):
                values += [column.levels[code] if code >= 0 else None for code in column.codes]
            else:
                values += [None if np.isnan(value) else value for value in column.values.tolist()]
        return values

    return cells
