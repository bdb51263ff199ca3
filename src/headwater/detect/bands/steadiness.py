"""Row counts that come by schedule and not by chance: one row a region a day, or snapshots of a table."""

import numpy as np

from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.detect.windows import USUAL_DAYS, Windows
from headwater.model.arrays import Flags

_OF_CHANCE = 0.4  # in Poisson deviations. By chance, one step in ten is beyond 2.3
_GROWTH = 0.02  # from one snapshot to the next
_DENSE = 0.6  # of the buckets have rows. In a sparser table, one row at a time is what chance looks like


def steady_counts(matrix: SeriesMatrix, context: DetectionContext, state: State) -> Flags:
    """By row: whether nine in ten of the counts before it hardly differed from the one before."""
    counts, rows = matrix.values[:, 0], matrix.earlier + np.arange(len(matrix.indexes))
    windows, is_snapshot = Windows(state, matrix.indexes, context.spec), context.kind.is_snapshot
    allowed = np.maximum(_OF_CHANCE * np.sqrt(counts), _GROWTH * counts * is_snapshot)
    is_steady = windows.quantile("steps", np.abs(counts - windows.previous("counts", counts)) / allowed, share=0.9) < 1
    indexes = state.with_past("indexes", matrix.indexes, window := USUAL_DAYS * windows.in_a_day)
    elapsed = matrix.indexes - np.fmax(indexes[:-window], np.fmin.reduce(indexes))
    is_dense = is_snapshot | (np.minimum(rows, window) >= _DENSE * elapsed)
    return np.asarray(is_steady & is_dense & (rows >= context.always_after))
