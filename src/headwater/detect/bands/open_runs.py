"""Each series' current run outside its band, and what it takes to end one."""

import numpy as np

from headwater.detect.state import State
from headwater.model.arrays import Flags, Floats

_LINGERS = 0.7  # of the band: a run goes on beyond this, or while it is nearer to the run than to normal
_FAR = 3  # bands away: such a run is no part of the series' tail, and teaches nothing
_LESSON = 1.5  # of the band: the most that one soft run teaches about a series' tail


class OpenRuns:
    def __init__(self, series: int, state: State) -> None:
        self.length, self.first, self._total, self._lesson = state.array("figures", np.zeros((4, series)))
        self.breaks_invariant, self.is_gross = state.array("flags", np.zeros((2, series), dtype=bool))

    @property
    def hard(self) -> Flags:
        return np.asarray(self.breaks_invariant | self.is_gross)

    @property
    def mean(self) -> Floats:
        """Of the run's residuals. NaN where there is none."""
        return np.asarray(self._total / self.length)

    def lingers(self, residual: Floats, width: Floats) -> Flags:
        """So that one quieter bucket does not split a fault in two."""
        mean = self.mean
        return np.asarray((residual * mean > 0) & (np.abs(residual) > np.minimum(np.abs(mean) / 2, _LINGERS * width)))

    def advance(self, index: int, known: Flags, odd: Flags, residual: Floats, width: Floats) -> Floats:
        """Gives the size of each soft run that has just ended."""
        ended = known & (self.length > 0) & (~odd | (residual * self._total < 0))
        lessons = np.where(ended & ~self.hard, self._lesson, 0)
        self.end(ended)
        begun, most = odd & (self.length == 0), _LESSON * width
        self._lesson[begun] = np.where(np.abs(residual) < _FAR * width, np.clip(residual, -most, most), 0)[begun]
        self.first[begun] = index
        self.length += odd
        self._total += np.where(odd, residual, 0)
        return lessons

    def end(self, ended: Flags) -> None:
        self.length[ended] = self._total[ended] = 0
        self.breaks_invariant[ended] = self.is_gross[ended] = False
