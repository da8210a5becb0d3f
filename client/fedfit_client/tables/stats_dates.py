"""Stata, SAS and SPSS keep dates as numbers with a display format. pyreadstat's own reading fails on a far one."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

Reading = Callable[[float], object]

_DAY = 86_400
_1960, _1582 = datetime(1960, 1, 1), datetime(1582, 10, 14)


def reading_of(program: str, display_format: str | None) -> Reading | None:
    """None for a plain number, which a time in SAS or SPSS already is: its seconds."""
    return next((each for pattern, each in _FORMATS[program] if re.fullmatch(pattern, display_format or "")), None)


def _moment(origin: datetime, seconds: float, whole_days: bool, value: float) -> object:
    """A date beyond the calendar stays a number, which spoils only its own column."""
    try:
        moment = origin + timedelta(seconds=value * seconds)
    except OverflowError:
        return value
    return moment.date() if whole_days else moment


_FORMATS: dict[str, list[tuple[str, Reading]]] = {
    "Stata": [
        (r"%-?t?d.*", partial(_moment, _1960, _DAY, True)),
        (r"%-?t[cC][Hh][HhMmSsAaPp:._]*", lambda milliseconds: milliseconds / 1000),
        (r"%-?t[cC].*", partial(_moment, _1960, 1e-3, False)),
    ],
    "SAS": [
        (r"(DATE|WEEKDAT[EX]|WORDDAT[EX]|(IS|E|B)8601DA)[\d.]*", partial(_moment, _1960, _DAY, True)),
        (r"(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?[\d.]*", partial(_moment, _1960, _DAY, True)),
        (r"(DATETIME|DTDATE|DATEAMPM|MDYAMPM|(IS|E|B)8601D[TN])[\d.]*", partial(_moment, _1960, 1, False)),
    ],
    "SPSS": [
        (r"[AEJS]?DATE[\d.]*", partial(_moment, _1582, 1, True)),
        (r"(DATETIME|YMDHMS)[\d.]*", partial(_moment, _1582, 1, False)),
    ],
}
