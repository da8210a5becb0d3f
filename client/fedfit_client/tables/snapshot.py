"""A store's columns, found by name and decoded when first used."""

import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from fedfit_common.columns import Column, Kind, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.ordering import Places, in_order
from fedfit_common.spelling import name_key

from . import hashing
from .arrays import among, strings
from .cells import Cells, clean, tidied
from .dates import iso_date
from .decoded import InMemory, Keep, OnDisk
from .levels import TRUTH, labels, respell
from .notation import Notation
from .source import Source
from .spool import Folder
from .stores import PART_CELLS, Store
from .survey import Profile, Survey


class Snapshot:
    def __init__(self, store: Store, source: Source, folder: Folder | None) -> None:
        self.store = store
        self.source = source
        self.folder = folder
        self._notation = Notation.of(source)
        self.places: dict[str, list[int]] = {}
        self._similar: dict[str, list[str]] = {}
        for place, header in enumerate(store.headers):
            if name := unicodedata.normalize("NFC", header).strip():
                self.places.setdefault(name, []).append(place)
        for name in self.places:
            self._similar.setdefault(name_key(name), []).append(name)
        self._declared = dict.fromkeys(store.categorical | store.strings, Kind.TEXT)
        self._declared.update(self._by_place("types", source.types))
        self._decimals = self._by_place("decimals", source.decimals)
        self._decoded: dict[int, InMemory | OnDisk] = {}
        self._orders: dict[int, Places] = {}
        self._locks = [threading.Lock() for _ in store.headers]

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.store, self.source, self.folder)

    def find(self, name: str) -> str | None:
        if (exact := unicodedata.normalize("NFC", name)) in self.places:
            return exact
        similar = self._similar.get(name_key(name), [])
        return similar[0] if len(similar) == 1 else None

    def header(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        if name_key(name) in self._similar:
            message = f"Several columns are named `{name}` but for letter case. Write the name exactly."
        else:
            message = f"The table has no column `{name}`. If its header is not its first row, set `skip_rows`."
        raise BadInput(message, self._headers_found())

    def profiles(self, name: str) -> list[Profile]:
        return [self._column(place).profile for place in self.places[self.header(name)]]

    def usable(self, name: str) -> InMemory | OnDisk:
        places = self.places[self.header(name)]
        if len(places) > 1:
            message = f"Column `{name}` has a duplicate header. Rename one, or give all the headers in `names`."
            raise BadInput(message, f"columns {', '.join(str(place + 1) for place in places)}")
        if places[0] in self.store.unreadable:
            message = f"Column `{name}` has a cell that cannot be read. Correct it, or check any `encoding`."
            raise BadInput(message, f"column {places[0] + 1}")
        column = self._column(places[0])
        if column.profile.problem:
            in_frame = "" if self.folder else " A frame takes no settings, so make the change in the frame."
            raise BadInput(f"Column `{name}` {column.profile.problem}.{in_frame}", column.profile.detail)
        return column

    def read(self, name: str, part: int) -> Column:
        column, place = self.usable(name), self.places[self.header(name)][0]
        cells, profile = column.cells(part), column.profile
        if cells.levels is None:
            return Numbers(cells.values)
        if profile.kind is Kind.TEXT:
            return labels(cells.values, respell(cells.levels.to_pylist(), self.source), self._order(place, name))
        if profile.kind is Kind.LOGICAL:
            meanings = self._each(cells, lambda level: TRUTH.get(level.lower()), name)
            return Numbers(np.array([*meanings, None], np.float64)[cells.values], logical=True)
        if profile.date_format:
            dates = self._each(cells, partial(iso_date, date_format=profile.date_format), name)
            return labels(cells.values, dates, {})
        return Numbers(np.append(self._notation_of(profile).numbers(cells.levels), np.nan)[cells.values])

    def add_hashes(self, totals: hashing.Hashes, header: str, part: int) -> None:
        for place in self.places[header]:
            column, key = self._column(place), self._keys[header]
            cells = column.cells(part)
            if cells.levels is None:
                hashing.add_numbers(totals, cells.values, key)
            else:
                words = np.append(self._level_words(cells.levels, column.profile), hashing.MISSING)
                totals += hashing.mix(words ^ key).take(cells.values)

    @cached_property
    def _keys(self) -> dict[str, np.uint64]:
        return dict(zip(self.places, hashing.text_words(strings(map(name_key, self.places))), strict=True))

    def _by_place[T](self, setting: str, values: Iterable[tuple[str, T]]) -> dict[int, T]:
        by_place = {}
        for name, value in values:
            if (found := self.find(name)) is None:
                message = f"`{setting}` names `{name}`, which is not a column of the table."
                raise BadInput(message, self._headers_found())
            by_place.update(dict.fromkeys(self.places[found], value))
        return by_place

    def _notation_of(self, profile: Profile) -> Notation:
        return replace(self._notation, decimal=profile.decimal)

    def _order(self, place: int, name: str) -> Places:
        """By the levels as they are read. Of those that become one, the first keeps its place."""
        if place not in self._orders:
            given = self.store.places(place) if place in self.store.categorical else {}
            if given is None:
                advice = "Write them with the same categories, or as plain strings."
                raise BadInput(f"Column `{name}` orders its categories differently in the table's files. {advice}")
            written = in_order(given)[::-1]
            read = respell(tidied(strings(written)).to_pylist(), self.source)
            self._orders[place] = {level: given[each] for level, each in zip(read, written, strict=True)}
        return self._orders[place]

    def _level_words(self, levels: pa.Array, profile: Profile) -> hashing.Hashes:
        """A cell that reads as a number hashes as one in any column, so one bad cell changes no other row."""
        if profile.kind is Kind.LOGICAL:
            levels = strings(str(TRUTH.get(level.lower(), level)).removesuffix(".0") for level in levels.to_pylist())
        elif profile.date_format:
            levels = strings(iso_date(level, profile.date_format) or level for level in levels.to_pylist())
        notation = self._notation_of(profile)
        numeric = notation.is_number(levels)
        if profile.kind is not Kind.TEXT:
            numeric |= among(levels, self._notation.missing_unless_text)
        words = hashing.text_words(levels)
        if numeric.any():
            words[numeric] = hashing.number_words(notation.numbers(levels))[numeric]
        return words

    def _each(self, cells: Cells, meaning: Callable[[str], Any], name: str) -> list[Any]:
        """The survey sees a limited number of levels, so a later one may still be unreadable."""
        levels = cells.levels.to_pylist() if cells.levels is not None else []
        meanings = [meaning(level) for level in levels]
        for level, meant in zip(levels, meanings, strict=True):
            if meant is None and level not in self._notation.missing_unless_text:
                message = f"Column `{name}` has cells unlike the rest. Correct them, or list them in `missing`."
                raise BadInput(message, f"such as {level[:200]!r}")
        return meanings

    def _column(self, place: int) -> InMemory | OnDisk:
        with self._locks[place]:
            if place not in self._decoded:
                decode = partial(self._decode, place)
                try:
                    if self.folder is None or sum(self.store.segments) * len(self.store.headers) <= PART_CELLS:
                        self._decoded[place] = InMemory.of(decode)
                    else:
                        self._decoded[place] = OnDisk.of(decode, self.folder.path / f"column-{place}.cells")
                except (OSError, pa.ArrowException) as error:
                    message = "A column could not be read: the table is damaged, or the site's disk is full."
                    raise BadInput(message, f"column {self.store.headers[place]!r}: {error}") from None
            return self._decoded[place]

    def _decode(self, place: int, keep: Keep) -> Profile:
        declared, notation = self._declared.get(place), self._notation
        if declared is Kind.TEXT and (place in self.store.categorical or place in self.store.strings):
            notation = Notation.of_typed_text(self.source)
        notation = replace(notation, decimal=self._decimals.get(place, notation.decimal))
        survey = self._survey(place, keep, notation, as_text=declared not in (None, Kind.NUMBER))
        profile = survey.profile()
        if profile.kind is Kind.NUMBER and survey.shows_other_decimal and place not in self._decimals:
            notation = replace(notation, decimal=notation.other_decimal)
            profile = self._survey(place, keep, notation, as_text=False).profile()
        elif survey.saw_plain_numbers and profile.kind not in (Kind.NUMBER, Kind.EMPTY):
            # Some parts held only numbers, and their spelling is needed after all.
            profile = self._survey(place, keep, notation, as_text=True).profile()
        return replace(profile, decimal=notation.decimal)

    def _survey(self, place: int, keep: Keep, notation: Notation, as_text: bool) -> Survey:
        survey = Survey(self.source, notation, self._declared.get(place), self.store.first_line)

        def surveyed() -> Iterator[Cells]:
            for array in self.store.cut(place):
                survey.add(cells := clean(array, notation, as_text))
                yield cells

        keep(surveyed())
        return survey

    def _headers_found(self) -> str:
        return f"headers found: {', '.join(map(repr, self.store.headers))}"
