"""A fault in the first week cannot be judged, and is learned as if healthy. Later weeks show that it was not."""

import numpy as np

from headwater.detect.bands.cells import Cells
from headwater.detect.bands.scales import BEYOND_CHANCE, angle
from headwater.model.arrays import Flags

_RANGES = 2  # beyond the later weeks by this many times their own range


def early_faults(cells: Cells, early: int, now: int) -> Flags:
    """The cells of the first `early` rows that lie far from all those between then and row `now`."""
    first, later = cells.values[:early], cells.values[early:now]
    low, high = np.fmin.reduce(later, axis=0), np.fmax.reduce(later, axis=0)
    smallest = np.where(cells.scale.is_rate, angle(cells.smallest[:early]), cells.smallest[:early])
    margin = np.maximum(_RANGES * (high - low), np.maximum(BEYOND_CHANCE * cells.errors[:early], smallest))
    return np.asarray((first < low - margin) | (first > high + margin))
