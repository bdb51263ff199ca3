"""One column's points, as the table's settings and marks would have them judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from math import inf, log, sqrt

import numpy as np

from headwater.detect.bands.policy import monitor_of
from headwater.detect.context import DetectionContext
from headwater.detect.feedback import FIXED_THRESHOLD, MARGIN
from headwater.detect.points.band import Band, averaged, band_of, reach_of
from headwater.detect.points.flat_lines import flat_lines
from headwater.detect.points.peaks import Spacing
from headwater.detect.points.runs import Run, Search, runs_of
from headwater.detect.points.steps import restless_runs, steps_and_band
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.arrays import Floats, Ints
from headwater.model.buckets import Bucket
from headwater.model.incidents import Marking
from headwater.model.tuning import Model, Monitor

_FEWEST_AVERAGED = 3  # points, or else an hour's
_DEVIATIONS = 4  # of normal noise, which is about as far as the band reaches
_WIDER = 0.1  # for each e-fold more columns, since the false alarms are the table's
_MODELS = {
    catalogue.POINT_VALUE: "its usual peaks and dips, and the same time on earlier days",
    catalogue.POINT_STEP: "its steps in the weeks before",
    catalogue.FLAT_LINE: "how long it has stood still before",
}
METRICS = tuple(_MODELS)


@dataclass(frozen=True)
class PointSeries:
    context: DetectionContext
    name: str
    first: int  # the first value's place among all the intervals since 1970, which begins a block
    values: Floats  # in whole blocks

    @property
    def spacing(self) -> Spacing:
        return Spacing(self.context.spec.interval)

    def start(self, place: int) -> datetime:
        return self.context.timeline.moment((self.first + place) * self.spacing.interval)

    def place(self, moment: datetime) -> int:
        return int(self.context.timeline.wall(moment) // self.spacing.interval) - self.first

    def model(self, metric: Metric) -> str:
        return FIXED_THRESHOLD if self._monitor(metric).model is Model.THRESHOLD else _MODELS[metric]

    def with_band(self, metric: Metric) -> tuple[Floats, Band]:
        return self._steps if metric is catalogue.POINT_STEP else (self.values, self._band)

    def runs(self, metric: Metric, since: int) -> Iterator[Run]:
        history, (values, band), model = self.context.history, self.with_band(metric), self._monitor(metric).model
        adopts_until = self.place(history.first_scan) if self.context.tuning.blocks_on_soft else inf
        search = Search(values, self.spacing, since, -inf if model is Model.THRESHOLD else adopts_until)
        if model is Model.OFF:
            return iter(())
        if metric is catalogue.POINT_VALUE:
            return runs_of(search, self.sides(), None if model is Model.THRESHOLD else band.expected)
        return flat_lines(search) if metric is catalogue.FLAT_LINE else restless_runs(search, band)

    def sides(self) -> Ints:
        """1 above the band and -1 below it. An hour's average shows a shift that single points hide."""
        values, band = self.values, self._band
        sides = (values > band.upper).astype(np.int64) - (values < band.lower)
        if self._monitor(catalogue.POINT_VALUE).model is not Model.THRESHOLD:
            means = averaged(values, count := max(_FEWEST_AVERAGED, self.spacing.hour))
            _, lower, upper = self._learned(means, count)
            of_means = (np.minimum(values, means) > upper).astype(np.int64) - (np.maximum(values, means) < lower)
            sides = np.where(sides, sides, of_means)
        newest, complete = int(np.flatnonzero(np.isfinite(values)).max(initial=0)), self.context.tuning.complete_until
        if not complete or self.place(complete) <= newest:
            sides[newest] = max(sides[newest], 0)  # it may be a total of which only a part has come
        return sides

    @cached_property
    def _band(self) -> Band:
        return self._as_set(catalogue.POINT_VALUE, self._learned(self.values, 1))

    @cached_property
    def _steps(self) -> tuple[Floats, Band]:
        steps, band = steps_and_band(self.values, self.spacing, self._width(catalogue.POINT_STEP))
        return steps, self._as_set(catalogue.POINT_STEP, self._tolerant(catalogue.POINT_STEP, band))

    def _learned(self, values: Floats, count: int) -> Band:
        metric = catalogue.POINT_VALUE
        band = band_of(values, count, self.spacing, self._width(metric), self._monitor(metric).smallest_change)
        return self._tolerant(metric, band)

    def _as_set(self, metric: Metric, band: Band) -> Band:
        if (monitor := self._monitor(metric)).model is not Model.THRESHOLD:
            return band
        lower, upper = (np.full(len(self.values), each, dtype=float) for each in (monitor.min, monitor.max))
        return Band(np.minimum(np.maximum(band.expected, np.fmax(lower, -inf)), np.fmin(upper, inf)), lower, upper)

    def _tolerant(self, metric: Metric, band: Band) -> Band:
        """After a false alarm, it may stray that way by a little more than it did."""
        for marked in self.context.marked(Marking.FALSE_ALARM):
            if (marked.column, marked.metric) == (self.name, metric.name) and marked.expected is not None:
                later = slice(max(self.place(marked.last) + 1, 0), None)
                reach = band.expected[later] + MARGIN * ((marked.deviation.furthest or 0) - marked.expected)
                band.lower[later], band.upper[later] = (
                    np.minimum(band.lower[later], reach),
                    np.maximum(band.upper[later], reach),
                )
        return band

    def _monitor(self, metric: Metric) -> Monitor:
        """A limit for `p*` is meant for the percentiles."""
        monitors = self.context.tuning.monitors
        meant = [e for e in monitors if (e.min, e.max) == (None, None) or str(e.metric).lower() == metric.name]
        return monitor_of(self.name, metric, meant)

    def _width(self, metric: Metric) -> float:
        if (deviations := self._monitor(metric).deviations) is not None:
            return deviations / _DEVIATIONS
        columns = len(self.context.spec.point_fields)
        return sqrt(self.context.tuning.sensitivity.smallest_change) * (1 + _WIDER * log(columns))

    def is_forgotten_by(self, bucket: Bucket) -> bool:
        """Whether all its points are too old to bear on this bucket's."""
        newest = np.flatnonzero(np.isfinite(self.values)).max(initial=0)
        return bool(self.place(self.context.timeline.start(bucket.index)) - newest > reach_of(self.spacing))

    def extended(self, buckets: Sequence[Bucket]) -> "PointSeries":
        """With these later buckets' points, but for those in quiet periods and on holidays."""
        context, (interval, block) = self.context, (self.spacing.interval, self.spacing.block)
        its = [each for each in buckets if self.name in each.points and not context.is_holiday(each.index)]
        if not its:
            return self
        starts = [context.timeline.wall_start(each.index) // interval for each in its]
        first = self.first if len(self.values) else starts[0] // block * block
        values = np.full(-(-(starts[-1] + len(its[-1].points[self.name]) - first) // block) * block, np.nan)
        values[: len(self.values)] = self.values
        for start, bucket in zip(starts, its, strict=True):
            values[start - first :][: len(bucket.points[self.name])] = bucket.points[self.name]
        column = replace(self, first=first, values=values)
        for since, until in context.tuning.quiet:
            values[max(column.place(since), 0) : max(column.place(until), 0)] = np.nan
        return column
