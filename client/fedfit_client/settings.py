"""What site.toml holds: the tables that a site serves, their columns, and its policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fedfit_client.design.engines import DEFAULT_MEMORY, Engine
from fedfit_client.rules.policy import Policy, load_policy
from fedfit_client.tables import Source, Table
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest

FORMAT = 2
FILE = "site.toml"
# These may stand at the top, or with one table.
ENGINE_KEYS = ("memory_gb", "engine", "scheduler")
KEYS = ("format", "policy", "notify", "tables", *ENGINE_KEYS)


@dataclass(frozen=True)
class TableSettings:
    source: Source | Table
    # None for all.
    columns: tuple[str, ...] | None
    engine: Engine = field(default_factory=Engine)
    # The column that tells whose each row is. It need not be served.
    person: str | None = None

    @classmethod
    def read(cls, settings: Mapping[str, Any], folder: Path) -> "TableSettings":
        rest = dict(settings)
        columns = rest.pop("columns", None)
        if columns != "all" and not (isinstance(columns, list) and all(isinstance(each, str) for each in columns)):
            raise BadInput(
                "Say which columns the site serves: --columns a,b,c or --columns all (`columns` in site.toml)."
            )
        if not isinstance(person := rest.pop("person", None), str | None):
            raise BadInput('The table setting `person` must be a column\'s name, such as "patient_id".')
        engine = _engine({key: rest.pop(key) for key in ENGINE_KEYS if key in rest})
        return cls(Source.from_settings(rest, folder), None if columns == "all" else tuple(columns), engine, person)


@dataclass(frozen=True)
class Settings:
    tables: Mapping[str, TableSettings]
    policy: Policy
    # A shell command that is run, with one line on standard input, when something starts to wait.
    notify: str = ""


def checked(document: dict[str, Any], home: Path) -> Settings:
    if document.get("format", FORMAT) != FORMAT:
        raise BadInput(f"{home / FILE} has a format from a later fedfit. Upgrade fedfit.")
    for key in document.keys() - set(KEYS):
        raise BadInput(f"In {home / FILE}, `{key}` is not a setting.{suggest(key, KEYS)}")
    tables = document.get("tables")
    if not (tables and isinstance(tables, dict) and all(isinstance(each, dict) for each in tables.values())):
        raise BadInput(f"The site serves no table. Give --data and --columns, or add [tables.NAME] to {home / FILE}.")
    if not isinstance(notify := document.get("notify", ""), str):
        raise BadInput(f'In {home / FILE}, `notify` must be a command, such as "mail -s fedfit me@example.org".')
    shared = {key: document[key] for key in ENGINE_KEYS if key in document}
    return Settings(
        {name: TableSettings.read(shared | each, home) for name, each in tables.items()},
        load_policy(document.get("policy", "standard"), home),
        notify,
    )


def _engine(document: dict[str, Any]) -> Engine:
    memory, scheduler = document.get("memory_gb", DEFAULT_MEMORY / 2**30), document.get("scheduler", "")
    if type(memory) not in (int, float) or not 0.5 <= memory < 2**20:
        raise BadInput("The setting `memory_gb` must be a number, at least 0.5.")
    if document.get("engine", "threads") != ("dask" if scheduler else "threads") or not isinstance(scheduler, str):
        raise BadInput('The setting `engine` is "threads", or "dask" with its address in `scheduler`.')
    return Engine(int(memory * 2**30), scheduler)
