"""Dates in any common spelling, as ISO dates."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, time

ISO = "ISO"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    r"\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?[-/ ]?{_MONTH}[-/ ]?(?:\d\d)?\d\d",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
DATE_PATTERN = rf"(?:{'|'.join(_DAYS)})(?:[T ]\d\d?:\d\d[0-9:.+\-ZAPMUTC ]*)?"

# No two-digit years: their century is a guess.
_DAY_FORMATS = (
    *(mark.join(order) for mark in "-/." for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"))),
    *("%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y"),
    *(mark.join(("%d", month, "%Y")) for mark in (" ", "-", "/", "") for month in ("%b", "%B")),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d")


def iso_date(text: str, date_format: str) -> str | None:
    """ISO dates are read under any format. The time of day is kept unless it is midnight."""
    try:
        moment = _parse(text, date_format)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except ValueError, OverflowError, re.error:
        return None
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat()


def formats_that_fit(texts: Collection[str]) -> list[str]:
    """One format for each different reading of all the texts."""
    if all(iso_date(text, ISO) for text in texts):
        return [ISO]
    readings: dict[tuple[str | None, ...], str] = {}
    for candidate in (day + clock for day in _DAY_FORMATS for clock in _TIME_FORMATS):
        if all(iso_date(text, candidate) for text in texts):
            readings.setdefault(tuple(iso_date(text, candidate) for text in texts), candidate)
    return list(readings.values())


def _parse(text: str, date_format: str) -> datetime:
    try:
        if date_format != ISO:
            return datetime.strptime(text, date_format)
    except ValueError:
        pass
    if not _ISO_START.match(text):
        raise ValueError("not a date")
    return datetime.fromisoformat(text)
