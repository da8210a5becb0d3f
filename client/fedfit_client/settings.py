"""What site.toml holds: the tables that a site serves, their columns, and its policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta

from fedfit_client.design.engines import DEFAULT_MEMORY, Engine
from fedfit_client.rules.policy import Policy, load_policy
from fedfit_client.tables import Source, Table
from fedfit_common.errors import BadInput
from fedfit_common.settings import Switch, checked

FORMAT = 2
FILE = "site.toml"


class _Running(TypedDict, total=False):
    """These may stand at the top, or with one table."""

    memory_gb: Annotated[float, Meta(ge=0.5, lt=2**20), "a number, at least 0.5"]
    engine: Annotated[Literal["threads", "dask"], '"threads", or "dask" with its address in `scheduler`']
    scheduler: Annotated[str, "a Dask scheduler's address"]


class _Serving(_Running, total=False):
    columns: Annotated[Literal["all"] | tuple[str, ...], '"all", or a list of names']
    person: Annotated[str, 'a column\'s name, such as "patient_id"']
    rows_are_people: Switch


class _Document(_Running, total=False):
    format: Annotated[int, "a number"]
    policy: Annotated[str | dict[str, Any], "standard, strict, open, a file's path or a table"]
    notify: Annotated[str, 'a command, such as "mail -s fedfit me@example.org"']
    tables: Annotated[dict[str, dict[str, Any]], "a section for each table, as in [tables.default]"]


@dataclass(frozen=True)
class TableSettings:
    source: Source | Table
    # None for all.
    columns: tuple[str, ...] | None
    engine: Engine = field(default_factory=Engine)
    # The column that tells whose each row is. It need not be served.
    person: str | None = None
    # Nobody has two rows, so a model's groups, such as wards, are not taken for people.
    rows_are_people: bool = False

    @classmethod
    def read(cls, settings: Mapping[str, Any], folder: Path) -> TableSettings:
        rest = dict(settings)
        own = checked(_Serving, {key: rest.pop(key) for key in _Serving.__annotations__ if key in rest}, "For a table")
        if "columns" not in own:
            raise BadInput(
                "Say which columns the site serves: --columns a,b,c or --columns all (`columns` in site.toml)."
            )
        engine = Engine(int(own.get("memory_gb", DEFAULT_MEMORY / 2**30) * 2**30), own.get("scheduler", ""))
        if (own.get("engine") == "dask") != bool(engine.scheduler):
            raise BadInput('The setting `engine` is "threads", or "dask" with its address in `scheduler`.')
        if "person" in own and own.get("rows_are_people"):
            raise BadInput("A table has a `person` or `rows_are_people`, but not both. Remove one.")
        columns = None if own["columns"] == "all" else own["columns"]
        return cls(
            Source.from_settings(rest, folder), columns, engine, own.get("person"), own.get("rows_are_people", False)
        )


@dataclass(frozen=True)
class Settings:
    tables: Mapping[str, TableSettings]
    policy: Policy
    # A shell command that is run, with one line on standard input, when something starts to wait.
    notify: str = ""


def settings_from(document: dict[str, Any], home: Path) -> Settings:
    if document.get("format", FORMAT) != FORMAT:
        raise BadInput(f"{home / FILE} has a format from a later fedfit. Upgrade fedfit.")
    given = checked(_Document, document, f"In {home / FILE}")
    if not given.get("tables"):
        raise BadInput(f"The site serves no table. Give --data and --columns, or add [tables.NAME] to {home / FILE}.")
    shared = {key: given[key] for key in _Running.__annotations__ if key in given}
    return Settings(
        {name: TableSettings.read(shared | each, home) for name, each in given["tables"].items()},
        load_policy(given.get("policy", "standard"), home),
        given.get("notify", ""),
    )
