"""Deciding a column's kind from all its cells, in bounded memory."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fedfit_common.columns import MOST_NUMBERED_LEVELS, Flags, Floats, Kind
from fedfit_common.formula.rendering import label_of
from fedfit_common.spelling import level_key

from .arrays import among, matches, strings
from .cells import Cells
from .dates import DATE_PATTERN, formats_that_fit, iso_date
from .hashing import text_words
from .levels import TRUTH, respell
from .notation import Notation, is_formatted_number
from .source import Source

_LEVELS_KEPT = 2**16
_FEW_LEVELS = 20
_WHOLE = re.compile(r"-?\d+")
_BAND = r"[<>≤≥]=? ?\d+|\d+ ?\+|\d+ ?[-\x{2013}] ?\d+|\d+ (?:or|and) [a-z]+"
# A cell with no letter, or a spreadsheet's error, marks a missing value rather than a level.
_WORD = r"[^#]*\pL.*"
_AS_TEXT = 'or read the column as "text" in `types`'


@dataclass(frozen=True)
class Profile:
    """`problem` completes "Column `x` ..." and quotes no cell; `detail` may."""

    kind: Kind
    problem: str | None = None
    detail: str = ""
    date_format: str | None = None
    identifier_like: bool = False
    # Text with a few whole numbers among its levels.
    numbered: bool = False
    # The mark that its cells were read with.
    decimal: str = "."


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
        self.saw_plain_numbers = False

    def add(self, cells: Cells) -> None:
        if cells.levels is None:
            self._add_numbers(cells.values)
            self.saw_plain_numbers = True
        elif len(cells.levels):
            self._add_labels(cells)
        self._rows += len(cells.values)

    @property
    def shows_other_decimal(self) -> bool:
        return bool(self._counts["other decimal"])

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
            count("formatted", formatted := is_formatted_number(levels) & ~number & ~date)
            if formatted.any():
                count("other decimal", self._notation.shows_other_decimal(levels))
            count("band", band := matches(levels, _BAND))
            count("word", matches(levels, _WORD) & ~(number | band | marker | date))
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
            return Kind.TEXT if self._is_coded(values) else Kind.NUMBER
        if 2 * counts["date"] > filled:
            return Kind.DATE
        # A lone F is more often a sex than a truth value.
        words = {value.lower() for value in values}
        if not counts["number"] and words and (words <= {"true", "false"} or set(values) == {"T", "F"}):
            return Kind.LOGICAL
        return Kind.TEXT

    def _is_coded(self, values: list[str]) -> bool:
        """A few whole numbers beside bands such as 3+, or beside words that recur. A stray word is a mistake."""
        counts = self._counts
        if not 0 < counts["not number"] == counts["band"] + counts["word"]:
            return False
        texts = strings(values)
        number = self._notation.is_number(texts)
        numbers, words = list(compress(values, number)), np.count_nonzero(~number & ~matches(texts, _BAND))
        few = len(numbers) <= MOST_NUMBERED_LEVELS and all(map(_WHOLE.fullmatch, numbers))
        return few and counts["word"] >= 2 * int(words)

    def _is_numbered(self) -> bool:
        """Its numbers must be spelt as a site that holds only numbers would spell them."""
        levels = list(self._levels)
        numbers = list(compress(levels, self._notation.is_number(strings(levels))))
        plain = all(_WHOLE.fullmatch(each) and label_of(float(each)) == each for each in numbers)
        is_top_band = len(levels) == 1 and bool(matches(strings(levels), _BAND)[0])
        return is_top_band or (plain and 0 < len(numbers) < len(levels) and len(numbers) <= MOST_NUMBERED_LEVELS)

    def _number(self) -> Profile:
        problems = {
            "formatted": "has numbers with separators, another decimal mark or signs such as %. "
            f"Set `thousands`, `decimal` or for one column of a CSV file `decimals`, save plain numbers, {_AS_TEXT}",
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
                    "has levels that differ only in case, spacing or a full stop. "
                    "List the right ones in `spellings`, or set `merge_levels = true`"
                )
                return Profile(Kind.TEXT, problem, f"{other[:200]!r} and {level[:200]!r}", None, identifier_like)
        return Profile(Kind.TEXT, identifier_like=identifier_like, numbered=self._is_numbered())

    def _identifier_like(self) -> bool:
        distinct = float(len(self._least_hashes))
        if distinct == _LEVELS_KEPT:  # the k-th least of n uniform hashes is near k/n of their range
            distinct *= 2.0**64 / float(self._least_hashes[-1])
        return distinct > _FEW_LEVELS and 2 * distinct > self._counts["filled"]
