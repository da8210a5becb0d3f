"""The files of a table that is a folder."""

from collections.abc import Iterator
from pathlib import Path

from fedfit_common.errors import BadInput

_OTHER_TABLES = {".csv", ".tsv", ".gz", ".orc", ".avro", ".arrow", ".feather"}


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In order, and through links, but never back into a folder `above` this one."""
    above |= {folder.resolve()}
    for path in sorted(each for each in folder.iterdir() if not _is_private(each.name)):
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from files_under(path, above)


def is_parquet(file: Path) -> bool:
    """Hive and Trino give their parts no suffix."""
    if file.suffix.lower() in (".parquet", ".pq"):
        return True
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1"


def parquet_parts(folder: Path) -> list[Path]:
    """Raises BadInput if rows could be left out or read twice."""
    parts: dict[Path, Path] = {}
    for file in files_under(folder):
        if is_parquet(file):
            if (first := parts.setdefault(file.resolve(), file)) != file:
                message = "A link makes the table's folder hold one file twice. Remove it, or start its name with `_`."
                raise BadInput(message, f"{first} and {file}")
        elif _may_hold_rows(file):
            raise BadInput(
                "The table's folder has a broken link, or a file of rows that is not Parquet. "
                "Write it as Parquet, or start its name with `_` to leave it out.",
                str(file),
            )
    return list(parts.values())


def _is_private(name: str) -> bool:
    """Writers keep unfinished parts and their own records under such names. `_key=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _may_hold_rows(file: Path) -> bool:
    if not file.exists():
        return True
    is_named_as_a_part = file.name[0].isdigit() or file.name.startswith("part")
    is_record = file.suffix.lower() in (".crc", ".json")
    return bool(file.stat().st_size) and not is_record and (is_named_as_a_part or file.suffix.lower() in _OTHER_TABLES)
