"""Outliers that come by the calendar: a month's first day, its last, its 15th, or every Sunday."""

from datetime import datetime, timedelta

import numpy as np

from headwater.detect.state import State
from headwater.model.arrays import Flags, Floats
from headwater.model.timeline import Grain, Timeline

_REMEMBERED = 3
_PEAK = 0.7  # a residual of a factor of two stands out, however wide the band still is
_FRIDAY = 4


class CalendarPeaks:
    def __init__(self, timeline: Timeline, state: State) -> None:
        self._timeline, self._state = timeline, state

    def explain(self, index: int, offset: Floats, residual: Floats, width: Floats, far: Flags, calm: Flags) -> Flags:
        """Which outliers of the `calm` series are much nearer to such days before, than to their forecast.

        A peak may replace the weekly pattern or come on top of it, so both its offset from the level and its residual
        are compared. One precedent is enough at a month's edge. Other days need two, or a fault would excuse another a
        week later. A month's edge that stands out within its band counts too, so that it is not learned.
        """
        explained = np.zeros_like(far)
        if self._timeline.grain is not Grain.DAY:
            return explained
        day, size = self._timeline.start(index), np.abs(residual)
        edges, notable = _edges(day), np.isfinite(offset) & (size > np.minimum(width / 2, _PEAK))
        ways, places = np.where(notable, [offset, residual], np.nan), np.flatnonzero(far & calm)
        for slot in edges or [f"weekday {day.weekday()}", f"day {day.day}"]:
            before = self._state.with_past(slot, ways[None], _REMEMBERED)[:-1]
            if places.size:
                alike = (np.abs(ways[:, places] - before[..., places]) < size[places] / 2).any(axis=1).sum(axis=0)
                explained[places] |= alike >= (1 if edges else 2)
        return np.asarray(explained | (notable & ~far & bool(edges)))


def _edges(day: datetime) -> list[str]:
    weekday = day.weekday()
    is_first_weekday = weekday <= _FRIDAY and day.day <= (3 if weekday == 0 else 1)
    is_last_weekday = weekday <= _FRIDAY and (day + timedelta(3 if weekday == _FRIDAY else 1)).month != day.month
    edges = {
        "first": day.day == 1,
        "last": (day + timedelta(1)).day == 1,
        "first weekday": is_first_weekday,
        "last weekday": is_last_weekday,
    }
    return [name for name, holds in edges.items() if holds]
