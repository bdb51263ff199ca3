"""A peak that comes by the calendar, in the row count or in a total, and then fails to come."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from headwater.detect import evidence
from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.schedules import Schedule, due_near, is_weekend
from headwater.detect.series.matrix import SeriesKey, SeriesMatrix
from headwater.detect.state import State
from headwater.detect.windows import nan_quantile
from headwater.metrics import catalogue, events
from headwater.metrics.metric import Family
from headwater.model.arrays import Floats
from headwater.model.incidents import Anomaly, Extent, Marking
from headwater.model.pillars import Pillar
from headwater.model.timeline import Grain

_WEEKS = 5  # that show what an ordinary day is
_LEAST_LIFT = 0.4  # on the log scale: a peak is at least half as much again
_DEVIATIONS = 3  # by which a peak stands out from ordinary days, and a missed one from the peaks
_FEWEST_ROWS = 10  # in a peak of the row count. Fewer come together by chance
_FLOOR = 0.01  # of the highest day lately: what an ordinary day counts as where it has nothing
_PERIODS, _LEAST_PEAKS, _MOSTLY = 12, 3, 0.75  # a schedule has been kept so often in the last periods
_TRIES = 40  # about how many schedules a day's share of the false alarms is spread over


def learn(matrix: SeriesMatrix, context: DetectionContext, state: State) -> None:
    if _applies(context):
        places = _totals(matrix)
        sizes = np.where([matrix.keys[place].metric is catalogue.MEAN for place in places], matrix.counts[:, places], 1)
        state.appended("days", np.column_stack([matrix.indexes, np.nan_to_num(matrix.values[:, places] * sizes)]))


def anomalies(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State) -> Iterator[Anomaly]:
    seen = state.array("days", np.zeros((0, 1))) if _applies(context) else np.zeros((0, 1))
    seen = seen[seen[:, 0] <= context.now]
    if not len(seen) or context.now - (first := int(seen[0, 0])) < 7 * _WEEKS:
        return
    totals = np.zeros((context.now + 1 - first, seen.shape[1] - 1))
    totals[seen[:, 0].astype(np.int64) - first] = seen[:, 1:]
    for low, high in context.history.unseen:
        totals[max(low - first, 0) : max(high - first, 0)] = np.nan
    places, told = _totals(matrix), set()
    rows = [_Total(matrix.keys[0], first, totals[:, 0], is_weekly, context) for is_weekly in (False, True)]
    for column, place in enumerate(places):
        key = matrix.keys[place]
        if not verdicts.learned[place] or key.column in context.maturing:
            continue
        both = [replace(each, key=key, values=totals[:, column], rows=each) for each in rows] if place else rows
        limit = context.budget / 100 / _TRIES / (len(places) if place else 1)  # the totals share one budget
        for day in sorted({day for each in both for day in each.own_peaks}):
            for due, anomaly in _missed_after(day, both, limit, context):
                if due not in told:
                    told.add(due)
                    yield anomaly


def _applies(context: DetectionContext) -> bool:
    return context.timeline.grain is Grain.DAY and not context.kind.is_snapshot


def _totals(matrix: SeriesMatrix) -> list[int]:
    """The row count first, then the user's own metrics, and each mean, which gives a sum."""
    metrics = (key.metric for key in matrix.keys)
    return [n for n, each in enumerate(metrics) if not n or each is catalogue.MEAN or each.family is Family.CUSTOM]


def _before(values: Floats, days: int) -> Floats:
    """For each day, those before it. The first days stand for their own, since no miss comes so soon."""
    return sliding_window_view(np.concatenate([values[:days], values[:-1]]), days)


@dataclass(frozen=True)
class _Total:
    """One total, as it looks to the weekly schedules or to the monthly ones. Its arrays are by day, from `first`."""

    key: SeriesKey
    first: int
    values: Floats
    is_weekly: bool
    context: DetectionContext
    rows: "_Total | None" = None  # unless this is the row count

    @cached_property
    def lifts(self) -> Floats:
        """The log of each day over an ordinary one: of the week before, or else the same weekday of earlier weeks."""
        sizes = np.abs(self.values)
        weeks = _before(sizes, 7 * _WEEKS)
        ordinary = nan_quantile(_before(sizes, 7) if self.is_weekly else weeks[:, ::7], 0.5)
        floor = _FLOOR * np.fmax(np.fmax.reduce(weeks, axis=1), sizes) + 1e-300
        return np.asarray(np.log(np.maximum(sizes, floor) / np.maximum(ordinary, floor)))

    @cached_property
    def noise(self) -> Floats:
        return 1.48 * nan_quantile(_before(np.abs(self.lifts), 7 * _WEEKS), 0.5)

    @cached_property
    def peaks(self) -> dict[int, float]:
        """The lift of each, by day."""
        rows = np.flatnonzero(self.lifts > _LEAST_LIFT * self.context.tuning.sensitivity.smallest_change).tolist()
        return {self.first + n: float(self.lifts[n]) for n in rows if self.lifts[n] > _DEVIATIONS * self.noise[n]}

    @cached_property
    def own_peaks(self) -> set[int]:
        """Those to find a schedule for. More rows make every total larger, which is the row count's to tell."""
        if self.rows is None:
            return {day for day in self.peaks if self.values[day - self.first] >= _FEWEST_ROWS}
        return {day for day, lift in self.peaks.items() if lift >= 2 * self.rows.peaks.get(day, 0)}


@dataclass(frozen=True)
class _Fit:
    """How a schedule has been kept, until one of its periods."""

    total: _Total
    schedule: Schedule
    period: int
    came: Mapping[int, int]  # the day of each peak, by the day that it was due
    chance: float  # that peaks at random would keep it as well


def _missed_after(
    day: int, both: Sequence[_Total], limit: float, context: DetectionContext
) -> Iterator[tuple[int, Anomaly]]:
    """By the schedule that best explains this peak and those like it before. Each with the day that it was due."""
    fits = (fit for total in both if day in total.own_peaks for fit in _fits(day, total))
    best = min(
        fits, key=lambda each: (each.chance, sum(abs(its - due) for due, its in each.came.items())), default=None
    )
    if not best or best.chance > limit:
        return
    accepted = (*context.marked(Marking.EXPECTED), *context.marked(Marking.FALSE_ALARM))
    for turn in (1,) if best.schedule.is_weekly else (1, 2):  # after so many misses, it has left the schedule
        if not (anomaly := _missed(best, due := best.schedule.due(best.period, turn), context)):
            return
        yield due, anomaly
        if any(map(anomaly.overlaps, accepted)):
            return


def _nearest(peaks: set[int], due: int, slack: int) -> int | None:
    return next((day for away in range(slack + 1) for day in (due + away, due - away) if day in peaks), None)


def _fits(day: int, total: _Total) -> Iterator[_Fit]:
    """The schedules that this peak and those like it have mostly kept."""
    is_weekly = total.is_weekly
    alike = {each for each, lift in total.peaks.items() if lift > total.peaks[day] / 2}
    if len(alike) < _LEAST_PEAKS or (is_weekly and day + 7 in alike):
        return
    peaks = {each for each in alike if each <= day}
    for schedule, period in due_near(day, is_weekly, within=1 if is_weekly else 2):
        dues = [schedule.due(period, -turn) for turn in range(_PERIODS // min(schedule.every, 2))]
        came = {due: its for due in dues if (its := _nearest(peaks, due, schedule.slack)) is not None}
        if len(came) >= _LEAST_PEAKS and len(came) >= _MOSTLY * (turns := dues.index(min(came)) + 1):
            since = max(total.first, schedule.due(period, -turns))
            at_random = sum(each >= since for each in peaks) / (day + 1 - since)
            aways = enumerate(sorted(abs(its - due) for due, its in came.items()), 1)
            chance = min(comb(turns, count) * (at_random * (2 * away + 1)) ** count for count, away in aways)
            yield _Fit(total, schedule, period, came, chance)


def _missed(fit: _Fit, due: int, context: DetectionContext) -> Anomaly | None:
    """It is told once the peak is later than it has been, and withdrawn if that then comes within the slack."""
    total, slack = fit.total, fit.schedule.slack
    last = due + max(0, *(day - its for its, day in fit.came.items()))
    while last < due + slack and is_weekend(last) and not any(map(is_weekend, fit.came.values())):
        last += 1
    lifts, sizes = np.array([(total.peaks[day], total.values[day - total.first]) for day in fit.came.values()]).T
    came = [day for day in range(due - slack, due + slack + 1) if total.peaks.get(day, 0) > lifts.min() / 2]
    is_excused = any(context.is_quiet(day) or context.is_holiday(day) for day in range(due, last + 1))
    if is_excused or max([last, *came]) >= context.first_pending:
        return None
    rows = np.array(came or [due]) - total.first
    row, value, usual = int(rows[0]), float(total.values[rows].sum()), float(np.median(sizes))
    if came:  # in part, if it is well below every earlier one
        least = max(_LEAST_LIFT, _DEVIATIONS * np.log(np.abs(sizes)).std())
        is_short = total.lifts[rows].max() < lifts.min() - _LEAST_LIFT and abs(value) * np.exp(least) < abs(usual)
    else:
        is_short = np.median(lifts) - total.lifts[row] >= _DEVIATIONS * total.noise[row]
        is_short &= abs(value) * np.exp(_LEAST_LIFT) < abs(usual)
    if not is_short or np.isnan(total.lifts[row - slack : row + slack + 1]).any():
        return None
    key, days = total.key, total.first + np.arange(len(total.values))
    pillar, event = (Pillar.DISTRIBUTION, events.MISSED_TOTAL) if total.rows else (Pillar.VOLUME, events.MISSED_PEAK)
    subject = f"in {key.column or key.metric.name} " if total.rows else ""
    anomaly = replace(
        context.anomaly(pillar, event, key.column, total.first + row),
        detail=f"{subject}that usually comes {fit.schedule.words} {'fell short' if came else 'did not come'}",
        observed=value,
        typical=value,
        expected=usual,
        model=f"its calendar: the peak had come {len(fit.came)} times",
        extent=Extent(columns=tuple(filter(None, [key.column]))),
        trace=evidence.trace(total.values[: context.first_pending - total.first], row, row + 1, context.timeline, days),
    )
    end = due + slack + 1
    return anomaly.ended(context.timeline.start(end)) if end < context.first_pending else anomaly
