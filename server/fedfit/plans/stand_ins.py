"""Made-up tables that follow a dictionary, to write a script against before any site has approved it.

All the columns depend weakly on one hidden severity. So effects are not null, no outcome is separated, every level
is common, and ordinary fits converge.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tomlkit
from numpy.typing import NDArray
from pyarrow import csv
from scipy.special import ndtr

from fedfit_common.columns import Floats, Kind
from fedfit_common.dictionary import Entry, Source, listed, load_dictionary
from fedfit_common.errors import BadInput
from fedfit_common.formula.rendering import label_of
from fedfit_common.model import FEW_VALUES
from fedfit_common.studies.options import names
from fedfit_common.trust.certificates import check_name
from fedfit_common.wire import Dictionary

NOTICE = "STAND-INS.txt"
MOST_ROWS, MOST_CELLS = 10**7, 10**8
# Each column's correlation with the severity, and the spread of the sites' mean severities.
LOADING, SITE_SPREAD = 0.45, 0.25
# The share of rows that get a missing code, in a column that has any.
MISSING = 0.06
# A range at least this wide holds whole numbers, which suit counts, times and measurements alike.
WHOLE_NUMBERS = 30
UNLISTED_LEVELS = ("a", "b", "c")


def write_stand_ins(
    dictionary: Source, sites: str | Sequence[str], rows: int, folder: Path, seed: int, table: str
) -> list[Path]:
    entries = [each for each in load_dictionary(dictionary).columns if not each.HasField("expression")]
    listed_sites = list(dict.fromkeys(names(sites)))
    if not entries or not listed_sites:
        raise BadInput("Stand-ins need a dictionary with at least one column, and at least one name in --sites.")
    if not 0 < rows <= MOST_ROWS or rows * len(entries) > MOST_CELLS or seed < 0:
        raise BadInput(
            f"--rows must be from 1 to {MOST_ROWS:,}, with {MOST_CELLS:,} cells at most; --seed is 0 or more."
        )
    for site in listed_sites:
        check_name(site)
    _make_way(folder)
    random, written = np.random.default_rng(seed), []
    for site in listed_sites:
        severity = random.normal(random.normal(0, SITE_SPREAD), 1, rows)
        headers = {each.name: each.sites.get(site, Dictionary.Coding()).name or each.name for each in entries}
        columns = {headers[each.name]: _as_at(site, each, _column(each, severity, random)) for each in entries}
        csv.write_csv(pa.table(columns), path := folder / f"{site}.csv")
        written.append(path)
        texts = [each for each in entries if each.type == Kind.TEXT]
        # Or a level such as "01" or "NA" would be read as a number, or as missing.
        settings = {
            "table": table,
            "types": {headers[each.name]: "text" for each in texts},
            "not_missing": sorted({*each.levels.texts for each in texts}),
        }
        (folder / f"{site}.toml").write_text(tomlkit.dumps(settings), "utf-8")
    files = "\n".join(f"{site}{suffix}" for site in listed_sites for suffix in (".csv", ".toml"))
    (folder / NOTICE).write_text(
        f"These files were made up by `fedfit simulate`, and describe nobody:\n{files}\n", "utf-8"
    )
    return written


def _make_way(folder: Path) -> None:
    """Only earlier stand-ins are replaced, since any other table could be the only copy of real rows."""
    folder.mkdir(parents=True, exist_ok=True)
    notice = folder / NOTICE
    earlier = set(notice.read_text("utf-8").splitlines()[1:]) if notice.exists() else set()
    if others := sorted(
        each.name for each in folder.iterdir() if each.name not in {NOTICE, *earlier} and each.name[0] != "."
    ):
        raise BadInput(f"{folder} holds {others[0]}, which is not a stand-in. Give --out a folder of its own.")
    for each in folder.iterdir():
        if each.name in earlier:
            each.unlink()


def _column(entry: Entry, severity: Floats, random: np.random.Generator) -> pa.Array:
    z = LOADING * severity + math.sqrt(1 - LOADING**2) * random.normal(size=len(severity))
    values = _values(entry, z)
    if codes := listed(entry.missing):
        missing = random.permutation(len(z))[: math.ceil(MISSING * len(z))]
        code = max(codes)
        # A script that leaves out the dictionary takes a code for a value, and could not take the log of this one.
        values = values.astype(object)
        values[missing] = None if isinstance(code, float) and code <= 0 else code
    return pa.array(values.tolist())


def _as_at(site: str, entry: Entry, column: pa.Array) -> pa.Array:
    """In the site's own codes."""
    if not (site in entry.sites and (codes := entry.sites[site].codes)):
        return column
    own = {to: code for code, to in sorted(codes.items())}
    return pa.array([None if each is None else own.get(label_of(each), label_of(each)) for each in column.to_pylist()])


def _values(entry: Entry, z: Floats) -> NDArray[Any]:
    """They rise with z, which is about standard normal."""

    def one_of(choices: Sequence[object]) -> NDArray[Any]:
        places = np.minimum((ndtr(z) * len(choices)).astype(int), len(choices) - 1)
        return np.asarray(np.array(choices, object)[places])

    if levels := listed(entry.levels):
        return one_of(levels)
    if entry.type == Kind.NUMBER:
        low, high = entry.range or (-math.inf, math.inf)
        is_whole = math.isfinite(high - low) and low.is_integer() and high.is_integer()
        if is_whole and (high - low == 1 or (low >= 1 and high - low < FEW_VALUES)):
            return one_of(np.arange(low, high + 1).tolist())
        return _numbers(low, high, z)
    if entry.type == Kind.DATE:
        return one_of([f"2020-{month:02}-15" for month in range(1, 13)])
    return one_of(["FALSE", "TRUE"] if entry.type == Kind.LOGICAL else UNLISTED_LEVELS)


def _numbers(low: float, high: float, z: Floats) -> Floats:
    """Strictly inside the range, and above zero where it allows, so that logs, counts and times all work."""
    if not math.isfinite(high - low):
        # Skewed, and more spread than a Poisson count, so that a negative binomial has a fit.
        sizes: Floats = np.ceil(20 * np.exp(0.6 * z))
        return high - sizes if math.isfinite(high) else (low if math.isfinite(low) else 0) + sizes
    # Nearly flat, so that a threshold anywhere in the range has rows on both sides.
    values = low + (high - low) * np.clip(ndtr(z), 1e-3, 1 - 1e-3)
    if high - low >= WHOLE_NUMBERS:
        return np.asarray(np.clip(np.ceil(values), math.floor(low) + 1, math.floor(high)))
    return np.asarray(values.round(5 - math.floor(math.log10(high - low or 1))).clip(low, high))
