"""The sites' columns and their Table 1, as text, JSON, a data frame or CSV."""

import math
import shlex
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from fedfit.results.provenance import last_lines, provenance
from fedfit.results.tabular import Record, Table, Tabular, json_value, listing, pandas
from fedfit_common.formula import from_wire, render
from fedfit_common.wire import Result
from fedfit_common.wire.v1 import description_pb2 as wire

FIGURES = ("mean", "sd", "q1", "median", "q3")
HEADER = ("column", "label", "group", "site", "level", "n", "percent", *FIGURES, "missing", "suppressed")
MOST_LEVELS_LISTED = 8


@dataclass(frozen=True)
class Group:
    """All the rows, one level of the grouping factor, or one site. NaN marks what is withheld or does not apply."""

    group: str | None
    site: str | None
    n: int
    counts: dict[str, int] = field(default_factory=dict)
    mean: float = math.nan
    sd: float = math.nan
    q1: float = math.nan
    median: float = math.nan
    q3: float = math.nan


@dataclass
class Column:
    name: str
    label: str = ""
    type: str = ""
    levels: list[str] = field(default_factory=list)
    empty_at: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # In the whole tables. None if it was not counted, or is too small to show.
    missing: int | None = None
    counted: bool = False
    # All the rows come first. Empty if the column was not described.
    groups: list[Group] = field(default_factory=list)
    # The reasons, if any.
    suppressed: str = ""
    suppressed_by_site: str = ""

    def take(self, summary: wire.Description, by_site: bool) -> None:
        for index, each in list(enumerate(summary.groups))[by_site:]:
            name = each.name if index else None
            counts = dict(zip(summary.levels, each.level_rows, strict=True))
            figures = () if counts else (each.mean, each.deviation, *each.quartiles)
            self.groups.append(Group(None if by_site else name, name if by_site else None, each.rows, counts, *figures))


@dataclass(repr=False)
class Description(Tabular):
    section = "description"

    sites: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    by: str | None = None
    subset: str | None = None
    # The rows described are complete in these; with `own_rows`, in these and the column itself.
    complete: list[str] = field(default_factory=list)
    own_rows: bool = False
    # None if a count of missing values is hidden, as it would then follow.
    table_rows: int | None = None
    masked: bool = True
    notes: list[str] = field(default_factory=list)
    result: Result = field(default_factory=Result)

    @classmethod
    def of(cls, result: Result) -> Description:
        stored, task, model = result.table_one, result.analysis.describe, result.analysis.model
        table = cls(list(result.sites), masked=result.masked, notes=list(result.notes), result=result)
        table.by = render(from_wire(task.by)) if task.HasField("by") else None
        table.subset = render(from_wire(model.subset)) if model.HasField("subset") else None
        table.complete, table.own_rows = list(stored.complete), task.own_rows
        table.table_rows = stored.table_rows if stored.HasField("table_rows") else None
        for each in stored.columns:
            column = Column(each.name, each.label, each.type, [*each.levels], [*each.empty_at], [*each.warnings])
            column.missing, column.counted = each.missing if each.HasField("missing") else None, each.counted
            column.suppressed, column.suppressed_by_site = each.suppressed, each.suppressed_by_site
            column.take(each.summary, by_site=False)
            column.take(each.by_site, by_site=True)
            table.columns.append(column)
        return table

    @property
    def study(self) -> str:
        return self.result.study

    def __getitem__(self, name: str) -> Column:
        return {each.name: each for each in self.columns}[name]

    @property
    def n(self) -> int | None:
        """The rows described, if they are the same for every column."""
        return None if self.own_rows else next((each.groups[0].n for each in self.columns if each.groups), None)

    def to_dict(self) -> dict[str, Any]:
        document = asdict(self, dict_factory=lambda pairs: {name: json_value(value) for name, value in pairs})
        del document["result"]
        return {**provenance(self.result), "n": self.n, **document}

    def to_frame(self) -> Any:
        return pandas().DataFrame(self.records(), columns=list(HEADER))

    def records(self) -> list[Record]:
        """One for each column, group and level."""
        records = []
        for column in self.columns:
            rows: list[dict[str, object]] = []
            for each in column.groups:
                shares = {level: 100 * n / each.n if each.n else math.nan for level, n in each.counts.items()}
                cells = [{"level": level, "n": each.counts[level], "percent": shares[level]} for level in shares]
                rows += [asdict(each) | cell for cell in cells or [{}]]
            if not rows:
                rows.append({"suppressed": column.suppressed or None})
            if column.suppressed_by_site:
                rows.append({"suppressed": f"By site: {column.suppressed_by_site}"})
            own = {"column": column.name, "label": column.label or None, "missing": column.missing}
            records += [{name: (row | own).get(name) for name in HEADER} for row in rows]
        return records

    def heading(self) -> list[str]:
        rows = "" if self.table_rows is None else f", with {self.table_rows:,} rows"
        return [f"Columns at {', '.join(self.sites)}{rows}"]

    def blocks(self) -> list[list[str] | Table]:
        warnings = [_one_line(f"! {each.name} {warning}") for each in self.columns for warning in each.warnings]
        blocks: list[list[str] | Table] = [self.heading(), self._listing(), warnings]
        if any(each.groups for each in self.columns):
            blocks += [[_one_line(self._title())], self._table(by_site=False)]
        if any(group.site for each in self.columns for group in each.groups):
            blocks += [["By site"], self._table(by_site=True)]
        return [*blocks, self.remarks()]

    def remarks(self) -> list[str]:
        reasons = defaultdict(list)
        for each in self.columns:
            reasons["Not described", each.suppressed].append(each.name)
            reasons["Not by site", each.suppressed_by_site].append(each.name)
        remarks = [f"{what}: {', '.join(names)}. {why}" for (what, why), names in reasons.items() if why]
        if self.n and any(each.missing != 0 for each in self.columns if each.groups):
            remarks.append(f"To fit models on these rows, add --complete {shlex.quote(','.join(self.complete))}")
        return [*map(_one_line, [*remarks, *self.notes, *last_lines(self.result)])]

    def _listing(self) -> Table:
        rows = [["column", "type", "missing", "levels", "label"]]
        for each in self.columns:
            missing = "" if not each.counted else "hidden" if each.missing is None else f"{each.missing:,}"
            levels = listing(each.levels, MOST_LEVELS_LISTED)
            rows.append([each.name, each.type, missing, levels, each.label])
        filled = [at for at in range(len(rows[0])) if any(row[at] for row in rows[1:])]
        return Table([[row[at] for at in filled] for row in rows], left=len(filled))

    def _title(self) -> str:
        title = "Each column's own rows" if self.own_rows else f"The {self.n:,} rows"
        clauses = {" complete in": ", ".join(self.complete), ", where": self.subset, ", by": self.by}
        return title + "".join(f"{start} {rest}" for start, rest in clauses.items() if rest)

    def _table(self, by_site: bool) -> Table:
        shown = [
            (column, {each.site or each.group: each for each in column.groups if bool(each.site) == by_site})
            for column in self.columns
        ]
        shown = [(column, groups) for column, groups in shown if groups]
        heads = list(dict.fromkeys(*groups for _, groups in shown))
        rows = [["", "", *("all" if name is None else name for name in heads)]]
        for index, (column, groups) in enumerate(shown):
            cells = [_cells(groups[name]) if name in groups else {} for name in heads]
            counts = [f"{groups[name].n:,}" if name in groups else "" for name in heads]
            lines = [[kind, *(each.get(kind, "") for each in cells)] for kind in max(cells, key=len)]
            if self.own_rows:
                lines.insert(0, ["n", *counts])
            elif not index:
                rows.append(["n", "", *counts])
            rows += [["" if place else column.label or column.name, *line] for place, line in enumerate(lines)]
        return Table(rows, left=2)


def _cells(group: Group) -> dict[str, str]:
    if not group.n:
        return {}
    if group.counts:
        return {level: f"{count:,} ({count / group.n:.1%})" for level, count in group.counts.items()}
    # Three digits of the deviation.
    places = max(2 - math.floor(math.log10(group.sd)), 0) if group.sd > 0 else None

    def text(value: float) -> str:
        return "-" if math.isnan(value) else f"{value:g}" if places is None else f"{value:,.{places}f}"

    return {
        "mean (sd)": f"{text(group.mean)} ({text(group.sd)})",
        "median [q1, q3]": f"{text(group.median)} [{text(group.q1)}, {text(group.q3)}]",
    }


def _one_line(text: str) -> str:
    return " ".join(text.split())
