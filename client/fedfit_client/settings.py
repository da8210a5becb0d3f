"""site.toml: the tables that a site serves, their columns, and its policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fedfit_client.design.engines import DEFAULT_MEMORY, Engine
from fedfit_client.release.policy import Policy, load_policy, read_toml
from fedfit_client.tables import Source, Table
from fedfit_common.errors import BadInput
from fedfit_common.files import write_private
from fedfit_common.formula import suggest

FORMAT = 1
FILE = "site.toml"
# These may stand at the top, or with one table.
ENGINE_KEYS = ("memory_gb", "engine", "scheduler")
KEYS = ("format", "policy", "tables", *ENGINE_KEYS)


@dataclass(frozen=True)
class TableSettings:
    source: Source | Table
    # None for all.
    columns: tuple[str, ...] | None
    engine: Engine = field(default_factory=Engine)

    @classmethod
    def read(cls, settings: Mapping[str, Any], folder: Path) -> "TableSettings":
        rest = dict(settings)
        columns = rest.pop("columns", None)
        if columns != "all" and not (isinstance(columns, list) and all(isinstance(each, str) for each in columns)):
            raise BadInput(
                "Say which columns the site serves: --columns a,b,c or --columns all (`columns` in site.toml)."
            )
        engine = _engine({key: rest.pop(key) for key in ENGINE_KEYS if key in rest})
        return cls(Source.from_settings(rest, folder), None if columns == "all" else tuple(columns), engine)


@dataclass(frozen=True)
class Settings:
    tables: Mapping[str, TableSettings]
    policy: Policy


def update_settings(
    home: Path, data: Path | None, columns: str | None, policy: str | None, *, save: bool = True
) -> Settings:
    """Folds the command line's flags into site.toml. The file is left alone if they change nothing, or are wrong."""
    import tomli_w

    document = _document(home)
    before = repr(document)
    _fold_table(document, data, columns)
    if policy:
        document["policy"] = str(Path(policy).absolute()) if Path(policy).is_file() else policy
    settings = _checked(document, home)
    if save and repr(document) != before:
        write_private(home / FILE, tomli_w.dumps(document).encode())
    return settings


def changes_settings(home: Path, data: Path | None, columns: str | None) -> bool:
    """Whether the flags name another table, or other columns, than site.toml does."""
    _fold_table(document := _document(home), data, columns)
    return document != _document(home)


def _fold_table(document: dict[str, Any], data: Path | None, columns: str | None) -> None:
    if data or columns:
        tables = document.setdefault("tables", {})
        default = tables.setdefault("default", {}) if isinstance(tables, dict) else None
        if not isinstance(default, dict):
            raise BadInput(f"In {FILE}, each table must be a section, as in [tables.default].")
        if data:
            default["path"] = str(data.absolute())
        if columns:
            default["columns"] = "all" if columns == "all" else [name.strip() for name in columns.split(",")]


def _document(home: Path) -> dict[str, Any]:
    return read_toml(home / FILE) if (home / FILE).exists() else {"format": FORMAT, "policy": "standard"}


def _checked(document: dict[str, Any], home: Path) -> Settings:
    if document.get("format", FORMAT) != FORMAT:
        raise BadInput(f"{home / FILE} has a format from a later fedfit. Upgrade fedfit.")
    for key in document.keys() - set(KEYS):
        raise BadInput(f"In {home / FILE}, `{key}` is not a setting.{suggest(key, KEYS)}")
    tables = document.get("tables")
    if not (tables and isinstance(tables, dict) and all(isinstance(each, dict) for each in tables.values())):
        raise BadInput(f"The site serves no table. Give --data and --columns, or add [tables.NAME] to {home / FILE}.")
    shared = {key: document[key] for key in ENGINE_KEYS if key in document}
    return Settings(
        {name: TableSettings.read(shared | each, home) for name, each in tables.items()},
        load_policy(document.get("policy", "standard"), home),
    )


def _engine(document: dict[str, Any]) -> Engine:
    memory, scheduler = document.get("memory_gb", DEFAULT_MEMORY / 2**30), document.get("scheduler", "")
    if type(memory) not in (int, float) or not 0.5 <= memory < 2**20:
        raise BadInput("The setting `memory_gb` must be a number, at least 0.5.")
    if document.get("engine", "threads") != ("dask" if scheduler else "threads") or not isinstance(scheduler, str):
        raise BadInput('The setting `engine` is "threads", or "dask" with its address in `scheduler`.')
    return Engine(int(memory * 2**30), scheduler)
