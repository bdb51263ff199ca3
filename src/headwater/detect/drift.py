"""Slow drift, which a band follows without noticing: a series that was flat for weeks and has since crept away."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from headwater.detect.bands.scales import Scale, scale_of
from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.runs import trace
from headwater.detect.series import Flags, Floats, Panel
from headwater.metrics.metric import Metric
from headwater.model.incidents import Anomaly

_LEAST_BASELINE, _LONGEST = 4, 104  # weeks
_RANGES = 3.5  # it must be this many times the baseline's own range away; a steady trend gets no further than 1.5
_ERRORS = 6
_FLAT = 0.025  # a series that moves more than this from day to day, beyond sampling, is like weather and has seasons
# By metric: the least drift that matters on the scale, and its harmful sign (0 for either). Mixes drift by nature.
_WATCHED = {"geometric_mean": (0.4, 0), "mean_length": (0.4, 0), "row_count": (0.5, -1)}
_WRONG_VALUES = (0.15, 1)


@dataclass(frozen=True)
class _Weeks:
    """One series, on the scale."""

    levels: Floats
    noise: Floats  # from one bucket to the next
    errors: Floats  # of one bucket
    stepped: Flags  # a step was reported that week


def drifts(panel: Panel, verdicts: Verdicts, context: DetectionContext) -> Iterator[Anomaly]:
    size = context.timeline.buckets_in(7)
    count = int(np.searchsorted(panel.indexes, context.first_pending)) // size
    if count < 2 * _LEAST_BASELINE or context.whole:
        return
    limits, scale = [_limit(key.metric) for key in panel.keys], scale_of(panel)
    places = np.flatnonzero([limit is not None for limit in limits] & verdicts.learned)

    def by_week(matrix: Floats | Flags) -> Floats:
        return np.asarray(matrix[: count * size, places], dtype=float).reshape(count, size, -1)

    with np.errstate(all="ignore"):
        scaled = np.where(verdicts.judged & ~verdicts.outside & ~panel.excused, scale.to(panel.values), np.nan)
        levels, errors = _medians(by_week(scaled)), by_week(scale.errors(panel)).mean(axis=1)
        noise = _medians(by_week(np.abs(np.diff(scaled, axis=0, prepend=np.nan))))
    stepped = by_week(verdicts.adopted | verdicts.restored | verdicts.hard).sum(axis=1) > 0
    spans = np.fmax.reduce(levels, axis=0) - np.fmin.reduce(levels, axis=0)
    for column, place in enumerate(places.tolist()):
        smallest, sign = limits[place] or _WRONG_VALUES
        if not spans[column] > (smallest := smallest * context.tuning.sensitivity.smallest_change):
            continue
        weeks = _Weeks(levels[:, column], noise[:, column], errors[:, column], stepped[:, column])
        for first, week, usual in _search(weeks, smallest, size):
            if (weeks.levels[week] - usual) * sign >= 0:
                shown = _natural(scale, place, np.append(weeks.levels[: week + 1], usual))
                yield _anomaly(panel, context, place, range(first * size, (week + 1) * size), shown, first)


def _limit(metric: Metric) -> tuple[float, int] | None:
    return _WRONG_VALUES if metric.invariant else _WATCHED.get(metric.name)


def _natural(scale: Scale, place: int, scaled: Floats) -> Floats:
    its = Scale(scale.is_rate[[place]], scale.is_signed[[place]], scale.units[[place]])
    return its.back(scaled[:, None])[:, 0]


def _anomaly(panel: Panel, context: DetectionContext, place: int, rows: range, shown: Floats, first: int) -> Anomaly:
    """`shown` is each week's level, and then the old one."""
    key, indexes = panel.keys[place], panel.indexes[[rows[0], rows[-1]]].tolist()
    weeks = panel.indexes[: rows.stop : context.timeline.buckets_in(7)]
    anomaly = replace(
        context.anomaly(key.metric.pillar, key.metric.name, key.column, *indexes),
        observed=float(np.nan_to_num(panel.values[rows[0], place], nan=shown[-2])),
        typical=float(shown[-2]),
        expected=float(shown[-1]),
        drift=True,
        model="its own level of some months before, which had been steady",
        trace=trace(shown[:-1], first, len(shown) - 1, context.timeline, weeks),
    )
    return context.as_news(anomaly, context.timeline.start(indexes[1] + 2))


def _medians(blocks: Floats) -> Floats:
    """Of each block, where at least half of it is known."""
    ordered, known = np.sort(blocks, axis=1), (~np.isnan(blocks)).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.maximum(known - 1, 0) // 2, axis=1)
    return np.where(2 * known >= blocks.shape[1], middle, np.nan)[:, 0]


def _search(weeks: _Weeks, smallest: float, size: int) -> Iterator[tuple[int, int, float]]:
    """(The week it began, the week it was sure, the old level). The baseline is the older half of the past."""
    levels, since = weeks.levels, 0
    for week in range(len(levels)):
        if weeks.stepped[week]:
            since = week + 2
        first = max(since, week - _LONGEST)
        end = first + (week - first) // 2
        baseline = levels[first:end][np.isfinite(levels[first:end])]
        if len(baseline) < _LEAST_BASELINE:
            continue
        usual, wander, error = float(np.median(baseline)), np.ptp(baseline), weeks.errors[week]
        away = (levels[: week + 1] - usual) * np.sign(levels[week] - usual)
        least = max(smallest, _RANGES * wander, _ERRORS * error / np.sqrt(size))
        is_flat = np.median(np.nan_to_num(weeks.noise[first:end])) < max(_FLAT, 2.5 * error)
        if away[week] > least and away[week - 1] > 0.7 * least and is_flat:
            within = np.flatnonzero(~(away[end:] > wander))
            yield end + (int(within[-1]) + 1 if within.size else 0), week, usual
            since = week + 1
