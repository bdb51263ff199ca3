"""Dates and times in the names of files and folders."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from headwater.model.errors import SourceError
from headwater.sources.files.paths import AnyPath

YEAR = r"(?:19|20)\d\d"
_MONTH = r"0[1-9]|1[0-2]"
_DAY = r"0[1-9]|[12]\d|3[01]"
_HOUR = r"[01]\d|2[0-3]"
_SIXTY = r"[0-5]\d"
# Two or four bare digits after `_` or `-` are as likely a part number as a time, so they are not read as one.
_CLOCK = (
    rf"(?:(?:[Tt ]|(?<=\d{{8}})|[-_](?=\d\d[-_:.h]\d\d|\d{{6}}))(?P<hour>{_HOUR})"
    rf"(?:[-_:.h]?(?P<minute>{_SIXTY})(?:[-_:.]?(?P<second>{_SIXTY})(?:\.\d+|\d{{3}})?)?)?(?:Z|\+00:?00)?)?"
)
_STAMPS = [
    re.compile(rf"(?<!\d){form}(?!\d)")
    for form in (
        rf"(?P<year>{YEAR})(?P<gap>[-_.]?)(?P<month>{_MONTH})(?P=gap)(?P<day>{_DAY}){_CLOCK}",
        rf"(?P<year>{YEAR})(?P<gap>[-_.])(?P<month>{_MONTH}|[1-9])(?P=gap)(?P<day>{_DAY}|[1-9]){_CLOCK}",
        rf"(?P<month>{_DAY}|[1-9])(?P<gap>[-_.])(?P<day>{_DAY}|[1-9])(?P=gap)(?P<year>{YEAR}){_CLOCK}",
        rf"(?P<year>{YEAR})[-_.]?(?P<month>{_MONTH})",
    )
]
CUT = "/"  # marks where something was taken out of a name, which cannot hold it
FIELDS = ("year", "month", "day", "hour", "minute", "second")


@dataclass(frozen=True)
class Stamp:
    """A time as a path spells it: the year, the month, and as many finer fields as it gives."""

    fields: tuple[int, ...]
    year_last: bool = False  # so the month and the day may be the other way round

    @property
    def has_day(self) -> bool:
        return len(self.fields) > 2

    @property
    def has_clock(self) -> bool:
        return len(self.fields) > 3

    def time(self, day_first: bool = False) -> datetime | None:
        year, month, day, hour, minute, second = (*self.fields, *(1, 1, 1, 0, 0, 0)[len(self.fields) :])
        if day_first and self.year_last:
            month, day = day, month
        try:
            return datetime(year, month, day, hour, minute, second)  # noqa: DTZ001
        except (ValueError, OverflowError):
            return None


def split_stamp(name: str) -> tuple[str, Stamp | None]:
    """The name with CUT in place of its dates, and the first of them."""
    for pattern in _STAMPS:
        if found := pattern.search(name):
            fields = tuple(int(value) for field in FIELDS if (value := found.groupdict().get(field)))
            return pattern.sub(CUT, name), Stamp(fields, found.start("year") > found.start("month"))
    return name, None


def times_of(stamps: Mapping[AnyPath, Stamp]) -> dict[AnyPath, datetime]:
    """All of a table's names are read the same way round. A date that is not in the calendar gives no time."""
    stamps = {path: stamp for path, stamp in stamps.items() if stamp.time() or stamp.time(day_first=True)}
    readings = [{path: stamp.time(day_first) for path, stamp in stamps.items()} for day_first in (False, True)]
    whole = [times for reading in readings if len(times := _known(reading)) == len(stamps)]
    hint = "rename the files to put the year first, as in 2020-03-01"
    if not whole:
        raise SourceError(_why_not(readings), hint)
    if differing := next((path for path in stamps if whole[0][path] != whole[-1][path]), None):
        message = f"the date in {differing} could be day-first or month-first, and no other name settles it"
        raise SourceError(message, hint)
    return whole[0]


def _known(reading: Mapping[AnyPath, datetime | None]) -> dict[AnyPath, datetime]:
    return {path: time for path, time in reading.items() if time}


def _why_not(readings: Sequence[Mapping[AnyPath, datetime | None]]) -> str:
    day_first, month_first = ([path for path, time in reading.items() if not time] for reading in readings)
    return f"the date in {day_first[0]} is day-first, but the one in {month_first[0]} is month-first"
