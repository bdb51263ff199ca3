"""The range that each point is expected in, from its level and from the same time on earlier days and weeks."""

from typing import NamedTuple

import numpy as np

from headwater.detect.points.peaks import REMEMBERED, Spacing, before, lagged, rolling, usual_peak
from headwater.detect.windows import nan_quantile
from headwater.model.arrays import Floats

_LEVEL_BLOCKS = 8  # two days
_FROM_THE_LEVEL, _FROM_THE_SEASON = 2.4, 3  # usual peaks
_BY_RATIO = 3.5  # median steps on a log scale, each of which is about a standard deviation
_SEASONAL = 0.5  # of the peaks around its level are left around its season, in a series that has one
_MATTERS = 0.25  # of its size, as for any level
_OF_ITS_SWING = 0.1  # less is nothing beside the season, even in its quiet hours
_LEAST, _IF_SLIGHT = 0.05, 1.5  # a smaller change, down to this share, has to be so many times as far out
_IF_TINY = 8  # and so many, down to that part of it: a success rate lives within a percent of its ceiling


class Band(NamedTuple):
    expected: Floats
    lower: Floats
    upper: Floats


def band_of(values: Floats, count: int, spacing: Spacing, width: float, smallest: float | None) -> Band:
    """`values` are whole blocks of the means of `count` points. `width` scales the band, and `smallest` is a share."""
    block, day, week = spacing.block, spacing.day, spacing.week
    level = np.repeat(nan_quantile(before(values, _LEVEL_BLOCKS * block, block), 0.5), block)
    daily = nan_quantile(np.stack([lagged(values, days * day) for days in range(1, 8)], axis=1), 0.5)
    seasons = np.stack([daily, lagged(values, week), lagged(values, 2 * week)])
    strays = np.fmin.reduce(np.abs(values - seasons))
    swing = usual_peak(np.abs(values - level), block)
    is_seasonal = (usual_peak(strays, block) < _SEASONAL * swing) & np.isfinite(seasons).any(axis=0)
    noise = usual_peak(np.fmin.reduce(np.abs(_root(values) - _root(seasons))), block)
    is_foreseen = is_seasonal & np.isfinite(seasons[1:]).any(axis=0)  # or else it may be the first weekend
    long_tail = np.expm1(_BY_RATIO * _usual_log_step(values, count, block))
    least, matters = (_LEAST, _MATTERS) if smallest is None else (smallest, smallest)

    def edge(side: int) -> Floats:
        """Worked out as if it were the upper one."""
        middle, (days_before, *weeks_before) = (
            side * level,
            (_highest_nearby(side * each, spacing.hour) for each in seasons),
        )
        reach, size = width * _FROM_THE_LEVEL * usual_peak(side * values - middle, block), np.abs(middle)
        reach = np.maximum(reach, np.where(middle > 0, width * size * long_tail, 0))
        slightest = np.clip(_IF_TINY * reach, least * size / _IF_TINY, least * size)
        by_level = middle + np.maximum(np.clip(matters * size, reach, _IF_SLIGHT * reach), slightest)
        # A nightly or weekly batch is a habit, and so is a former level. One spike a week ago is not.
        habit = np.fmax.reduce([days_before, np.fmin(*weeks_before), lagged(middle, week), lagged(middle, 2 * week)])
        by_level = np.where(2 * habit - middle > by_level, 2 * habit - middle, by_level)
        highest = np.fmax(days_before, np.fmax(*weeks_before))
        root = _root(np.fmax.reduce(side * seasons)) + width * _FROM_THE_SEASON * noise
        by_season = np.maximum(
            root * np.abs(root), highest + np.maximum(matters * np.abs(highest), _OF_ITS_SWING * swing)
        )
        return np.asarray(side * np.where(is_foreseen, np.fmin(by_level, by_season), by_level))

    lower, upper = edge(-1), edge(1)
    expected = np.where(is_seasonal, np.fmin(np.fmax(daily, np.fmin(*seasons[1:])), np.fmax(*seasons[1:])), level)
    return Band(np.clip(expected, lower, upper), lower, upper)


def reach_of(spacing: Spacing) -> int:
    """The points before one that its band depends on."""
    return (REMEMBERED + _LEVEL_BLOCKS + 1) * spacing.block + 2 * spacing.week


def _usual_log_step(values: Floats, count: int, block: int) -> Floats:
    """Noise that multiplies has a long tail, which its small steps foretell. A sudden spike is no part of it."""
    steps = np.abs(np.log(values / lagged(values, count)))
    medians = nan_quantile(np.where(np.isfinite(steps), steps, np.nan).reshape(-1, block), 0.5)
    return np.repeat(np.nan_to_num(nan_quantile(before(medians, REMEMBERED), 0.5)), block)


def _root(values: Floats) -> Floats:
    """Busy hours are noisier than quiet ones, and on this scale about as noisy."""
    return np.asarray(np.copysign(np.sqrt(np.abs(values)), values))


def _highest_nearby(values: Floats, reach: int) -> Floats:
    """A habit may come an hour early or late, as it does when the clocks change."""
    return rolling(np.fmax, np.concatenate([values, np.full(reach, np.nan)]), 2 * reach + 1)[reach:]


def averaged(values: Floats, count: int) -> Floats:
    """Each point with those before it, where most of them are there."""
    is_known = np.isfinite(values)
    known, totals = (rolling(np.add, np.where(is_known, each, 0.0), count) for each in (1, values))
    return np.asarray(np.where(is_known & (2 * known >= count), totals / known, np.nan))
