"""The days that batches run on: the 15th, a month's last working day, its first Monday, each quarter, every Sunday.

A day is a daily bucket's index, which counts from 1970.
"""

from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

_EPOCH = date(1970, 1, 1)
_SATURDAY = 5
_LAST_DATE, _LAST_WEEK = 31, 5
_EDGES = ((1, 0), (1, 1), (_LAST_DATE, 0), (_LAST_DATE, -1))  # a month's first and last days, and working days
_NTH = ("first", "second", "third", "fourth", "last")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class Schedule:
    """It is due once in each period, which is a month or, with only a weekday, a week."""

    day: int | None = None  # of the month; a shorter month's last day stands in
    weekday: int | None = None
    week: int | None = None  # which such weekday of the month, from 1
    slides: int = 0  # off a weekend: 1 to the Monday after, and -1 to the Friday before
    every: int = 1  # periods

    @property
    def is_weekly(self) -> bool:
        return self.day is None and self.week is None

    @property
    def is_at_an_edge(self) -> bool:
        """Of a month, where peaks are so common that one is a precedent."""
        return (self.day, self.slides) in _EDGES

    @property
    def slack(self) -> int:
        """Days by which a run may be early or late: a long weekend, or for a weekly one, a holiday."""
        return 1 if self.is_weekly else 3

    @property
    def words(self) -> str:
        weekday, period = _WEEKDAYS[self.weekday or 0], "each month" if self.every == 1 else "every third month"
        if self.is_weekly:
            return f"every {'second ' * (self.every > 1)}{weekday}"
        if self.week:
            return f"on the {_NTH[self.week - 1]} {weekday} of {period}"
        if self.is_at_an_edge:
            return f"on the {'first' if self.day == 1 else 'last'} {'working ' * abs(self.slides)}day of {period}"
        suffix = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(self.day or 0, "th")
        return f"{'around' if self.slides else 'on'} the {self.day}{suffix} of {period}"

    def due(self, period: int, turns: int = 0) -> int:
        """The day in this period, or so many turns after it."""
        return _due(self, period + turns * self.every)


def weekday_of(day: int) -> int:
    return (day + _EPOCH.weekday()) % 7


def is_weekend(day: int) -> bool:
    return weekday_of(day) >= _SATURDAY


def is_an_edge(day: int) -> bool:
    on = _EPOCH + timedelta(day)
    month, is_near = (on.year - _EPOCH.year) * 12 + on.month - 1, not 3 < on.day < 26
    return is_near and any(Schedule(each, slides=way).due(month) == day for each, way in _EDGES)


def due_near(day: int, is_weekly: bool, within: int = 0) -> Iterator[tuple[Schedule, int]]:
    """Each schedule that is due within so many days of this one, with the period. The plainest come first."""
    for distance in sorted(range(-within, within + 1), key=abs):
        yield from _due_on(day + distance, is_weekly)


@lru_cache(maxsize=4096)
def _due_on(day: int, is_weekly: bool) -> list[tuple[Schedule, int]]:
    weekday = weekday_of(day)
    if is_weekly:
        return [(Schedule(weekday=weekday, every=every), (day - weekday) // 7 + 1) for every in (1, 2)]
    tried = []
    for every in (1, 3):
        for distance in (0, -1, -2, 1, 2):  # the weekend that it may have slid off
            on = _EPOCH + timedelta(day + distance)
            month = (on.year - _EPOCH.year) * 12 + on.month - 1
            dates = range(_LAST_DATE, on.day - 1, -1) if (on + timedelta(1)).day == 1 else [on.day]
            tried += [(Schedule(each, slides=way, every=every), month) for each in dates for way in (0, 1, -1)]
            weeks = () if distance else {(on.day + 6) // 7, _LAST_WEEK}
            tried += [(Schedule(weekday=weekday, week=week, every=every), month) for week in weeks]
    return [(schedule, month) for schedule, month in tried if schedule.due(month) == day]


@lru_cache(maxsize=65536)
def _due(schedule: Schedule, period: int) -> int:
    if schedule.is_weekly:
        return 7 * period - _EPOCH.weekday() + (schedule.weekday or 0)
    year, month = _EPOCH.year + period // 12, period % 12 + 1
    first, length = (date(year, month, 1) - _EPOCH).days, monthrange(year, month)[1]
    if schedule.week:
        return [day for day in range(first, first + length) if weekday_of(day) == schedule.weekday][: schedule.week][-1]
    day = first + min(schedule.day or 1, length) - 1
    while schedule.slides and is_weekend(day):
        day += schedule.slides
    return day
