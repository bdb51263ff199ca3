"""Outliers that come by the calendar are habits: a month's first day, its last, its 15th, or every Sunday."""

from collections import defaultdict, deque
from datetime import datetime, timedelta

import numpy as np

from headwater.detect.series import Flags, Floats
from headwater.model.timeline import Grain, Timeline

_REMEMBERED = 3
_PEAK = 0.7  # a miss by a factor of two stands out, however wide the band still is
_FRIDAY = 4


class Habits:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._offsets: defaultdict[str, deque[Floats]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def explain(self, index: int, offset: Floats, miss: Floats, reach: Floats, far: Flags, eligible: Flags) -> Flags:
        """Which outliers are much nearer to such days before, than to their forecast.

        A peak may replace the weekly pattern or come on top of it, so both its offset from the level and its miss are
        compared. One precedent is enough at a month's edge. Other days need two, or a fault would excuse another a week
        later. A month's edge that stands out within its band counts too, so that it is not learned.
        """
        explained = np.zeros_like(far)
        if self._timeline.grain is not Grain.DAY:
            return explained
        day = self._timeline.start(index)
        edges, notable = _edges(day), np.isfinite(offset) & (np.abs(miss) > np.minimum(reach / 2, _PEAK))
        ways = np.where(notable, [offset, miss], np.nan)
        for slot in edges or [f"{day:%a}", f"day {day.day}"]:
            before = self._offsets[slot]
            if before and (places := np.flatnonzero(far & eligible)).size:
                distances = np.abs(ways[:, places] - [past[:, places] for past in before])
                alike = (distances < np.abs(miss[places]) / 2).any(axis=1).sum(axis=0)
                explained[places] |= alike >= (1 if edges else 2)
            before.append(ways)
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
