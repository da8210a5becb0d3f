"""A site's disclosure policy. Only the site's own files set it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from fedfit_common.errors import BadInput
from fedfit_common.files import read_toml
from fedfit_common.formula import suggest
from fedfit_common.settings import Amount, Count, Switch, checked, converted


@dataclass(frozen=True)
class Policy:
    min_rows: Count = 10
    min_cell: Count = 3
    rows_per_column: Amount = 3.0
    max_share: Annotated[float, Meta(gt=0, le=1), "a fraction above 0, at most 1"] = 0.9
    min_tail: Amount = 10.0
    min_kernel_rows: Amount = 2.5
    max_rounds: Count = 2500
    min_sites: Count = 1
    tripwire: Switch = True
    serve_identifiers: Switch = False
    judge_together: Switch = True
    approve_every_study: Switch = False
    trust_everyone: Switch = False
    matrices: Switch = True
    quantile_admm: Switch = False
    rare_patterns: Switch = False
    # None allows all.
    methods: Annotated[tuple[str, ...] | None, "a list of names"] = None
    analysts: Annotated[tuple[str, ...] | None, "a list of names"] = None
    # If any are given, no other peer is accepted.
    peers: Annotated[Mapping[str, str], "a table of sites' names and fingerprints"] = field(default_factory=dict)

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
        rare_patterns=True,
    ),
}


def load_policy(setting: str | Mapping[str, Any], folder: Path) -> Policy:
    """From a name, the path of a TOML file, or a table of settings."""
    if isinstance(setting, Mapping):
        return _from_settings(setting, "[policy]")
    setting = converted(setting, str, "`policy` must be standard, strict, open, a file's path or a table.")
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
    return replace(NAMED[base], **checked(Policy, changes, f"In {where}"))
