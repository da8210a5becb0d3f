"""Deciding a column's kind from all its cells, in bounded memory."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fedfit_common.columns import Flags, Floats, Kind
from fedfit_common.spelling import level_key

from .arrays import among, matches
from .cells import Cells
from .dates import DATE_PATTERN, formats_that_fit, iso_date
from .hashing import text_words
from .levels import TRUTH, respell
from .notation import Notation, is_formatted_number
from .source import Source

_LEVELS_KEPT = 2**16
_FEW_LEVELS = 20
_AS_TEXT = 'or read the column as "text" in `types`'


@dataclass(frozen=True)
class Profile:
    """`problem` completes "Column `x` ..." and quotes no cell; `detail` may."""

    kind: Kind
    problem: str | None = None
    detail: str = ""
    date_format: str | None = None
    identifier_like: bool = False


class Survey:
    def __init__(self, source: Source, notation: Notation, declared: Kind | None, first_line: int | None) -> None:
        self._source = source
        self._notation = notation
        self._declared = declared
        self._first_line = first_line
        self._rows = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._levels: dict[str, None] = {}
        self._least_hashes = np.empty(0, np.uint64)
        self._flaw: str | None = None

    def add(self, cells: Cells) -> None:
        if cells.levels is None:
            self._add_numbers(cells.values)
        elif len(cells.levels):
            self._add_labels(cells)
        self._rows += len(cells.values)

    def profile(self) -> Profile:
        counts = self._counts
        if self._flaw:
            return Profile(Kind.TEXT, self._flaw, self._examples.get("escaped", ""))
        if not counts["filled"]:
            return Profile(Kind.EMPTY)
        kind = self._declared or self._likely_kind()
        return {Kind.NUMBER: self._number, Kind.LOGICAL: self._logical, Kind.DATE: self._date}.get(kind, self._text)()

    def _add_numbers(self, values: Floats) -> None:
        finite = int(np.count_nonzero(np.isfinite(values)))
        self._counts.update(filled=finite, number=finite)
        if finite < len(values) and (infinite := np.isinf(values)).any():
            self._counts.update(filled=1, number=1)
            self._examples.setdefault("infinite", self._place(int(infinite.argmax())))

    def _add_labels(self, cells: Cells) -> None:
        levels = cells.levels
        assert levels is not None
        sizes = np.bincount(cells.values + np.intp(1), minlength=len(levels) + 1)[1:]

        def count(name: str, which: Flags) -> None:
            self._counts[name] += int(sizes[which].sum())
            if name not in self._examples and which.any():
                row = int(np.append(which, False)[cells.values].argmax())
                self._examples[name] = f"{self._place(row)}: {levels[int(cells.values[row])].as_py()[:200]!r}"

        self._counts["filled"] += int(sizes.sum())
        marker = among(levels, self._notation.missing_unless_text)
        self._counts["marker"] += int(sizes[marker].sum())
        count("date", date := matches(levels, DATE_PATTERN))
        count("not date", ~date & ~marker)
        if self._declared is not Kind.TEXT:
            count("number", number := self._notation.is_number(levels))
            count("not number", ~number & ~marker)
            count("formatted", is_formatted_number(levels) & ~number & ~date)
            if number.any():
                count("infinite", np.isinf(self._notation.numbers(levels)))
        if cells.flaw:
            self._flaw = cells.flaw
            count("escaped", matches(levels, r"(?s).*\\x.*"))
        if len(self._levels) < _LEVELS_KEPT:
            self._levels.update(dict.fromkeys(levels[:_LEVELS_KEPT].to_pylist()))
        hashes = np.sort(np.concatenate([self._least_hashes, text_words(levels)]))
        self._least_hashes = hashes[np.append(True, hashes[1:] != hashes[:-1])][:_LEVELS_KEPT]

    def _place(self, row: int) -> str:
        row += self._rows
        if self._first_line is None:
            return f"data row {row + 1}"
        return f"data row {row + 1} (line {row + self._first_line}, unless rows above are blank or span lines)"

    def _values(self) -> list[str]:
        return [level for level in self._levels if level not in self._notation.missing_unless_text]

    def _likely_kind(self) -> Kind:
        counts, values = self._counts, self._values()
        filled = counts["filled"] - counts["marker"]
        if 2 * (counts["number"] + counts["formatted"]) > filled:
            return Kind.NUMBER
        if 2 * counts["date"] > filled:
            return Kind.DATE
        # A lone F is more often a sex than a truth value.
        words = {value.lower() for value in values}
        if not counts["number"] and words and (words <= {"true", "false"} or set(values) == {"T", "F"}):
            return Kind.LOGICAL
        return Kind.TEXT

    def _number(self) -> Profile:
        problems = {
            "formatted": "has numbers with separators, another decimal mark or signs such as %. "
            f"Set `thousands` or `decimal`, save plain numbers, {_AS_TEXT}",
            "not number": "should hold numbers, but some cells are not numbers. "
            f"Correct them, list them in `missing`, {_AS_TEXT}",
            "infinite": 'has infinite values. Correct them, or list "Inf" and "-Inf" in `missing`',
        }
        for name, problem in problems.items():
            if name in self._examples:
                return Profile(Kind.NUMBER, problem, self._examples[name])
        return Profile(Kind.NUMBER)

    def _logical(self) -> Profile:
        if others := [value for value in self._values() if value.lower() not in TRUTH]:
            problem = f"has cells that are neither true nor false. List them in `missing`, {_AS_TEXT}"
            return Profile(Kind.LOGICAL, problem, f"such as {others[0][:200]!r}")
        return Profile(Kind.LOGICAL)

    def _date(self) -> Profile:
        values, stated = self._values(), self._source.date_format
        if stated:
            unread = next((value for value in values if not iso_date(value, stated)), None)
            if unread is not None:
                problem = f"has cells that do not fit `date_format`. Correct it, list them in `missing`, {_AS_TEXT}"
                return Profile(Kind.DATE, problem, f"such as {unread[:200]!r}")
            return Profile(Kind.DATE, date_format=stated, identifier_like=self._identifier_like())
        if not self._declared and (self._counts["not date"] or self._counts["number"]):
            problem = f"holds dates, but some cells are not dates. Correct them, list them in `missing`, {_AS_TEXT}"
            return Profile(Kind.DATE, problem, self._examples.get("not date", ""))
        formats = formats_that_fit(values)
        if len(formats) == 1:
            return Profile(Kind.DATE, date_format=formats[0], identifier_like=self._identifier_like())
        cause = "could have the day or the month first" if formats else "are impossible, mixed or lack a century"
        problem = f'has dates that {cause}. Set `date_format`, such as "%d/%m/%Y", {_AS_TEXT}'
        return Profile(Kind.DATE, problem, self._examples.get("date", ""))

    def _text(self) -> Profile:
        identifier_like, stated = self._identifier_like(), set(self._source.spellings)
        first: dict[str, str] = {}
        for level in respell(list(self._levels), self._source):
            other = first.setdefault(level_key(level), level)
            if other != level and not {other, level} <= stated:
                problem = (
                    "has levels that differ only in case or spacing. "
                    "List the right ones in `spellings`, or set `merge_levels = true`"
                )
                return Profile(Kind.TEXT, problem, f"{other[:200]!r} and {level[:200]!r}", None, identifier_like)
        return Profile(Kind.TEXT, identifier_like=identifier_like)

    def _identifier_like(self) -> bool:
        distinct = float(len(self._least_hashes))
        if distinct == _LEVELS_KEPT:  # the k-th least of n uniform hashes is near k/n of their range
            distinct *= 2.0**64 / float(self._least_hashes[-1])
        return distinct > _FEW_LEVELS and 2 * distinct > self._counts["filled"]
