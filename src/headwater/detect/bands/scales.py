"""Puts every series on a scale where its noise is even, so that one model can judge them all together."""

from dataclasses import dataclass, replace

import numpy as np

from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics.metric import Noise
from headwater.model.arrays import Flags, Floats

BEYOND_CHANCE = 6  # sampling errors, where there is no band to judge by


@dataclass(frozen=True)
class Scale:
    """Rates go through arcsine of the root. The rest go through asinh: linear within a unit of zero, then a log."""

    is_rate: Flags
    is_signed: Flags
    units: Floats  # by bucket and series, or for one bucket

    def at(self, row: int) -> "Scale":
        return replace(self, units=self.units[row])

    def to(self, values: Floats) -> Floats:
        scaled, rates, others = np.empty_like(values), self.is_rate, ~self.is_rate
        scaled[..., rates] = angle(values[..., rates])
        scaled[..., others] = np.arcsinh(values[..., others] / self.units[..., others])
        return scaled

    def back(self, scaled: Floats) -> Floats:
        values, rates, others = np.empty_like(scaled), self.is_rate, ~self.is_rate
        values[..., rates] = share(scaled[..., rates])
        lowest = np.where(self.is_signed[others], -300, 0)
        values[..., others] = self.units[..., others] * np.sinh(np.clip(scaled[..., others], lowest, 300))
        return values

    def errors(self, matrix: SeriesMatrix) -> Floats:
        """Each cell's known noise, on this scale."""
        binomial = np.sqrt(0.25 / matrix.counts + matrix.errors**2)
        relative = matrix.errors / np.hypot(self.units, matrix.values)
        return np.nan_to_num(np.where(self.is_rate, binomial, relative), posinf=0)


def angle(rates: Floats) -> Floats:
    return np.asarray(np.arcsin(np.sqrt(np.clip(rates, 0, 1))))


def share(angles: Floats) -> Floats:
    return np.asarray(np.sin(np.clip(angles, 0, np.pi / 2)) ** 2)


def scale_of(matrix: SeriesMatrix, state: State) -> Scale:
    """A unit comes from the first bucket that has any size, so later buckets never change it."""
    noises = np.array([key.metric.noise for key in matrix.keys])
    is_signed, known = noises == Noise.LEVEL, state.array("first sizes", np.zeros(len(noises)))
    sizes = np.nan_to_num(np.where(is_signed & (matrix.spreads > 0), matrix.spreads / 2, np.abs(matrix.values) / 4))
    sizes = np.vstack([known, sizes])
    rows = (sizes > 0).argmax(axis=0)
    known[:] = sizes[rows, np.arange(len(noises))]
    first = np.where((np.arange(1, len(sizes))[:, None] >= rows) & (known > 0), known, 1)
    units = np.select([is_signed, noises == Noise.SIZE, noises == Noise.COUNT], [first, first / 100, 2], 1)
    given = np.array([key.metric.unit or 0 for key in matrix.keys])
    return Scale(noises == Noise.RATE, is_signed, np.where(given, given, units))
