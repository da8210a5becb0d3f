"""Reading site.toml, and writing the command line's flags into it without disturbing its comments."""

from pathlib import Path

import tomlkit
from tomlkit import TOMLDocument

from fedfit_client.settings import FILE, FORMAT, Settings, settings_from
from fedfit_client.upgrade import upgraded
from fedfit_common.errors import BadInput
from fedfit_common.files import write_private


def load_settings(home: Path) -> Settings:
    return update_settings(home, None, None, None, save=False)


def update_settings(
    home: Path,
    data: Path | None,
    columns: str | None,
    policy: str | None,
    notify: str | None = None,
    *,
    save: bool = True,
) -> Settings:
    """Folds the command line's flags into site.toml. The file is left alone if they change nothing, or are wrong."""
    document = _document(home, save)
    before = tomlkit.dumps(document)
    _fold_table(document, data, columns)
    if policy and document.get("policy") != (
        named := str(Path(policy).absolute()) if Path(policy).is_file() else policy
    ):
        document["policy"] = named
    if notify is not None and document.get("notify") != notify:
        document["notify"] = notify
    settings = settings_from(document.unwrap(), home)
    if save and tomlkit.dumps(document) != before:
        write_private(home / FILE, tomlkit.dumps(document).encode())
    return settings


def changes_settings(home: Path, data: Path | None, columns: str | None) -> bool:
    """Whether the flags name another table, or other columns, than site.toml does."""
    _fold_table(document := _document(home), data, columns)
    return document.unwrap() != _document(home).unwrap()


def _fold_table(document: TOMLDocument, data: Path | None, columns: str | None) -> None:
    if not (data or columns):
        return
    tables = document.setdefault("tables", {})
    default = tables.setdefault("default", {}) if isinstance(tables, dict) else None
    if not isinstance(default, dict):
        raise BadInput(f"In {FILE}, each table must be a section, as in [tables.default].")
    given: dict[str, object] = {"path": str(data.absolute())} if data else {}
    if columns:
        given["columns"] = "all" if columns == "all" else [name.strip() for name in columns.split(",")]
    default.update({key: value for key, value in given.items() if default.get(key) != value})


def _document(home: Path, save: bool = False) -> TOMLDocument:
    if not (home / FILE).exists():
        return tomlkit.parse(f'format = {FORMAT}\npolicy = "standard"\n')
    return upgraded(home / FILE, save)
