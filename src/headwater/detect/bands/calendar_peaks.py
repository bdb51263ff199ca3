"""Outliers that come by the calendar: a month's first day, its last, its 15th, or every Sunday."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from headwater.detect.schedules import Schedule, due_near, is_an_edge
from headwater.detect.state import State
from headwater.model.arrays import Flags, Floats
from headwater.model.timeline import Grain, Timeline

_TURNS = (-1, -2, -3)  # of a schedule, that are looked back on
_REMEMBERED = 190  # days: two quarters
_PEAK = 0.7  # a residual of a factor of two stands out, however wide the band still is


class CalendarPeaks:
    def __init__(self, timeline: Timeline, state: State) -> None:
        self._timeline, self._state = timeline, state
        self._days = state.value("days", [None] * _REMEMBERED)  # that each of the remembered figures is of
        self._past: NDArray[np.float32] | None = None

    def explain(self, index: int, offset: Floats, residual: Floats, width: Floats, far: Flags, calm: Flags) -> Flags:
        """Which outliers of the `calm` series are much nearer to such days before, than to their forecast.

        A peak may replace the weekly pattern or come on top of it, so both its offset from the level and its residual
        are compared. One precedent is enough at a month's edge. Other days need two, or a fault would excuse another a
        week later, and a peak that is a little early or late needs three. A month's edge that stands out within its
        band counts too, so that it is not learned.
        """
        explained = np.zeros_like(far)
        if self._timeline.grain is not Grain.DAY:
            return explained
        size, places = np.abs(residual), np.flatnonzero(far & calm)
        notable = np.isfinite(offset) & (size > np.minimum(width / 2, _PEAK))
        is_precedent = notable & any(self._days)  # the first bucket had no forecast
        if self._past is None:
            self._past = self._state.array("figures", np.full((_REMEMBERED, 2, len(far)), np.nan, dtype=np.float32))
        figures = np.where(is_precedent, [offset, residual], np.nan)
        if places.size:
            alike = np.asarray((np.abs(figures[:, places] - self._past[..., places]) < size[places] / 2).any(axis=1))

            def came(days: Iterable[int]) -> Flags:
                slots = [day % _REMEMBERED for day in days if self._days[day % _REMEMBERED] == day]
                return np.asarray(alike[slots].any(axis=0))

            for schedule, days in _due_on(index):
                needed = 1 if schedule.is_at_an_edge and schedule.every == 1 else 2
                explained[places] |= sum(came([day]) for day in days) >= needed
                if schedule.every == 1 and not schedule.slides and not schedule.week:
                    slack = schedule.slack
                    were_near = np.all([came(range(day - slack, day + slack + 1)) for day in days], axis=0)
                    explained[places] |= were_near & ~came(range(index - 2 * slack, index))
        self._past[index % _REMEMBERED], self._days[index % _REMEMBERED] = figures, index
        return np.asarray(explained | (notable & ~far & is_an_edge(index)))


@lru_cache(maxsize=4096)
def _due_on(day: int) -> list[tuple[Schedule, list[int]]]:
    """Each schedule, with the days that it was last due on."""
    due = (*due_near(day, is_weekly=True), *due_near(day, is_weekly=False))
    return [(schedule, [schedule.due(period, turn) for turn in _TURNS]) for schedule, period in due]
