"""What has always held: a column that was never null, never zero, never duplicated."""

import numpy as np

from headwater.detect.bands.scales import angle
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.model.arrays import Flags, Floats, Ints

NEVER = 0.001  # a rate below this has "never" happened
_STANDING = 21  # buckets after which even a few rows can break an invariant
_FEW_ROWS = 3


class Invariants:
    def __init__(self, matrix: SeriesMatrix, always_after: int, state: State) -> None:
        self._matrix, self._always_after = matrix, always_after
        self.possible = np.array([key.metric.invariant for key in matrix.keys])
        self._fewest = np.array([key.metric.fewest_rows for key in matrix.keys])
        self._events, self._trials = state.array("events and trials", np.zeros((2, len(matrix.keys))))

    def held(self, seen: Ints) -> Flags:
        return np.asarray(self.possible & (self._events <= NEVER * self._trials) & (seen >= self._always_after - 1))

    def few_rows(self, row: int, held: Flags, seen: Ints) -> tuple[Ints, Floats]:
        """Series that a few bad rows break, however little a rate says of a small bucket, and the angle of those."""
        counts = self._matrix.counts[row]
        places = np.flatnonzero(held & (seen >= _STANDING) & (counts >= self._fewest))
        return places, angle(np.minimum(_FEW_ROWS, counts[places] - 0.6) / counts[places])

    def learn(self, row: int, healthy: Flags) -> None:
        counted = healthy & self.possible
        self._trials += np.where(counted, self._matrix.counts[row], 0)
        self._events += np.where(counted, self._matrix.counts[row] * self._matrix.values[row], 0)

    def restart(self, row: int, moved: Flags) -> None:
        """As if the series had always been as it is now."""
        self._events[moved] = (self._matrix.values[row] * self._trials)[moved]
