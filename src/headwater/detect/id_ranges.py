"""Ids that jump to a new range: a sequence that leaps or restarts, and references that come from another system."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headwater.detect import evidence
from headwater.detect.bands.policy import monitor_of
from headwater.detect.context import DetectionContext
from headwater.detect.state import State
from headwater.detect.windows import USUAL_DAYS, Windows
from headwater.metrics import events, matching, support
from headwater.metrics.catalogue import DISTINCT, ID_QUANTILES, MAGNITUDE, family_of
from headwater.metrics.metric import Family
from headwater.model.arrays import Flags, Floats, Ints
from headwater.model.buckets import Bucket
from headwater.model.incidents import Anomaly, Extent
from headwater.model.pillars import Pillar
from headwater.model.tuning import Model

_FEWEST_DAYS = 10  # before a range is known
_FEWEST_IDS = 3  # beyond it. Fewer are a placeholder, a test row or a new shop
_STEPS, _STEP_DAYS = 4, 70  # a jump is so many times the most that the range has grown in one of so many days
_CACHE = 20_000  # ids that a sequence may skip: SQL Server's bigint identity loses 10,000 at each restart
_RESTART_DAYS = 7  # a sequence that is back below the ids of these has restarted
_SELDOM = 0.1  # the share of days on which a sequence may fail to advance
_HABIT_DAYS = 45  # a second jump to one range this soon is the column's way, as where numbers restart each month
_BEYOND = (0.99, 0.95, 0.75, 0.5, 0.25, 0.05)  # the share of ids beyond each quantile but the last
_QUARTILE, _MEDIAN = map(_BEYOND.index, (0.75, 0.5))
_STATS = (*ID_QUANTILES, DISTINCT.stat, "filled")


class _Bounds(NamedTuple):
    """By bucket, with the ids upside down for a fall."""

    reach: Floats  # how far several of its ids go
    is_beyond: Flags
    floor: Floats  # this and the next: the range of the days before
    edge: Floats


def learn(buckets: Sequence[Bucket], context: DetectionContext, state: State) -> None:
    buckets = [bucket for bucket in buckets if bucket.rows]
    indexes = np.array([bucket.index for bucket in buckets], dtype=np.int64)
    for column in _watched(context) if buckets else ():
        figures = np.array([[bucket.figure(column, stat) for stat in _STATS] for bucket in buckets])
        with np.errstate(all="ignore"):
            for way, bounds in _bounds(figures, indexes, context, state.part(column)):
                if way > 0 or not context.kind.is_dated_by_write:  # where an update brings an old id back
                    _follow(column, way, bounds, indexes, context, state)


def anomalies(context: DetectionContext, state: State, in_bands: Sequence[Anomaly]) -> Iterator[Anomaly]:
    """Old rows that are sent again bring their old ids, which their duplicates tell better."""
    resent = context.buckets_of(each for each in in_bands if family_of(each) is Family.DUPLICATES)
    for jump in state.value("jumps", []):
        if jump["is_habit"] or (jump["way"] < 0 and jump["first"] in resent):
            continue
        column, (indexes, values), (low, high) = jump["column"], np.array(jump["shown"]).T, jump["range"]
        anomaly = replace(
            context.anomaly(Pillar.DISTRIBUTION, events.NEW_RANGE, column, jump["first"]),
            observed=float(values[-1]),
            typical=float(values[-1]),
            expected=high if jump["way"] > 0 else low,
            lower=low,
            upper=high,
            model="the range of its ids in the weeks before, and how fast that had grown",
            extent=Extent(columns=(column,)),
            trace=evidence.trace(values, len(values) - 1, len(values), context.timeline, indexes.astype(np.int64)),
        )
        yield context.as_lasting(anomaly, jump["first"], jump["end"])


def _watched(context: DetectionContext) -> Iterator[str]:
    for field in (each for each in context.spec.fields if support.ID in matching.traits(context.spec, each)):
        if monitor_of(field.name, MAGNITUDE, context.tuning.monitors).model is not Model.OFF:
            yield field.name


def _bounds(figures: Floats, indexes: Ints, context: DetectionContext, state: State) -> Iterator[tuple[int, _Bounds]]:
    """For a rise and for a fall. An id that is seen once widens the range, so only a jump's first day is beyond it."""
    windows, quantiles, (distinct, rows) = Windows(state, indexes, context.spec), figures[:, :-2], figures.T[-2:]

    def most(name: str, values: Floats, days: int = USUAL_DAYS) -> Floats:
        return windows.quantile(name, values, days, share=1)

    middle, days = quantiles[:, _MEDIAN], (indexes // windows.in_a_day).astype(float)
    is_known = windows.total("known", np.isfinite(middle), 0) >= _FEWEST_DAYS * min(windows.in_a_day, 4)
    advance = middle - most("middle", middle, 1)
    is_sequence = windows.quantile("advance", advance, share=_SELDOM) > 0
    # Ids are used up by rows, or by the time that passes.
    elapsed, most_rows = days - most("day", days, 1), most("rows", rows)
    pace, extra = np.fmax(elapsed, rows / most_rows), np.fmax(rows - most_rows, 0)
    outermost = (distinct[:, None] * _BEYOND >= _FEWEST_IDS).sum(axis=1) - 1
    outermost = np.where(is_sequence, np.maximum(outermost, _MEDIAN), outermost)
    highs, lows = most("highs", quantiles[:, -1]), -most("lows", -quantiles[:, 0])
    lately = np.where(is_sequence, most("lately", -quantiles[:, 0], _RESTART_DAYS), -lows)
    for way, grid, floor, edge in ((1, quantiles, lows, highs), (-1, -quantiles[:, ::-1], -highs, lately)):
        reach, further = (np.take_along_axis(grid, outermost[:, None] + n, 1)[:, 0] for n in (0, 1))
        reach = np.where(is_sequence | ((outermost >= 0) & (further > reach)), reach, np.nan)
        steps = np.maximum(grid[:, -1] - edge, 0) / elapsed
        # Each row beyond the range, and each extra row, may bring the next new id.
        share = np.array([1, *_BEYOND])[(grid[:, :-1] <= edge[:, None]).sum(axis=1)]
        new = np.minimum(distinct, share * rows) + extra
        limit = edge + _STEPS * most(f"steps {way}", steps, _STEP_DAYS) * pace + new
        limit += 2 * support.rounding_of(reach)
        if way > 0:  # a reference to a sequence shows that one's gaps too, in its newest ids
            is_growing = (windows.quantile("growth", steps) > 0) & (middle <= edge) & (further - reach <= new)
            limit += _CACHE * (is_sequence | is_growing)
        margin = np.where(is_sequence & (way > 0), 0, (edge - floor) / 4)  # for a part of the rows
        is_beyond = is_known & ((reach > limit + margin) | (np.minimum(reach, grid[:, _QUARTILE]) > limit))
        yield way, _Bounds(reach, is_beyond, floor, edge)


def _follow(column: str, way: int, bounds: _Bounds, indexes: Ints, context: DetectionContext, state: State) -> None:
    """A jump lasts until the ids are nearer to their old range than to the new one."""
    jumps, timeline = state.value("jumps", []), context.timeline
    shown = state.part(column).with_past(f"shown {way}", np.c_[indexes, way * bounds.reach], evidence.SHOWN_BEFORE)

    def its() -> list[dict[str, float]]:
        return [each for each in jumps if (each["column"], each["way"]) == (column, way)]

    for row in np.flatnonzero(bounds.is_beyond).tolist():
        index, reach, edge = int(indexes[row]), float(bounds.reach[row]), float(bounds.edge[row])
        if _are_dated(way * edge, way * reach, timeline.start(index).year):
            continue
        trace = shown[row : row + evidence.SHOWN_BEFORE + 1]
        jump = {
            "column": column,
            "way": way,
            "first": index,
            "end": None,
            "reach": reach,
            "halfway": (edge + reach) / 2,
        }
        recent = (each for each in its() if index - each["first"] < timeline.buckets_in(_HABIT_DAYS))
        jump["is_habit"] = any(abs(each["reach"] - reach) < (reach - edge) / 2 for each in recent)
        jump["range"] = sorted([way * float(bounds.floor[row]), way * edge])
        jumps.append(jump | {"shown": trace[np.isfinite(trace[:, 1])].tolist()})
    for jump in (each for each in jumps if each in its() and each["end"] is None):
        back = indexes[(indexes > jump["first"]) & (bounds.reach < jump["halfway"])]
        jump["end"] = int(back[0]) if back.size else None


def _are_dated(old: float, new: float, year: int) -> bool:
    """Ids such as 202503310042 leap at the turn of each month and year."""
    before, now = f"{old:.0f}", f"{new:.0f}"
    years = ((str(year - 1)[n:], str(year)[n:]) for n in (0, 2))
    return len(before) == len(now) and any(
        now.startswith(its) and before.startswith((last, its)) for last, its in years
    )
