"""Row counts that come by schedule and not by chance: one row a region a day, or a table that is seen as a whole."""

import numpy as np

from headwater.detect.context import DetectionContext
from headwater.detect.series import Flags, Panel, past_quantile

_WINDOW = 28
_OF_CHANCE = 0.4  # in Poisson deviations. By chance, one step in ten is beyond 2.3
_GROWTH = 0.02  # of a whole table, from one look to the next
_DENSE = 0.6  # of the buckets have rows. In a sparser table, one row at a time is what chance looks like


def steady_counts(panel: Panel, context: DetectionContext) -> Flags:
    """By row: whether nine in ten of the counts before it hardly differed from the one before."""
    counts, rows = panel.values[:, 0], np.arange(len(panel.indexes))
    allowed = np.maximum(_OF_CHANCE * np.sqrt(counts), _GROWTH * counts * context.whole)
    is_steady = past_quantile(np.abs(np.diff(counts, prepend=np.nan)) / allowed, _WINDOW, 0.9) < 1
    if context.whole:
        return np.asarray(is_steady & (rows >= context.least_buckets))
    back = np.minimum(rows, _WINDOW)
    is_dense = back >= _DENSE * (panel.indexes - panel.indexes[rows - back])
    return np.asarray(is_steady & is_dense & (rows >= context.always_after))
