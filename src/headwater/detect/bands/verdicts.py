"""What the walk finds, cell by cell."""

from collections.abc import Sequence

import numpy as np

from headwater.detect.bands.cells import Cells
from headwater.detect.bands.policy import Policy
from headwater.detect.bands.scales import Scale
from headwater.detect.feedback import FIXED_THRESHOLD
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import catalogue
from headwater.model.arrays import Flags

NEARLY = 0.8  # of the band: two buckets in a row this far out are as unlikely as one beyond it


def with_pairs(outside: Flags, paired: Flags) -> Flags:
    """The first of such a pair is outside too, though that only showed with the second."""
    return np.asarray(outside | np.concatenate([paired[1:], np.zeros_like(paired[:1])]))


class Verdicts:
    """Matrices like the matrix's. The bands are NaN while there is too little history."""

    def __init__(self, matrix: SeriesMatrix, policy: Policy, scale: Scale, wordings: Sequence[str]) -> None:
        shape, self.scale = matrix.values.shape, scale
        self.expected, self.lower, self.upper = (np.full(shape, np.nan) for _ in range(3))
        self.strength = np.zeros(shape)  # the distance from expected, in band widths; negative below it
        self.judged = np.zeros(shape, dtype=bool)
        self.young = np.zeros(shape, dtype=bool)  # it is not yet at its final value
        self.outside = np.zeros(shape, dtype=bool)  # in a direction that does harm
        self.paired = np.zeros(shape, dtype=bool)  # outside together with the cell before, though neither is alone
        self.hard = np.zeros(shape, dtype=bool)
        self.adopted = np.zeros(shape, dtype=bool)  # the last cell of a run that became the new normal
        self.restored = np.zeros(shape, dtype=bool)  # the first cell back at a normal that had been left
        self.models = np.zeros(shape, dtype=np.int64)  # which of the wordings each was judged by
        self.wordings = [*wordings, FIXED_THRESHOLD]
        self.supporting = policy.supporting  # by series, as is the next
        self.learned = policy.harms.any(axis=0) & np.isnan(policy.floors)  # not off, nor held to a threshold

    def to_natural_units(self, matrix: SeriesMatrix, cells: Cells) -> None:
        half_a_row = np.where(cells.scale.is_rate, 0.5 / matrix.counts, 0)
        self.expected = cells.natural(self.expected)
        self.lower, self.upper = cells.natural(self.lower) - half_a_row, cells.natural(self.upper) + half_a_row
        shares = [key.metric.is_share for key in matrix.keys]
        for bound in (self.lower, self.upper):
            bound[:, shares] = bound[:, shares].clip(0, 1)

    def apply_thresholds(self, matrix: SeriesMatrix, policy: Policy, state: State) -> None:
        """A fixed threshold needs no history, and nothing beyond it ever becomes normal."""
        was_seen = state.by_series("seen", matrix.names).array("seen", np.zeros(len(matrix.keys), dtype=bool))
        for place in np.flatnonzero(~np.isnan(policy.floors)).tolist():
            values, floor, ceiling = matrix.values[:, place], policy.floors[place], policy.ceilings[place]
            self.lower[:, place] = floor if np.isfinite(floor) else np.nan
            self.upper[:, place] = ceiling if np.isfinite(ceiling) else np.nan
            self.expected[:, place] = self.expected[:, place].clip(floor, ceiling)
            is_beyond = (values < floor) | (values > ceiling)
            if matrix.keys[place].metric is catalogue.SHARE:  # a value has no share until it has been seen
                is_beyond &= was_seen[place] | np.logical_or.accumulate(values > 0)
                was_seen[place] |= (values > 0).any()
            self.outside[:, place] = self.judged[:, place] & is_beyond
            self.strength[:, place] = np.where(values < floor, -1, 1) * self.outside[:, place]
            self.paired[:, place] = self.hard[:, place] = self.adopted[:, place] = False
            self.models[:, place] = len(self.wordings) - 1
