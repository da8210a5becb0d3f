"""How a table writes numbers and missing values."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedfit_common.columns import Flags, Floats

from .arrays import among, matches, select, to_numpy
from .source import Source

_MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N", "?", ".")
# These can be real levels (a null genotype, sodium), so they are missing only in a column that is not text.
_MISSING_UNLESS_TEXT = ("null", "Null", "na", "Na", "N/a", "n.a.", "N.A.", "NAN", "NaT")
THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_MINUS = "\N{MINUS SIGN}"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
_DASHES = _MINUS + "\N{EN DASH}"
_ORNAMENT = rf"[-+{_DASHES}(='\"\p{{Sc}}{_SPACES}]*"
_GROUPED = rf"\d+(?:[.,{_APOSTROPHES}{_SPACES}]\d{{2,3}})*[.,{_APOSTROPHES}{_SPACES}]\d{{3}}"
_FORMATTED = rf"{_ORNAMENT}(?:{_GROUPED}|\d*)[.,]?\d*(?:[eE][-+]?\d+)?(?:[-)%\"\p{{Sc}}{_SPACES}])*"


@dataclass(frozen=True)
class Notation:
    decimal: str
    thousands: str | None
    missing: tuple[str, ...]
    missing_unless_text: tuple[str, ...]
    missing_numbers: tuple[float, ...]

    @classmethod
    def of(cls, source: Source) -> Notation:
        decimal = source.decimal or ("," if source.thousands == "." else ".")
        stated = [marker.strip() for marker in source.missing]
        numbers = []
        for marker in stated:
            with suppress(ValueError):
                numbers.append(float(marker.replace(decimal, ".")))
        return cls(
            decimal,
            source.thousands,
            ("", *stated, *(marker for marker in _MISSING if marker not in source.not_missing)),
            tuple(marker for marker in _MISSING_UNLESS_TEXT if marker not in source.not_missing),
            tuple(numbers),
        )

    @classmethod
    def of_typed_text(cls, source: Source) -> Notation:
        """A source with missing values of its own needs no markers, so "N/A" is a level unless it is listed."""
        return cls.of(replace(source, not_missing=(*_MISSING, *_MISSING_UNLESS_TEXT)))

    @property
    def other_decimal(self) -> str:
        return "." if self.decimal == "," else ","

    def shows_other_decimal(self, texts: pa.Array) -> Flags:
        """Fractions with the other mark, which could not be thousands as in 1,200, or a list of codes as in 1,2."""
        fraction = matches(texts, rf"[-+{_MINUS}]?\d*[{self.other_decimal}]\d+")
        return fraction & ~matches(texts, rf"{THOUSANDS}|[1-9],[1-9]") & (self.thousands != self.other_decimal)

    def is_number(self, texts: pa.Array) -> Flags:
        whole = r"\d+"
        if self.thousands:
            whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{self._separator}\d{{2,3}})*{self._separator}\d{{3}})"
        point = re.escape(self.decimal)
        finite = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
        return matches(texts, rf"[-+{_MINUS}]?(?:{finite}|[Ii]nf(?:inity)?)")

    def numbers(self, texts: pa.Array) -> Floats:
        """NaN for each text that is not a number."""
        readable = self.is_number(texts)
        plain = pc.replace_substring(select(texts, readable), _MINUS, "-")
        if self.thousands:
            plain = pc.replace_substring_regex(plain, self._separator, "")
        if self.decimal != ".":
            plain = pc.replace_substring(plain, self.decimal, ".")
        values = np.full(len(texts), np.nan)
        values[readable] = to_numpy(plain.cast(pa.float64()), np.float64, np.nan)
        return self.without_markers(values)

    def plain_numbers(self, texts: pa.Array) -> Floats | None:
        """A quick way through the usual column of numbers. None says that the cells need a closer look."""
        if self.decimal != ".":
            return None
        filled = ~among(texts, self.missing)
        present = select(texts, filled)
        try:
            present[:16].cast(pa.float64())  # a cast reports failure only after trying every cell
            parsed = to_numpy(present.cast(pa.float64()), np.float64, np.nan)
        except pa.ArrowInvalid:
            return None
        if np.count_nonzero(np.isfinite(parsed)) != len(present) - present.null_count:
            return None
        values = np.full(len(texts), np.nan)
        values[filled] = parsed
        return self.without_markers(values)

    def without_markers(self, values: Floats) -> Floats:
        return np.where(np.isin(values, self.missing_numbers), np.nan, values) if self.missing_numbers else values

    @property
    def _separator(self) -> str:
        return "[" + {" ": _SPACES, "'": _APOSTROPHES}.get(self.thousands or "", self.thousands or "") + "]"


def is_formatted_number(texts: pa.Array) -> Flags:
    """A number in any notation, perhaps with a currency, a per cent sign or an accountant's brackets."""
    return matches(texts, _FORMATTED) & matches(texts, r".*\d.*")
