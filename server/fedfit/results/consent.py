"""What the sites answered to a proposal, and to a request for their columns."""

import os
from pathlib import Path
from typing import Any

lazy import tomlkit

from fedfit.results.provenance import last_lines, provenance
from fedfit.results.tabular import Cells, Record, Tabular
from fedfit_common.dictionary import Entry, as_settings, harmonising_words
from fedfit_common.errors import BadInput
from fedfit_common.spelling import name_key
from fedfit_common.wire import Dictionary, Result


class Approval(Tabular):
    """A plan that every site has approved. `held` names the entries that will be refused for now."""

    def __init__(self, result: Result) -> None:
        self.result, self.study = result, result.study
        self.entries = list(dict.fromkeys(each.name for each in result.analysis.proposal.entries))
        self.held = list(dict.fromkeys(each.refusal.term for each in result.held))

    def records(self) -> list[Record]:
        return [
            {
                "entry": each.refusal.term,
                "site": each.site,
                "reason": each.refusal.reason,
                "remedy": each.refusal.remedy,
            }
            for each in self.result.held
        ]

    def to_dict(self) -> dict[str, Any]:
        return provenance(self.result) | {"entries": self.entries, "held": self.records()}

    def heading(self) -> list[str]:
        running = len(self.entries) - len(self.held)
        sites = ", ".join(self.result.sites)
        return [f"Approved at {sites}. {running} of the plan's {len(self.entries)} studies can run now."]

    def remarks(self) -> list[str]:
        held = [f"{e['entry']}, at {e['site']}: {e['reason']}.\n  What to do: {e['remedy']}." for e in self.records()]
        return [*held, *last_lines(self.result)]


class Catalogue(Tabular):
    """The columns that each site serves, and the dictionary that their operators have published."""

    def __init__(self, result: Result) -> None:
        self.result, self.study = result, result.study
        self.columns = {site: list(each.columns) for site, each in sorted(result.catalogues.items())}
        self.published_by = [site for site in self.columns if result.catalogues[site].dictionary.columns]

    @property
    def dictionary(self) -> dict[str, Any]:
        """As `fit` and `simulate` take it. Where sites label a column differently, the first label stands."""
        if not self.published_by:
            raise BadInput(
                "No site has published a dictionary. Ask an operator to run `fedfit-site publish FILE`, or write one "
                "from the columns that `fedfit dictionary` lists."
            )
        entries: dict[str, tuple[str, Entry]] = {}
        for site in self.published_by:
            for entry in self.result.catalogues[site].dictionary.columns:
                first, known = entries.setdefault(name_key(entry.name), (site, entry))
                if _meaning(known) != _meaning(entry):
                    raise BadInput(
                        f"The dictionaries of {first} and {site} differ on `{entry.name}`. Have their operators agree, "
                        "or take one site's with --sites."
                    )
        return as_settings(Dictionary(columns=[entry for _, entry in entries.values()]))

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(tomlkit.dumps(self.dictionary), "utf-8")

    def records(self) -> list[Record]:
        serving: dict[str, Record] = {}
        for site, names in self.columns.items():
            for name in names:
                serving.setdefault(name_key(name), {"column": name, "sites": []})["sites"].append(site)
        return [each | {"sites": ", ".join(each["sites"])} for each in serving.values()]

    def to_dict(self) -> dict[str, Any]:
        return provenance(self.result) | {"columns": self.columns, "published_by": self.published_by}

    def heading(self) -> list[str]:
        return [f"Columns served at {', '.join(self.columns)}"]

    def tables(self) -> list[Cells]:
        everywhere = ", ".join(self.columns)
        rows = [[each["column"], "all" if each["sites"] == everywhere else each["sites"]] for each in self.records()]
        return [[["column", "sites"], *rows]]

    def remarks(self) -> list[str]:
        return [f"A dictionary is published by: {', '.join(self.published_by) or 'no site'}.", *last_lines(self.result)]


def _meaning(entry: Entry) -> tuple[object, ...]:
    return entry.type, entry.levels, list(entry.range), entry.missing, harmonising_words(entry)
