"""A mart's unfinished period. Its totals are those of part of a day, so they say nothing unless they are too large."""

from math import log

import numpy as np

from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.metrics import catalogue
from headwater.model.arrays import Flags, Floats
from headwater.model.timeline import DAY
from headwater.model.units import TENFOLD

_TOO_LARGE = log(3)  # on the scale: an average of a few rows may be anywhere below this


def may_be_partial(context: DetectionContext, index: int) -> bool:
    """A week or a month that has ended lacks a day at most, which is not worth waiting for another."""
    return context.is_pending(index) if context.timeline.grain.seconds <= DAY else context.is_loading(index)


def unfinished(matrix: SeriesMatrix, context: DetectionContext, index: int, residual: Floats) -> Flags | bool:
    """The series that cannot be judged yet. A period that has ended may have been summed before it did."""
    periods = context.spec.periods
    if (
        not (periods and periods.hold_totals and may_be_partial(context, index))
        or index < context.history.buckets.filled[-1]
    ):
        return False
    metrics = [key.metric for key in matrix.keys]
    is_level = np.array([each.is_level for each in metrics])
    if not context.is_loading(index):
        is_short = is_level & (residual < 0) & (residual > -log(TENFOLD))
        return np.asarray(
            is_short | [(each.family.is_of_size and not each.is_level) or each.relative for each in metrics]
        )
    is_wrong = np.array([each.invariant and each is not catalogue.ZERO_RATE for each in metrics])
    return np.asarray(~is_wrong & ~(is_level & (residual > _TOO_LARGE)))
