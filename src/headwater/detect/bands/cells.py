"""A matrix made ready for the walk: everything about each cell that does not depend on the verdicts before it."""

from dataclasses import dataclass

import numpy as np

from headwater.detect.bands.policy import Policy
from headwater.detect.bands.scales import Scale, angle, scale_of
from headwater.detect.bands.steadiness import steady_counts
from headwater.detect.bands.young import youth_of
from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics.metric import Noise
from headwater.model.arrays import Flags, Floats

_SPREADS_THAT_MATTER = 3  # a shift by this many interquartile ranges matters, however small beside the level
_STEADY_SMALLEST = 0.5  # where the count never moves, half the usual change already means that something is missing


@dataclass(frozen=True)
class Cells:
    scale: Scale
    values: Floats  # on the scale; NaN where it is not to be judged
    lows: Floats  # the same, less and plus half a row for a rate, since counts come in whole rows
    highs: Floats
    errors: Floats
    sparseness: Floats  # for a typical size: how many times noisier than the fullest bucket so far, by its count alone
    smallest: Floats  # the least change that matters: a share of rows for a rate, else on the scale
    lengths: Floats  # of each bucket, as a share of the usual
    elapsed: Floats  # by row: buckets since the row before
    steady: Flags  # by row: the count comes by schedule, so it has no Poisson noise
    shifts: dict[int, Floats]  # by row: how far a young bucket usually is from its final values
    slacks: dict[int, Floats]  # and the doubt in that

    def natural(self, scaled: Floats) -> Floats:
        """Bounds on the scale, as the matrix's own values would show them."""
        scaled = scaled.copy()
        for row, shift in self.shifts.items():
            scaled[row] += shift
        values = self.scale.back(scaled)
        values[:, 0] *= self.lengths
        return values


def cells_of(matrix: SeriesMatrix, context: DetectionContext, policy: Policy, state: State) -> Cells:
    by_series = state.by_series("series", matrix.names)
    scale, indexes = scale_of(matrix, by_series), matrix.indexes.tolist()
    metrics = [key.metric for key in matrix.keys]
    # A short month, or a day that daylight saving cuts, is judged by its rows for a bucket of the usual length.
    lengths = np.array([1 if context.kind.is_snapshot else context.timeline.length(index) or 1 for index in indexes])
    values = np.where(matrix.counts >= [metric.min_values for metric in metrics], matrix.values, np.nan)
    steady = steady_counts(matrix, context, state)
    values[:, 0] /= lengths
    quiet, holidays = (np.array(list(map(test, indexes)), bool) for test in (context.is_quiet, context.is_holiday))
    values[quiet] = values[holidays[:, None] & [not each.invariant for each in metrics]] = np.nan
    scaled = scale.to(values)
    shifts, slacks = youth_of(matrix, context, scale, scaled)
    lows, highs, rates = scaled.copy(), scaled.copy(), scale.is_rate
    half = 0.5 / matrix.counts[:, rates]
    lows[:, rates], highs[:, rates] = angle(values[:, rates] - half), angle(values[:, rates] + half)
    for row, shift in shifts.items():
        for each in (scaled, lows, highs):
            each[row] -= shift
    smallest = _smallest(matrix, scale, policy)
    if not policy.chosen_smallest[0]:
        smallest[steady, 0] *= _STEADY_SMALLEST
    are_sizes = [metric.is_level and metric.noise is Noise.SIZE for metric in metrics]  # one wild value moves a mean
    fullest = np.fmax.accumulate(np.vstack([by_series.array("fullest", np.full(len(metrics), np.nan)), matrix.counts]))
    by_series.put("fullest", fullest[-1])
    sparseness = np.where(are_sizes, np.sqrt(fullest[1:] / matrix.counts), np.inf)
    elapsed, errors = np.diff(state.with_past("last index", matrix.indexes, 1)), scale.errors(matrix)
    return Cells(scale, scaled, lows, highs, errors, sparseness, smallest, lengths, elapsed, steady, shifts, slacks)


def _smallest(matrix: SeriesMatrix, scale: Scale, policy: Policy) -> Floats:
    is_location = np.array(
        [key.metric.noise is not Noise.RATE and key.metric.suits == "measure" for key in matrix.keys]
    )
    in_spreads = _SPREADS_THAT_MATTER * matrix.spreads / np.hypot(scale.units, matrix.values)
    narrow = is_location & (policy.smallest < 0.5) & ~policy.chosen_smallest & (matrix.counts >= 30) & (in_spreads > 0)
    return np.where(narrow, np.clip(in_spreads, policy.smallest / 5, policy.smallest), policy.smallest)
