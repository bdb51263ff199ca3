"""The range that each point is expected in, from its level and from the same time on earlier days and weeks."""

from typing import NamedTuple

import numpy as np

from headwater.detect.points.peaks import REMEMBERED, Spacing, before, lagged, rolling, usual_peak
from headwater.detect.windows import nan_quantile
from headwater.model.arrays import Flags, Floats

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


class _Past(NamedTuple):
    """For each point, what came before it."""

    values: Floats
    level: Floats
    seasons: Floats  # its time on a usual day of the last seven, a week ago, and two weeks ago
    is_seasonal: Flags
    swing: Floats  # the usual peak around the level
    noise: Floats  # and that around the nearest of the seasons, between square roots
    log_step: Floats


def band_of(values: Floats, count: int, spacing: Spacing, width: float, smallest: float | None) -> Band:
    """`values` are whole blocks of the means of `count` points. `width` scales the band, and `smallest` is a share."""
    past = _past(values, count, spacing)
    least, matters = (_LEAST, _MATTERS) if smallest is None else (smallest, smallest)
    is_foreseen = past.is_seasonal & np.isfinite(past.seasons[1:]).any(axis=0)  # or else it may be the first weekend
    edges = []
    for side in (-1, 1):  # the lower edge is the upper one of the series turned over
        its = past._replace(values=side * values, level=side * past.level, seasons=side * past.seasons)
        nearby = np.stack([_highest_nearby(each, spacing.hour) for each in its.seasons])
        by_level = _beyond_its_habit(its, nearby, _by_level(its, spacing, width, least, matters), spacing)
        by_season = _by_season(its, nearby, width, matters)
        edges.append(side * np.where(is_foreseen, np.fmin(by_level, by_season), by_level))
    (lower, upper), (daily, *weekly) = edges, past.seasons
    expected = np.where(past.is_seasonal, np.fmin(np.fmax(daily, np.fmin(*weekly)), np.fmax(*weekly)), past.level)
    return Band(np.clip(expected, lower, upper), lower, upper)


def _past(values: Floats, count: int, spacing: Spacing) -> _Past:
    block = spacing.block
    level = np.repeat(nan_quantile(before(values, _LEVEL_BLOCKS * block, block), 0.5), block)
    daily = nan_quantile(np.stack([lagged(values, days * spacing.day) for days in range(1, 8)], axis=1), 0.5)
    seasons = np.stack([daily, lagged(values, spacing.week), lagged(values, 2 * spacing.week)])
    swing, strays = (usual_peak(e, block) for e in (np.abs(values - level), np.fmin.reduce(np.abs(values - seasons))))
    is_seasonal = (strays < _SEASONAL * swing) & np.isfinite(seasons).any(axis=0)
    noise = usual_peak(np.fmin.reduce(np.abs(_root(values) - _root(seasons))), block)
    return _Past(values, level, seasons, is_seasonal, swing, noise, _usual_log_step(values, count, block))


def _by_level(past: _Past, spacing: Spacing, width: float, least: float, matters: float) -> Floats:
    size, peak = np.abs(past.level), usual_peak(past.values - past.level, spacing.block)
    long_tail = np.where(past.level > 0, size * np.expm1(_BY_RATIO * past.log_step), 0)
    reach = width * np.maximum(_FROM_THE_LEVEL * peak, long_tail)
    slight = np.clip(matters * size, reach, _IF_SLIGHT * reach)
    tiny = np.clip(_IF_TINY * reach, least * size / _IF_TINY, least * size)
    return np.asarray(past.level + np.maximum(slight, tiny))


def _beyond_its_habit(past: _Past, nearby: Floats, edge: Floats, spacing: Spacing) -> Floats:
    """A nightly or weekly batch is a habit, and so is a former level. One spike a week ago is not."""
    former = (lagged(past.level, weeks * spacing.week) for weeks in (1, 2))
    twice = 2 * np.fmax.reduce([nearby[0], np.fmin(*nearby[1:]), *former]) - past.level
    return np.where(twice > edge, twice, edge)


def _by_season(past: _Past, nearby: Floats, width: float, matters: float) -> Floats:
    root, highest = _root(np.fmax.reduce(past.seasons)) + width * _FROM_THE_SEASON * past.noise, np.fmax.reduce(nearby)
    smallest = np.maximum(matters * np.abs(highest), _OF_ITS_SWING * past.swing)
    return np.asarray(np.maximum(root * np.abs(root), highest + smallest))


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
