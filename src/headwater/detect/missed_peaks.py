"""A peak that comes by the calendar, in the row count or in a total, and then fails to come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import comb
from statistics import median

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
_FLOOR = 0.01  # of the highest day lately: what an ordinary day counts as where it has nothing
_PERIODS, _LEAST_PEAKS, _MOSTLY = 12, 3, 0.75  # a schedule has been kept so often in the last periods
_TRIES = 40  # about how many schedules and totals a day's share of the false alarms is spread over
_MOST_MISSES = 2  # in a row, after which the peak has left the schedule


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
    told: set[int] = set()
    for is_weekly in (False, True):
        lifts, noise = _lifts(np.abs(totals), is_weekly)
        is_peak = lifts > np.fmax(_LEAST_LIFT * context.tuning.sensitivity.smallest_change, _DEVIATIONS * noise)
        is_own = is_peak & ~(is_peak[:, :1] & (lifts < 2 * lifts[:, :1]))  # more rows make every total larger
        is_own[:, 0] = is_peak[:, 0]
        for column, place in enumerate(_totals(matrix)):
            key = matrix.keys[place]
            if is_own[:, column].sum() < _LEAST_PEAKS or not verdicts.learned[place] or key.column in context.maturing:
                continue
            peaks = {first + row: float(lifts[row, column]) for row in np.flatnonzero(is_peak[:, column]).tolist()}
            total = _Total(key, first, totals[:, column], lifts[:, column], noise[:, column], peaks)
            for day in (first + np.flatnonzero(is_own[:, column])).tolist():
                for due, anomaly in _missed_after(day, total, is_weekly, context):
                    if due not in told:
                        told.add(due)
                        yield anomaly


def _applies(context: DetectionContext) -> bool:
    return context.timeline.grain is Grain.DAY and not context.kind.is_snapshot


def _totals(matrix: SeriesMatrix) -> list[int]:
    """The row count first, then the user's own metrics, and each mean, which gives a sum."""
    metrics = (key.metric for key in matrix.keys)
    return [n for n, each in enumerate(metrics) if not n or each is catalogue.MEAN or each.family is Family.CUSTOM]


def _lifts(totals: Floats, is_weekly: bool) -> tuple[Floats, Floats]:
    """The log of each day over an ordinary one, and the noise in that.

    A weekly peak stands out from the week before, and a monthly one from the same weekday of earlier weeks.
    """

    def before(values: Floats, days: int) -> Floats:
        """The first days stand for those before them. Nothing is reported until they are over."""
        return sliding_window_view(np.concatenate([values[:days], values[:-1]]), days, axis=0)

    weeks = before(totals, 7 * _WEEKS)
    ordinary = nan_quantile(before(totals, 7) if is_weekly else weeks[..., ::7], 0.5)
    floor = _FLOOR * np.fmax(np.fmax.reduce(weeks, axis=-1), totals) + 1e-300
    lifts = np.log(np.maximum(totals, floor) / np.maximum(ordinary, floor))
    return lifts, 1.48 * nan_quantile(before(np.abs(lifts), 7 * _WEEKS), 0.5)


@dataclass(frozen=True)
class _Total:
    """Its arrays are by day, from `first`."""

    key: SeriesKey
    first: int
    values: Floats
    lifts: Floats
    noise: Floats
    peaks: Mapping[int, float]  # the lift of each, by day


@dataclass(frozen=True)
class _Fit:
    """How a schedule has been kept, until one of its periods."""

    schedule: Schedule
    period: int
    came: Mapping[int, int]  # the day of each peak, by the day that it was due
    chance: float  # that peaks at random would keep it as well


def _missed_after(day: int, total: _Total, is_weekly: bool, context: DetectionContext) -> Iterator[tuple[int, Anomaly]]:
    """By the schedule that best explains this peak and those like it before. Each with the day that it was due."""
    alike = {each for each, lift in total.peaks.items() if lift > total.peaks[day] / 2}
    if is_weekly and day + 7 in alike:
        return
    fits = (
        _fit(each, period, day, alike, total.first) for each, period in due_near(day, is_weekly, 1 + (not is_weekly))
    )
    best = min(filter(None, fits), key=lambda each: each.chance, default=None)
    if not best or best.chance > context.budget / 100 / _TRIES:
        return
    accepted = (*context.marked(Marking.EXPECTED), *context.marked(Marking.FALSE_ALARM))
    for turn in range(1, _MOST_MISSES + 1):
        if not (anomaly := _missed(best, due := best.schedule.due(best.period, turn), total, context)):
            return
        yield due, anomaly
        if any(map(anomaly.overlaps, accepted)):
            return


def _nearest(peaks: set[int], due: int, slack: int) -> int | None:
    return next((day for away in range(slack + 1) for day in (due + away, due - away) if day in peaks), None)


def _fit(schedule: Schedule, period: int, day: int, peaks: set[int], first: int) -> _Fit | None:
    dues = [schedule.due(period, -turn) for turn in range(_PERIODS // min(schedule.every, 2))]
    came = {due: its for due in dues if (its := _nearest(peaks, due, schedule.slack)) is not None and its <= day}
    if len(came) < _LEAST_PEAKS or len(came) < _MOSTLY * (turns := dues.index(min(came)) + 1):
        return None
    since = max(first, schedule.due(period, -turns))
    at_random = sum(since <= each <= day for each in peaks) / (day + 1 - since)
    aways = (2 * abs(its - due) + 1 for due, its in came.items())  # the days that are as near to it
    chance = comb(turns, len(came)) * np.prod([min(at_random * away, 1) for away in aways])
    return _Fit(schedule, period, came, float(chance))


def _missed(fit: _Fit, due: int, total: _Total, context: DetectionContext) -> Anomaly | None:
    """It is told once the peak is later than it has been, and withdrawn if that then comes within the slack."""
    last, slack = due + max(0, *(day - its for its, day in fit.came.items())), fit.schedule.slack
    works_weekends = any(map(is_weekend, fit.came.values()))
    while last < due + slack and ((is_weekend(last) and not works_weekends) or context.is_holiday(last)):
        last += 1
    if last >= context.first_pending or any(map(context.is_quiet, range(due, last + 1))):
        return None
    row, lifts = due - total.first, [total.peaks[day] for day in fit.came.values()]
    usual, around = median(lifts), slice(row - slack, row + slack + 1)
    spread = max(total.noise[row], 1.48 * median(abs(lift - usual) for lift in lifts))
    has_come = any(total.peaks.get(day, 0) > usual / 2 for day in range(due - slack, due + slack + 1))
    if has_come or np.isnan(total.lifts[around]).any() or usual - total.lifts[row] < _DEVIATIONS * spread:
        return None
    key, value, days = total.key, float(total.values[row]), total.first + np.arange(len(total.values))
    is_of_rows = key.metric is catalogue.ROW_COUNT
    pillar, event = (Pillar.VOLUME, events.MISSED_PEAK) if is_of_rows else (Pillar.DISTRIBUTION, events.MISSED_TOTAL)
    anomaly = replace(
        context.anomaly(pillar, event, key.column, due),
        detail=fit.schedule.words if is_of_rows else f"in {key.column or key.metric.name} {fit.schedule.words}",
        observed=value,
        typical=value,
        expected=median(float(total.values[day - total.first]) for day in fit.came.values()),
        model=f"its calendar: the peak had come {len(fit.came)} times",
        extent=Extent(columns=tuple(filter(None, [key.column]))),
        trace=evidence.trace(total.values[: context.first_pending - total.first], row, row + 1, context.timeline, days),
    )
    end = due + slack + 1
    return anomaly.ended(context.timeline.start(end)) if end < context.first_pending else anomaly
