"""The least and greatest typical size of each column so far: a limit for tables too young or sparse for a band."""

import numpy as np

from headwater.model.metrics import Noise
from headwater.model.series import Flags, Floats, Panel

_BEYOND = 2.3  # on the log scale: tenfold
_ERRORS = 2  # of the bucket's own sampling errors, on top of that
_LEAST_VALUES, _LEAST_BUCKETS = 10, 3  # either will do


class Extremes:
    def __init__(self, panel: Panel) -> None:
        self._counts = panel.counts
        self._places = np.flatnonzero([key.metric.is_level and key.metric.noise is Noise.SIZE for key in panel.keys])
        self._beyond = np.array([max(_BEYOND, panel.keys[place].metric.smallest) for place in self._places])
        self._low, self._high = np.full((2, len(self._places)), np.nan)
        self._values, self._buckets = np.zeros((2, len(self._places)))

    def limits(self, expected: Floats, errors: Floats) -> Floats:
        """How far below and above the forecast any healthy bucket lies. It is infinite where nothing is known."""
        found, its = np.full((2, len(expected)), np.inf), self._places
        margins = np.stack([expected[its] - self._low, self._high - expected[its]]).clip(0)
        margins += self._beyond + _ERRORS * errors[its]
        is_known = (self._values >= _LEAST_VALUES) | (self._buckets >= _LEAST_BUCKETS)
        found[:, its] = np.where(is_known & np.isfinite(margins), margins, np.inf)
        return found

    def learn(self, row: int, values: Floats, healthy: Flags) -> None:
        counted = healthy[self._places]
        seen = np.where(counted, values[self._places], np.nan)
        self._low, self._high = np.fmin(self._low, seen), np.fmax(self._high, seen)
        self._values += np.where(counted, self._counts[row, self._places], 0)
        self._buckets += counted
