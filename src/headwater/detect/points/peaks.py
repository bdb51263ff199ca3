"""How far a series usually strays. Its noise may have any shape, so this goes by its peaks and assumes none."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from headwater.detect.windows import nan_quantile
from headwater.model.arrays import Floats
from headwater.model.timeline import DAY, HOUR

_BLOCK, _FEWEST_POINTS = 6 * HOUR, 6
REMEMBERED = 84  # blocks, or three weeks
_FEWEST_BLOCKS = 5  # so that a whole day has been seen
_DOUBT = 3  # blocks: a height from few of them may be too low by chance
_USUAL = 0.75  # a quarter of the blocks may be faulty, and one a day may hold a nightly batch


@dataclass(frozen=True)
class Spacing:
    """Lengths of time, in points."""

    interval: int  # seconds

    @property
    def hour(self) -> int:
        return HOUR // self.interval

    @property
    def day(self) -> int:
        return DAY // self.interval

    @property
    def week(self) -> int:
        return 7 * self.day

    @property
    def block(self) -> int:
        """What is usual is worked out anew for each block, from the blocks before it."""
        return max(_BLOCK // self.interval, _FEWEST_POINTS)


def before(values: Floats, count: int, step: int = 1) -> Floats:
    """A row for every `step`-th value, of the `count` before it."""
    return sliding_window_view(np.concatenate([np.full(count, np.nan), values]), count)[:-1:step]


def lagged(values: Floats, count: int) -> Floats:
    return np.concatenate([np.full(count, np.nan), values])[: len(values)]


def rolling(combine: np.ufunc, values: Floats, count: int) -> Floats:
    """Of each value and the `count` - 1 before it. Unlike a running sum, it is the same wherever the values begin."""
    if count == 1:
        return values
    half = count // 2
    found = rolling(combine, values, half).copy()
    found[half:] = combine(found[half:], found[:-half])
    if count % 2:
        found[count - 1 :] = combine(found[count - 1 :], values[: 1 - count])
    return found


def usual_peak(distances: Floats, block: int) -> Floats:
    """For each point, the height that three in four earlier blocks kept to. It is NaN while there are too few.

    Blocks that never rose above zero do not count, so that a series which is mostly still is judged by its bursts.
    """
    peaks = before(np.fmax.reduce(distances.reshape(-1, block), axis=1), REMEMBERED)
    usual = np.nan_to_num(nan_quantile(np.where(peaks > 0, peaks, np.nan), _USUAL))
    seen = np.isfinite(peaks).sum(axis=1)
    return np.repeat(np.where(seen >= _FEWEST_BLOCKS, usual * (1 + _DOUBT / seen), np.nan), block)
