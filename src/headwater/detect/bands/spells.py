"""Each series' current spell outside its band, and what it takes to end one."""

import numpy as np

from headwater.detect.series import Flags, Floats

_LINGERS = 0.7  # of the band: a spell goes on beyond this, or while it is nearer to the spell than to normal
_FAR = 3  # bands away: such a spell is no part of the series' tail, and teaches nothing
_LESSON = 1.5  # of the band: the most that one soft spell teaches about a series' tail


class Spells:
    def __init__(self, width: int) -> None:
        self.length = np.zeros(width)
        self.breaks_law, self.is_gross = np.zeros((2, width), dtype=bool)
        self.first_row = np.zeros(width, dtype=np.int64)
        self._total, self._lesson = np.zeros(width), np.zeros(width)

    @property
    def hard(self) -> Flags:
        return self.breaks_law | self.is_gross

    @property
    def mean(self) -> Floats:
        """Of the spell's misses. NaN where there is none."""
        return self._total / self.length

    def lingers(self, miss: Floats, reach: Floats) -> Flags:
        """So that one quieter bucket does not split a fault in two."""
        mean = self.mean
        return np.asarray((miss * mean > 0) & (np.abs(miss) > np.minimum(np.abs(mean) / 2, _LINGERS * reach)))

    def advance(self, row: int, known: Flags, odd: Flags, miss: Floats, reach: Floats) -> Floats:
        """Gives the size of each soft spell that has just ended."""
        ended = known & (self.length > 0) & (~odd | (miss * self._total < 0))
        lessons = np.where(ended & ~self.hard, self._lesson, 0)
        self.end(ended)
        begun = odd & (self.length == 0)
        self._lesson[begun] = np.where(
            np.abs(miss) < _FAR * reach, np.clip(miss, -_LESSON * reach, _LESSON * reach), 0
        )[begun]
        self.first_row[begun] = row
        self.length += odd
        self._total += np.where(odd, miss, 0)
        return lessons

    def end(self, ended: Flags) -> None:
        self.length[ended] = self._total[ended] = 0
        self.breaks_law[ended] = self.is_gross[ended] = False
