"""A peak that comes by the calendar, in the row count or in a total, and then fails to come."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from headwater.model.arrays import Flags, Floats
from headwater.model.incidents import Anomaly, Extent, Marking
from headwater.model.pillars import Pillar
from headwater.model.timeline import Grain

_WEEKS = 5  # that show what an ordinary day is
_LEAST_LIFT = 0.4  # on the log scale: a peak is at least half as much again
_DEVIATIONS = 3  # by which a peak stands out from ordinary days, and a missed one from the peaks
_FEWEST_ROWS = 10  # in a peak of the row count. Fewer come together by chance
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
    views = [_lifts(np.abs(totals), is_weekly, context) for is_weekly in (False, True)]
    told: set[int] = set()
    for column, place in enumerate(_totals(matrix)):
        key = matrix.keys[place]
        if not verdicts.learned[place] or key.column in context.maturing:
            continue
        both = [
            _Total(key, first, totals[:, column], lifts[:, column], noise[:, column], peak[:, column], own[:, column])
            for lifts, noise, peak, own in views
        ]
        for row in np.flatnonzero(both[0].is_own | both[1].is_own).tolist():
            for due, anomaly in _missed_after(first + row, both, context):
                if due not in told:
                    told.add(due)
                    yield anomaly


def _applies(context: DetectionContext) -> bool:
    return context.timeline.grain is Grain.DAY and not context.kind.is_snapshot


def _totals(matrix: SeriesMatrix) -> list[int]:
    """The row count first, then the user's own metrics, and each mean, which gives a sum."""
    metrics = (key.metric for key in matrix.keys)
    return [n for n, each in enumerate(metrics) if not n or each is catalogue.MEAN or each.family is Family.CUSTOM]


def _lifts(totals: Floats, is_weekly: bool, context: DetectionContext) -> tuple[Floats, Floats, Flags, Flags]:
    """The log of each day over an ordinary one, the noise in that, the peaks, and those to find a schedule for.

    A weekly peak stands out from the week before, and a monthly one from the same weekday of earlier weeks.
    """

    def before(values: Floats, days: int) -> Floats:
        """The first days stand for those before them. Nothing is reported until they are over."""
        return sliding_window_view(np.concatenate([values[:days], values[:-1]]), days, axis=0)

    weeks = before(totals, 7 * _WEEKS)
    ordinary = nan_quantile(before(totals, 7) if is_weekly else weeks[..., ::7], 0.5)
    floor = _FLOOR * np.fmax(np.fmax.reduce(weeks, axis=-1), totals) + 1e-300
    lifts = np.log(np.maximum(totals, floor) / np.maximum(ordinary, floor))
    noise = 1.48 * nan_quantile(before(np.abs(lifts), 7 * _WEEKS), 0.5)
    is_peak = lifts > np.fmax(_LEAST_LIFT * context.tuning.sensitivity.smallest_change, _DEVIATIONS * noise)
    is_own = is_peak & ~(is_peak[:, :1] & (lifts < 2 * lifts[:, :1]))  # more rows make every total larger
    is_own[:, 0] = is_peak[:, 0] & (totals[:, 0] >= _FEWEST_ROWS)
    return lifts, noise, is_peak, is_own


@dataclass(frozen=True)
class _Total:
    """Its arrays are by day, from `first`."""

    key: SeriesKey
    first: int
    values: Floats
    lifts: Floats
    noise: Floats
    is_peak: Flags
    is_own: Flags

    @cached_property
    def peaks(self) -> dict[int, float]:
        """The lift of each, by day."""
        return {self.first + row: float(self.lifts[row]) for row in np.flatnonzero(self.is_peak).tolist()}


@dataclass(frozen=True)
class _Fit:
    """How a schedule has been kept, until one of its periods."""

    total: _Total
    schedule: Schedule
    period: int
    came: Mapping[int, int]  # the day of each peak, by the day that it was due
    chance: float  # that peaks at random would keep it as well


def _missed_after(day: int, both: Sequence[_Total], context: DetectionContext) -> Iterator[tuple[int, Anomaly]]:
    """By the schedule that best explains this peak and those like it before. Each with the day that it was due."""
    monthly, weekly = both
    fits = (*_fits(day, monthly, is_weekly=False), *_fits(day, weekly, is_weekly=True))
    best = min(
        fits, key=lambda each: (each.chance, sum(abs(its - due) for due, its in each.came.items())), default=None
    )
    if not best or best.chance > context.budget / 100 / _TRIES:
        return
    accepted = (*context.marked(Marking.EXPECTED), *context.marked(Marking.FALSE_ALARM))
    for turn in range(1, _MOST_MISSES + 1):
        if not (anomaly := _missed(best, due := best.schedule.due(best.period, turn), context)):
            return
        yield due, anomaly
        if any(map(anomaly.overlaps, accepted)):
            return


def _nearest(peaks: set[int], due: int, slack: int) -> int | None:
    return next((day for away in range(slack + 1) for day in (due + away, due - away) if day in peaks), None)


def _fits(day: int, total: _Total, is_weekly: bool) -> Iterator[_Fit]:
    """The schedules that this peak and those like it have mostly kept."""
    if not total.is_own[day - total.first]:
        return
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
    works_weekends = any(map(is_weekend, fit.came.values()))
    while last < due + slack and ((is_weekend(last) and not works_weekends) or context.is_holiday(last)):
        last += 1
    if last >= context.first_pending or any(map(context.is_quiet, range(due, last + 1))):
        return None
    row, lifts = due - total.first, [total.peaks[day] for day in fit.came.values()]
    has_come = any(total.peaks.get(day, 0) > min(lifts) / 2 for day in range(due - slack, due + slack + 1))
    is_unknown = np.isnan(total.lifts[row - slack : row + slack + 1]).any()
    if has_come or is_unknown or median(lifts) - total.lifts[row] < _DEVIATIONS * total.noise[row]:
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
