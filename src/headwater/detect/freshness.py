"""Gaps: runs of empty periods that a table's own rhythm does not explain."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from headwater.detect import arrival, feedback
from headwater.detect.context import DetectionContext
from headwater.detect.rhythm import expectation, regular_silence
from headwater.detect.runs import stretches, trace
from headwater.detect.series import Floats, Ints
from headwater.model.incidents import Anomaly, Marking, Severity
from headwater.model.pillars import Pillar
from headwater.model.timeline import DAY, HOUR, Grain, Timeline

GAP, DORMANT = "gap", "dormant"
_HABIT = 3  # weeks in a row that the same slot is missed, before that is the schedule
_LEAST_HOURS = 3  # of a gap within a day
_DORMANT_DAYS = 30
_CLOCKWORK_SLACK = 0.15  # a fortnightly load may slip over a weekend


def gaps(context: DetectionContext) -> list[Anomaly]:
    """By the table's grain, and by the hour too where a day's rows have times."""
    timeline = context.timeline
    first, rows = _arrivals(context)
    due = context.first_pending
    if timeline.grain in (Grain.WEEK, Grain.MONTH) and not context.whole:
        overdue = (n + 1 for n in (context.now, context.now - 1) if arrival.is_overdue(context.history, timeline, n))
        due = max(due, next(overdue, due))
    found = list(_Search(context, timeline, first, rows).gaps(due))
    if context.tuning.max_silence is None and (hours := _hours(context, first, rows)) is not None:
        found = _joined(found, list(_hourly_gaps(context, first * 24, hours)))
    return [_or_dormant(anomaly, context) for anomaly in found]


class _Missed(NamedTuple):
    places: Ints  # the periods that should have had data
    hard: bool
    model: str


class _Search:
    def __init__(self, context: DetectionContext, timeline: Timeline, first: int, rows: Floats) -> None:
        self._situation, self._timeline, self._first, self._rows = context, timeline, first, rows
        self._within_days = timeline != context.timeline
        self._week = timeline.buckets_in(7)
        self._taught = rows.copy()  # an outage is taken out of it, or it would hide the next
        marked = (
            mark.anomaly for mark in feedback.marks_of(context, Marking.FALSE_ALARM) if mark.anomaly.metric == GAP
        )
        self._tolerated = [(each.last, each.last - each.start + _span(each.grain)) for each in marked]
        self._given_up = {  # periods whose silence was expected, so that the same a week later is too
            place - first
            for mark in feedback.marks_of(context, Marking.EXPECTED)
            if mark.anomaly.metric == GAP
            for place in range(
                timeline.index(mark.anomaly.start), timeline.index(mark.anomaly.last + _span(mark.anomaly.grain))
            )
        }

    def gaps(self, due: int) -> Iterator[Anomaly]:
        """An empty period from `due` on may yet fill."""
        for start, end in stretches(self._rows == 0):
            ongoing = end == len(self._rows)
            run = range(start, min(end, due - self._first) if ongoing else end)
            if len(run) >= (_LEAST_HOURS if self._within_days else 1) and (anomaly := self._judge(run)):
                yield anomaly if ongoing else anomaly.ended(self._timeline.start(self._first + end))

    def _judge(self, run: range) -> Anomaly | None:
        context, timeline, rows = self._situation, self._timeline, self._rows
        places = np.array([place for place in run if not self._is_excused(self._first + place)], dtype=np.int64)
        self._taught[np.setdiff1d(run, places)] = np.nan
        if not places.size:
            return None
        limit = context.tuning.max_silence
        if not (missed := self._against_rhythm(run, places) if limit is None else self._against_limit(places, limit)):
            return None
        places, hard, model = missed
        start, last = (timeline.start(self._first + int(place)) for place in places[[0, -1]])
        length = last - start + _span(timeline.grain)
        if any(since < start and length <= tolerated for since, tolerated in self._tolerated):
            return None
        self._unlearn(run, places)
        if self._week > 1 and len(places) < self._week / 2 and set((places - self._week).tolist()) <= self._given_up:
            self._given_up.update(places.tolist())
            return None
        before = rows[: run.start][rows[: run.start] > 0][-28:]
        return replace(
            context.anomaly(Pillar.FRESHNESS, GAP, None, context.now),
            start=start,
            last=last,
            grain=timeline.grain,
            severity=Severity.HARD if hard and not self._within_days and not context.segment else Severity.SOFT,
            observed=0,
            typical=0,
            expected=None if context.whole or self._within_days or not before.size else float(np.median(before)),
            model=model,
            trace=trace(rows, int(places[0]), int(places[-1]) + 1, timeline, self._first + np.arange(len(rows))),
        )

    def _against_limit(self, places: Ints, limit: timedelta) -> _Missed | None:
        if (len(places) + 1) * _span(self._timeline.grain) <= limit:
            return None
        return _Missed(places, False, f"a fixed limit of {_duration(limit)} between arrivals")

    def _against_rhythm(self, run: range, places: Ints) -> _Missed | None:
        context, grain, past = self._situation, self._timeline.grain, self._taught[: run.start]
        if run.start < (0 if context.whole else self._week):
            return None
        expected = expectation(past, len(run), grain, max(context.always_after, self._week))
        at = places - run.start
        chance, always, edge = expected.chance[at], expected.always[at], expected.edge[at]
        missed = always if self._within_days else chance <= max(0.3, chance.min())
        if missed.sum() == 1 and edge[missed].all():  # daylight saving moves office hours that are kept in UTC
            return None
        if always.sum() >= (_LEAST_HOURS if self._within_days else 1):
            return _Missed(places[missed], True, "its rhythm: data had always come at such times")
        if self._within_days:  # hours go quiet together, so their chances would mislead
            return None
        if (usual := regular_silence(past)) is not None and len(places) > usual * (1 + _CLOCKWORK_SLACK):
            return _Missed(places[usual:], False, "its rhythm: data had come at regular intervals")
        if chance.prod() < context.budget / 100 * (0.02 if grain is Grain.HOUR else 0.2):
            return _Missed(places[missed], False, "its rhythm: it is seldom silent this long")
        return None

    def _is_excused(self, index: int) -> bool:
        context, timeline = self._situation, self._timeline
        is_skipped = timeline.grain is Grain.HOUR and timeline.zone != "UTC" and not timeline.length(index)  # in spring
        return is_skipped or context.is_quiet(index, timeline) or context.is_holiday(index, timeline)

    def _unlearn(self, run: range, missed: Ints) -> None:
        """A slot that is missed week after week, while other days have data, has left the schedule."""
        self._taught[run.start : run.stop] = np.nan
        for place in missed.tolist() if len(run) < self._week / 2 else ():
            same_slot = self._rows[place % self._week : place + 1 : self._week]
            if len(same_slot) > _HABIT and not same_slot[-_HABIT:].any():
                self._taught[place % self._week : place + 1 : self._week] = 0


def _hours(context: DetectionContext, first: int, rows: Floats) -> Floats | None:
    """Rows in each hour up to this one, as if a day's were spread evenly over the hours that have any."""
    buckets = context.history.buckets
    masks = np.array(
        [buckets[first + n].stat("", "hours") if count > 0 else count for n, count in enumerate(rows)], dtype=float
    )
    if context.timeline.grain is not Grain.DAY or context.whole or context.segment or not (masks > 0).any():
        return None
    hours = np.where(
        np.isnan(masks)[:, None], np.nan, np.nan_to_num(masks).astype(np.int64)[:, None] >> np.arange(24) & 1
    )
    hours *= (rows / np.maximum(hours.sum(axis=1), 1))[:, None]
    return hours.ravel()[: int(context.timeline.wall(context.history.last_scan) // HOUR) + 1 - first * 24]


def _hourly_gaps(context: DetectionContext, first: int, hours: Floats) -> Iterator[Anomaly]:
    history, by_hour = context.history, replace(context.timeline, grain=Grain.HOUR)
    lag = arrival.usual_lag(history, by_hour, (first + np.flatnonzero(hours > 0)).tolist())
    if lag is None or context.tuning.ready_by:
        due = context.first_pending * 24
    else:
        due = by_hour.index_of_wall(by_hour.wall(history.last_scan) - lag)
    return _Search(context, by_hour, first, hours).gaps(due)


def _joined(by_day: list[Anomaly], by_hour: list[Anomaly]) -> list[Anomaly]:
    """Where both see one outage, the days tell it, and the hours only say so if it began well before midnight."""
    found = list(by_day)
    for gap in by_hour:
        place = next(
            (n for n, each in enumerate(by_day) if each.start <= gap.last and gap.start < each.last + timedelta(1)),
            None,
        )
        if place is None:
            found.append(gap)
        elif found[place].start - gap.start >= timedelta(hours=2 * _LEAST_HOURS):
            found[place] = replace(found[place], start=gap.start)
    return found


def _or_dormant(gap: Anomaly, context: DetectionContext) -> Anomaly:
    """A table that was already long silent at the first scan is not an emergency."""
    silence = (context.history.first_scan - gap.start).total_seconds()
    is_dormant = gap.end is None and silence > max(_DORMANT_DAYS * DAY, 3 * context.timeline.grain.seconds)
    return replace(gap, metric=DORMANT, severity=Severity.SOFT) if is_dormant else gap


def _span(grain: Grain) -> timedelta:
    return timedelta(seconds=grain.seconds)


def _duration(limit: timedelta) -> str:
    seconds = limit.total_seconds()
    return f"{seconds / DAY:g} days" if seconds >= 2 * DAY else f"{seconds / HOUR:g} hours"


def _arrivals(context: DetectionContext) -> tuple[int, Floats]:
    """Rows in each bucket from the first that had any until now. NaN where nobody looked."""
    history = context.history
    buckets = [bucket for index, bucket in sorted(history.buckets.items()) if bucket.rows and index <= context.now]
    first = buckets[0].index if buckets else context.now + 1
    rows = np.zeros(context.now + 1 - first)
    if not context.whole:
        rows[[bucket.index - first for bucket in buckets]] = [bucket.rows for bucket in buckets]
        for low, high in history.unseen:
            rows[max(low - first, 0) : max(high - first, 0)] = np.nan
        return first, rows
    # A whole table has had an arrival when its contents differ from the last time that it was seen.
    rows[:1] = np.nan
    for before, bucket in pairwise(buckets):
        if bucket.stat("", "checksum") != before.stat("", "checksum"):
            rows[before.index - first + 1 : bucket.index - first] = np.nan
            rows[bucket.index - first] = 1
    if buckets:
        rows[buckets[-1].index - first + 1 :] = np.nan
    return first, rows
