"""Slow drift, which a band follows without noticing: a series that was flat for weeks and has since crept away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headwater.detect.bands.scales import BEYOND_CHANCE, Scale
from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.evidence import trace
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics.metric import Direction
from headwater.model.arrays import Floats, Ints
from headwater.model.incidents import Anomaly, Deviation

_LEAST_BASELINE, _LONGEST = 4, 104  # weeks
_RANGES = 3.5  # it must be this many times the baseline's own range away; a steady trend gets no further than 1.5
_FLAT = 0.025  # a series that moves more than this from day to day, beyond sampling, is like weather and has seasons


def learn(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State) -> None:
    if context.kind.is_snapshot:
        return
    places, size = _watched(matrix, verdicts), context.timeline.buckets_in(7)
    new, stepped, ends = _new_weeks(matrix, verdicts, context, state, places)
    count, since = state.array("count", np.zeros(1)), state.array("since", np.zeros(len(places)))
    weeks, starts = state.with_past("weeks", new, _LONGEST), state.with_past("starts", ends[:, 0], _LONGEST)
    smallest = np.array([matrix.keys[n].metric.drift for n in places]) * context.tuning.sensitivity.smallest_change
    for number, week in enumerate(range(int(count[0]), int(count[0]) + len(new))):
        since[stepped[number]] = week + 2
        shown = slice(number + max(_LONGEST - week, 0), number + _LONGEST + 1)
        spans = np.fmax.reduce(weeks[shown, 0]) - np.fmin.reduce(weeks[shown, 0])
        for column in np.flatnonzero((spans > smallest) & (week - since >= 2 * _LEAST_BASELINE)).tolist():
            place, (levels, noise, errors, firsts) = int(places[column]), weeks[shown, :, column].T
            if not (found := _search(levels, noise, errors[-1], int(week - since[column]), smallest[column], size)):
                continue
            (first, usual), since[column] = found, week + 1
            direction = Direction.UP if levels[-1] > usual else Direction.DOWN
            if matrix.keys[place].metric.drift_direction in (Direction.BOTH, direction):
                natural = _natural(verdicts.scale.at(-1), place, np.append(levels, usual)).tolist()
                figures = first, starts[shown].tolist(), int(ends[number, 1]), float(firsts[first]), natural
                state.value("found", []).append([column, *figures])
    count += len(new)


def anomalies(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State) -> Iterator[Anomaly]:
    for column, first, starts, last, observed, (*levels, usual) in state.value("found", []):
        key, weeks = matrix.keys[_watched(matrix, verdicts)[column]], np.array(starts, dtype=np.int64)
        anomaly = replace(
            context.anomaly(key.metric.pillar, key.metric.name, key.column, int(weeks[first]), last),
            observed=levels[-1] if np.isnan(observed) else observed,
            typical=levels[-1],
            expected=usual,
            deviation=Deviation(drift=True),
            model="its own level of some months before, which had been steady",
            trace=trace(np.array(levels), first, len(levels), context.timeline, weeks),
        )
        yield context.as_news(anomaly, context.timeline.start(last + 2))


def _watched(matrix: SeriesMatrix, verdicts: Verdicts) -> Ints:
    return np.flatnonzero([key.metric.drift > 0 for key in matrix.keys] & verdicts.learned)


def _new_weeks(
    matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State, places: Ints
) -> tuple[Floats, Floats, Floats]:
    """For each week that these buckets complete: its figures, whether a step was reported, its first and last buckets.

    The figures are each series' level, its noise from one bucket to the next, one bucket's error, and its first value.
    """
    rows, size = int(np.searchsorted(matrix.indexes, context.first_pending)), context.timeline.buckets_in(7)
    with np.errstate(all="ignore"):
        is_usual = verdicts.judged & ~verdicts.outside & ~verdicts.young & ~matrix.excused
        scaled = np.where(is_usual, verdicts.scale.to(matrix.values), np.nan)
        errors, stepped = verdicts.scale.errors(matrix), verdicts.adopted | verdicts.restored | verdicts.hard
    cells = [each[:rows, places] for each in (scaled, errors, stepped, matrix.values)]
    cells.append(np.abs(np.diff(state.with_past("last", cells[0], 1), axis=0)))

    def by_week(name: str, values: Floats) -> Floats:
        waiting = state.appended(name, values)
        state.put(name, waiting[(weeks := len(waiting) // size) * size :])
        return waiting[: weeks * size].reshape(weeks, size, *values.shape[1:])

    levels, errors, steps, values, noise = np.moveaxis(by_week("cells", np.stack(cells, axis=1)), 2, 0)
    figures = np.stack([_medians(levels), _medians(noise), errors.mean(axis=1), values[:, 0]], axis=1)
    return figures, steps.any(axis=1), by_week("indexes", matrix.indexes[:rows].astype(float))[:, [0, -1]]


def _medians(blocks: Floats) -> Floats:
    """Of each block, where at least half of it is known."""
    ordered, known = np.sort(blocks, axis=1), (~np.isnan(blocks)).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.maximum(known - 1, 0) // 2, axis=1)
    return np.where(2 * known >= blocks.shape[1], middle, np.nan)[:, 0]


def _search(
    levels: Floats, noise: Floats, error: float, weeks: int, smallest: float, size: int
) -> tuple[int, float] | None:
    """The week that it began, and the old level. The baseline is the older half of the `weeks` before the last."""
    first = max(len(levels) - 1 - weeks, 0)
    end = first + (len(levels) - 1 - first) // 2
    baseline = levels[first:end][np.isfinite(levels[first:end])]
    if len(baseline) < _LEAST_BASELINE:
        return None
    usual, wander = float(np.median(baseline)), np.ptp(baseline)
    away = (levels - usual) * np.sign(levels[-1] - usual)
    least = max(smallest, _RANGES * wander, BEYOND_CHANCE * error / np.sqrt(size))
    is_far = away[-1] > least and away[-2] > 0.7 * least
    if is_far and np.median(np.nan_to_num(noise[first:end])) < max(_FLAT, 2.5 * error):
        within = np.flatnonzero(~(away[end:] > wander))
        return end + (int(within[-1]) + 1 if within.size else 0), usual
    return None


def _natural(scale: Scale, place: int, scaled: Floats) -> Floats:
    return Scale(scale.is_rate[[place]], scale.is_signed[[place]], scale.units[[place]]).back(scaled[:, None])[:, 0]
