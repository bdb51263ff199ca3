"""The least and greatest typical size of each column so far: a limit for tables too young or sparse for a band."""

import numpy as np

from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics.metric import Noise
from headwater.model.arrays import Flags, Floats

_BEYOND = 2.3  # on the log scale: tenfold
_ERRORS = 2  # of the bucket's own sampling errors, on top of that
_LEAST_VALUES, _LEAST_BUCKETS = 10, 3  # either will do


class Extremes:
    def __init__(self, matrix: SeriesMatrix, state: State) -> None:
        self._counts = matrix.counts
        self._places = np.flatnonzero([key.metric.is_level and key.metric.noise is Noise.SIZE for key in matrix.keys])
        self._beyond = np.array([max(_BEYOND, matrix.keys[place].metric.smallest) for place in self._places])
        sizes = state.array("sizes", np.full((4, len(self._places)), np.nan))
        self._low, self._high, self._lowest, self._highest = sizes
        self._values, self._buckets = state.array("seen", np.zeros((2, len(self._places))))

    def limits(self, expected: Floats, errors: Floats, has_a_day: Flags) -> Floats:
        """How far below and above the forecast a bucket may lie. It is infinite where too little is known."""
        found, its = np.full((2, len(expected)), np.inf), self._places
        margins = np.stack([expected[its] - self._low, self._high - expected[its]]).clip(0)
        margins += self._beyond + _ERRORS * errors[its]
        is_known = has_a_day[its] & ((self._values >= _LEAST_VALUES) | (self._buckets >= _LEAST_BUCKETS))
        found[:, its] = np.where(is_known & np.isfinite(margins), margins, np.inf)
        return found

    def learn(self, row: int, values: Floats, healthy: Flags) -> None:
        """An outlier counts once it is over: it may be a weekend or a nightly batch, which the band has to learn."""
        counted, seen = healthy[self._places], values[self._places]
        self._lowest[:], self._highest[:] = np.fmin(self._lowest, seen), np.fmax(self._highest, seen)
        self._low[counted], self._high[counted] = self._lowest[counted], self._highest[counted]
        self._values += np.where(counted, self._counts[row, self._places], 0)
        self._buckets += counted
