"""One regression model, fitted to the rows of sites that may not share them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import fedfit_common  # noqa: F401  (quiets gRPC, so it must come first)
from fedfit.consortium import Consortium, connect, login
from fedfit.results.estimates import Coefficient
from fedfit.results.fit import Fit
from fedfit_common.errors import BadInput, CheckFailed, FedfitError, NoFit, Refused, Unreachable
lazy from fedfit.plans.stand_ins import write_stand_ins
lazy from fedfit.rehearsal import Rehearsal

__all__ = [
    "BadInput",
    "CheckFailed",
    "Coefficient",
    "Consortium",
    "FedfitError",
    "Fit",
    "NoFit",
    "Refused",
    "Unreachable",
    "connect",
    "login",
    "rehearse",
    "simulate",
]


def rehearse(
    data: str | os.PathLike[str] | Mapping[str, object],
    *,
    policy: str | os.PathLike[str] | Mapping[str, object] = "standard",
    home: str | os.PathLike[str] | None = None,
) -> Rehearsal:
    """Starts a coordinator, and a site for each table in a folder or each pandas, Polars or Arrow frame in a dict.

    `policy` is "standard", "strict", "open", a TOML file or its settings. State is temporary unless `home` keeps it.
    """
    return Rehearsal(data, policy, home)


def simulate(
    dictionary: str | os.PathLike[str] | Mapping[str, object],
    *,
    sites: str | Sequence[str] = "a,b,c",
    rows: int = 500,
    out: str | os.PathLike[str],
    seed: int = 0,
    table: str = "default",
) -> list[Path]:
    """Writes a made-up table for each site into the folder `out`, to `rehearse` on. Gives their paths."""
    return write_stand_ins(dictionary, sites, rows, Path(out), seed, table)
