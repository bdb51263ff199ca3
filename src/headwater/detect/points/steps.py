"""A change of rhythm: the steps from one point to the next grow far larger than they have been."""

from collections.abc import Iterator

import numpy as np

from headwater.detect.points.band import Band
from headwater.detect.points.peaks import REMEMBERED, Spacing, before, lagged, usual_peak
from headwater.detect.points.runs import Run, Search
from headwater.detect.windows import nan_quantile
from headwater.model.arrays import Floats

_TIMES_USUAL, _TIMES_RECORD = 3, 1.2
_OF_ITS_LEVEL = 0.01  # smaller steps than this do not matter


def steps_and_band(values: Floats, spacing: Spacing, width: float) -> tuple[Floats, Band]:
    """For each point, the median step of its block, once that is over. A spike is two steps, and does not move it."""
    block = spacing.block
    every = np.abs(values - lagged(values, 1)).reshape(-1, block)
    is_over = np.arange(block - 1, len(values), block) <= np.flatnonzero(np.isfinite(values)).max(initial=-1)
    medians = np.where(is_over & (2 * np.isfinite(every).sum(axis=1) > block), nan_quantile(every, 0.5), np.nan)
    usual, earlier = usual_peak(medians, 1), before(medians, REMEMBERED)
    upper = np.maximum(width * _TIMES_USUAL * usual, _TIMES_RECORD * np.fmax.reduce(earlier, axis=1))
    upper = np.maximum(upper, _OF_ITS_LEVEL * nan_quantile(np.abs(values).reshape(-1, block), 0.5))
    by_block = medians, nan_quantile(earlier, 0.5), np.zeros(len(medians)), np.where(usual > 0, upper, np.nan)
    steps, *band = (np.repeat(each, block) for each in by_block)
    return steps, Band(*band)


def restless_runs(search: Search, band: Band) -> Iterator[Run]:
    """Of the steps. Each lasts while they are nearer to the limit that they broke than to their usual size."""
    steps, block, since = search.values, search.spacing.block, search.since
    for first in (block * np.flatnonzero((steps > band.upper)[::block])).tolist():
        if first >= since:
            places, after = search.week_from(first)
            calm = np.flatnonzero(steps[places] < (band.upper[first] + band.expected[first]) / 2)
            last, over_at = (places[calm[0] - 1], int(places[calm[0]])) if calm.size else (places[-1], after)
            yield Run(first, int(last), first + block - 1, over_at, not calm.size)
            since = len(steps) if over_at is None else over_at
