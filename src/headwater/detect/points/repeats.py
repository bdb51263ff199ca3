"""Anomalies of points that come back at the same hour: day after day they are one, and month after month a habit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from headwater.model.incidents import Anomaly

_A_DAY, _AN_HOUR = timedelta(days=1), timedelta(hours=1)
_OF_ITS_SIZE = 0.5  # the least that an earlier one must have been


def joined_day_after_day(anomalies: Iterable[Anomaly]) -> Iterator[Anomaly]:
    """For one column's, oldest first."""
    joined, before = None, None
    for anomaly in anomalies:
        if joined and before and _is_like(anomaly, before, anomaly.start - _A_DAY):
            deviation = replace(joined.deviation, is_uneven=True)
            joined = replace(joined, last=anomaly.last, end=anomaly.end, outcome=anomaly.outcome, deviation=deviation)
        else:
            yield from filter(None, [joined])
            joined = anomaly
        before = anomaly
    yield from filter(None, [joined])


def without_monthly_habits(anomalies: Sequence[Anomaly]) -> Iterator[Anomaly]:
    """As for a day's figures, a habit has come once before on a month's first or last day, or twice on another."""
    by_day: dict[object, list[Anomaly]] = {}
    for anomaly in anomalies:
        start = anomaly.start
        months = (1,) if start.day == 1 or (start + _A_DAY).day == 1 else (1, 2)
        earlier = ((at, by_day.get(at.date(), ())) for at in (_months_before(start, n) for n in months))
        if not all(
            any(_is_like(anomaly, each, at) and _is_as_large(each, anomaly) for each in its) for at, its in earlier
        ):
            yield anomaly
        by_day.setdefault(start.date(), []).append(anomaly)


def _months_before(moment: datetime, months: int) -> datetime:
    end = moment
    for _ in range(months):
        end = end.replace(day=1) - _A_DAY
    return end if (moment + _A_DAY).day == 1 else end.replace(day=min(moment.day, end.day))


def _is_like(anomaly: Anomaly, other: Anomaly, at: datetime) -> bool:
    return anomaly.is_high == other.is_high and abs(other.start - at) <= _AN_HOUR


def _is_as_large(earlier: Anomaly, later: Anomaly) -> bool:
    """In height and in length."""
    before, now = (abs((each.deviation.furthest or 0) - (each.expected or 0)) for each in (earlier, later))
    lasted, lasts = (each.last - each.start + _AN_HOUR for each in (earlier, later))
    return before >= _OF_ITS_SIZE * now and lasted >= _OF_ITS_SIZE * lasts
