"""A site's disclosure policy. Only the site's own files set it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fedfit_common.errors import BadInput
from fedfit_common.files import read_toml
from fedfit_common.formula import suggest


@dataclass(frozen=True)
class Policy:
    min_rows: int = 10
    min_cell: int = 3
    rows_per_column: float = 3.0
    max_share: float = 0.9
    min_tail: float = 10.0
    min_kernel_rows: float = 2.5
    max_rounds: int = 2500
    min_sites: int = 1
    tripwire: bool = True
    serve_identifiers: bool = False
    judge_together: bool = True
    approve_every_study: bool = False
    trust_everyone: bool = False
    matrices: bool = True
    quantile_admm: bool = False
    # None allows all.
    methods: tuple[str, ...] | None = None
    analysts: tuple[str, ...] | None = None
    # Other sites' names and fingerprints. If any are given, no other peer is accepted.
    peers: Mapping[str, str] = field(default_factory=dict)

    @property
    def grants_everything(self) -> bool:
        return self.trust_everyone and not self.approve_every_study


NAMED = {
    "standard": Policy(),
    "strict": Policy(min_cell=5, judge_together=False, approve_every_study=True),
    "open": Policy(
        min_rows=1,
        min_cell=1,
        rows_per_column=0,
        max_share=1,
        min_tail=0,
        min_kernel_rows=0,
        max_rounds=1_000_000,
        tripwire=False,
        trust_everyone=True,
        serve_identifiers=True,
        quantile_admm=True,
    ),
}


def load_policy(setting: str | Mapping[str, Any], folder: Path) -> Policy:
    """From a name, the path of a TOML file, or a table of settings."""
    if isinstance(setting, Mapping):
        return _from_settings(setting, "[policy]")
    if not isinstance(setting, str):
        raise BadInput("`policy` must be standard, strict, open, a file's path or a table.")
    if setting in NAMED:
        return NAMED[setting]
    if not (path := folder / setting).is_file():
        raise BadInput(f"The policy `{setting}` is not standard, strict, open or a file.{suggest(setting, NAMED)}")
    return _from_settings(read_toml(path), str(path))


def _from_settings(settings: Mapping[str, Any], where: str) -> Policy:
    changes = dict(settings)
    base = str(changes.pop("base", "standard"))
    if base not in NAMED:
        raise BadInput(f"In {where}, `base` must be standard, strict or open.")
    known = [each.name for each in fields(Policy)]
    for key, value in changes.items():
        if key not in known:
            raise BadInput(f"In {where}, `{key}` is not a setting.{suggest(key, known)} Use {', '.join(known)}.")
        if expected := _fault(key, value):
            raise BadInput(f"In {where}, `{key}` must be {expected}.")
        changes[key] = tuple(value) if isinstance(value, list) else value
    return replace(NAMED[base], **changes)


def _fault(key: str, value: Any) -> str:
    """What the value should be, if it is not."""
    default = getattr(NAMED["standard"], key)
    if isinstance(default, bool):
        return "" if isinstance(value, bool) else "true or false"
    if isinstance(default, int):
        return "" if type(value) is int and value >= 1 else "a whole number, 1 or more"
    if key == "max_share":
        return "" if type(value) in (int, float) and 0 < value <= 1 else "a fraction above 0, at most 1"
    if isinstance(default, float):
        return "" if type(value) in (int, float) and value >= 0 else "a number, 0 or more"
    if default is None:
        return "" if isinstance(value, list) and all(isinstance(each, str) for each in value) else "a list of names"
    return "" if isinstance(value, dict) and all(isinstance(each, str) for each in value.values()) else "a table"
