"""Where decoded columns are kept: in memory, or in a file that any process can map part by part."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedfit_common.columns import Kind
from fedfit_common.files import locked

from .arrays import join_strings, split_strings
from .cells import Cells
from .survey import Profile

_ALIGNMENT = 64

Keep = Callable[[Iterable[Cells]], None]
# Passes over a column, handing the cells of each part to its argument. It may do so more than once.
Decode = Callable[[Keep], Profile]
Extent = tuple[int, int, str]  # offset, bytes, dtype


@dataclass(frozen=True)
class InMemory:
    profile: Profile
    parts: list[Cells]

    @classmethod
    def of(cls, decode: Decode) -> InMemory:
        parts: list[Cells] = []

        def keep(cells: Iterable[Cells]) -> None:
            parts[:] = cells
            for part in parts:
                part.values.flags.writeable = False

        return cls(decode(keep), parts)

    def cells(self, part: int) -> Cells:
        return self.parts[part]


@dataclass(frozen=True)
class OnDisk:
    profile: Profile
    path: Path
    extents: list[list[Extent]]

    @classmethod
    def of(cls, decode: Decode, path: Path) -> OnDisk:
        """Whichever process asks first does the work. The index appears only when the file is whole."""
        index, extents = path.with_suffix(".json"), list[list[Extent]]()

        def keep(cells: Iterable[Cells]) -> None:
            with path.open("wb") as file:
                extents[:] = [[_append(file, array) for array in _arrays(part)] for part in cells]

        if not index.exists():  # a Dask worker finds the daemon's, in a folder that it cannot write to
            path.touch()
            with locked(path):
                if not index.exists():
                    draft = path.with_suffix(".draft")
                    draft.write_text(json.dumps({"profile": asdict(decode(keep)), "extents": extents}))
                    draft.replace(index)
        saved = json.loads(index.read_text())
        return cls(Profile(**{**saved["profile"], "kind": Kind(saved["profile"]["kind"])}), path, saved["extents"])

    def cells(self, part: int) -> Cells:
        # A mapping for each read, so that its pages leave the process with the arrays.
        with pa.memory_map(str(self.path)) as file:
            values, *levels = (np.frombuffer(file.read_at(size, at), dtype) for at, size, dtype in self.extents[part])
        return Cells(values, join_strings(*levels) if levels else None)


def _arrays(cells: Cells) -> tuple[NDArray[Any], ...]:
    return (cells.values,) if cells.levels is None else (cells.values, *split_strings(cells.levels))


def _append(file: Any, array: NDArray[Any]) -> Extent:
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset = file.tell()
    file.write(array.data)
    return offset, array.nbytes, array.dtype.str
