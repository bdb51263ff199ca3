"""What a numeric column's own past says about the noise in its series, and the change in its whole shape."""

from dataclasses import replace

import numpy as np

from headwater.detect.series.matrix import Series, Stats
from headwater.detect.state import State
from headwater.detect.windows import Windows
from headwater.metrics import catalogue
from headwater.metrics.metric import Direction, Family, Metric
from headwater.model.arrays import Flags, Floats

_RECORD_DAYS = 90
_NEAR, _FAR = 4, 10  # in swings: how far a wandering level often goes, and how far it hardly ever does
_RESTLESS = 0.18  # of the spread within a bucket: a level that swings this much from one to the next is like weather
_UNLIKE_CHANCE = 0.6  # in sampling errors. By chance, one step in four is beyond 1.6
_NEARLY_ALL = 0.8  # of a change in shape
_LEAST_STEPS, _LEAST_CHANCE = 10, 0.05


class Measure:
    def __init__(self, name: str, stats: Stats, windows: Windows, state: State) -> None:
        self._windows, self._counts = windows, stats.of(name, "sampled")
        self._grid = np.stack([stats.of(name, quantile) for quantile in catalogue.QUANTILES], axis=1)
        self._usual = windows.quantile("grid", self._grid)
        self._spreads = self._grid[:, 4] - self._grid[:, 2]
        self._commonest = windows.quantile("commonest", stats.values(name, catalogue.COMMONEST))
        # How far the whole column moves from one bucket to the next, beyond what sampling explains.
        middle = self._grid[:, 2:5].mean(axis=1)
        steps = np.abs(middle - windows.previous("middle", middle))
        sampled = (self._usual[:, 4] - self._usual[:, 2]) / np.sqrt(windows.quantile("sampled", self._counts))
        self._swing = np.sqrt(np.fmax(windows.quantile("middle steps", steps) ** 2 - 2 * sampled**2, 0))
        is_restless = self._swing > _RESTLESS * (self._usual[:, 4] - self._usual[:, 2])
        # A calm month does not change a column's nature.
        self._is_restless = is_restless | (windows.quantile("restless", is_restless.astype(float), _RECORD_DAYS) > 0.5)
        nonzero = self._counts * (1 - stats.values(name, catalogue.ZERO_RATE))
        log_stddev = stats.of(name, "log_stddev").round(12)  # engines differ in the noise that they give a constant
        spread = np.fmax(log_stddev, windows.quantile("log spread", log_stddev, share=0.65))
        self._log_error = spread / np.sqrt(nonzero) * (1 + 1 / nonzero)  # a few values understate their spread
        self._chance = self._share_of_chance(np.log(stats.of(name, catalogue.GEOMETRIC_MEAN.stat)), state)

    def refined(self, metric: Metric, plain: Series) -> Series:
        values, series = plain.values, replace(plain, spreads=self._spreads)
        if metric is catalogue.SHAPE_CHANGE:
            return self._shape_change()
        if metric is catalogue.NEGATIVE_RATE:
            return replace(series, excused=self._wanders_below_zero())
        if metric is catalogue.GEOMETRIC_MEAN:
            excused = self._wanders_about_zero() | self._comes_in_bursts(values)
            return replace(series, errors=values * self._log_error * self._chance, excused=excused)
        if metric.family is Family.AVERAGE:
            return replace(series, errors=self._chance * plain.errors)
        if metric.family is Family.EXTREME and metric.direction is Direction.UP:
            return replace(series, errors=np.abs(values) * self._tail_index(), excused=self._no_record(metric, values))
        if metric.family is Family.EXTREME:
            return replace(series, excused=self._no_record(metric, -values))
        return series

    def _share_of_chance(self, logs: Floats, state: State) -> Floats:
        """Rows that are the same regions or products each time are no random sample, and their level is far steadier
        than their spread implies. It is compared with the bucket before and, for weekly patterns, 5 and 7 days before.
        """
        windows = self._windows
        before = (windows.previous("logs", logs, lag) for lag in (1, 5 * windows.in_a_day, 7 * windows.in_a_day))
        steps = np.stack([np.abs(logs - each) / self._log_error for each in before], axis=1)
        known = (seen := state.array("steps seen", np.zeros(3))) + np.cumsum(np.isfinite(steps), axis=0)
        seen += np.isfinite(steps).sum(axis=0)
        usual = np.where(known > _LEAST_STEPS, windows.quantile("log steps", steps, share=0.75), np.inf)
        return np.asarray(np.fmin(np.fmin.reduce(usual, axis=1) / _UNLIKE_CHANCE, 1).clip(_LEAST_CHANCE))

    def _wanders_below_zero(self) -> Flags:
        """A temperature or a balance. Never having been negative is no law, if it gets there in its usual steps."""
        return np.asarray(self._is_restless & (self._grid[:, 0] > self._usual[:, 0] - _FAR * self._swing))

    def _wanders_about_zero(self) -> Flags:
        """There a small move is a large ratio."""
        usual, near = self._usual[:, 3], _NEAR * self._swing
        return np.asarray(self._is_restless & (np.abs(usual) < near) & (np.abs(self._grid[:, 3] - usual) < 2 * near))

    def _comes_in_bursts(self, sizes: Floats) -> Flags:
        """Rain, or errors: mostly one value, and otherwise of any size. Its past range, taken three times, is usual."""
        low, high = (self._windows.quantile(f"sizes {share}", sizes, _RECORD_DAYS, share) for share in (0.05, 0.95))
        return np.asarray((self._commonest > 0.5) & (sizes >= low**2 / high) & (sizes <= high**2 / low))

    def _tail_index(self) -> Floats:
        """How much a maximum varies on the log scale, if the tail goes on as it does from p95 to p99."""
        return np.asarray(
            1.6 * np.nan_to_num(np.log(self._usual[:, 6] / self._usual[:, 5]), posinf=0).clip(0, 2) / np.log(5)
        )

    def _shape_change(self) -> Series:
        """How far the quantiles lie from their usual places on average, as a share of the usual range.

        It is taken on a scale that is logarithmic far from zero, or a long tail would be all that counts.
        """
        unit = (self._usual[:, 5] - self._usual[:, 1])[:, None] / 8
        now, usual = (np.arcsinh(grid[:, 1:6] / unit) for grid in (self._grid, self._usual))
        moves = np.abs(now - usual)
        distances = np.log1p(moves.mean(axis=1) / (usual[:, 4] - usual[:, 0]))
        # Where a tail has a gap, a few rows more in it carry the outer quantile across, to values that are usual.
        is_inside = (self._grid[:, 1] >= self._usual[:, 0]) & (self._grid[:, 5] <= self._usual[:, 6])
        is_of_a_tail = is_inside & (moves[:, [0, 4]].max(axis=1) > _NEARLY_ALL * moves.sum(axis=1))
        # In a column of few values, a quantile jumps by a whole step when a share moves a little.
        is_coarse = self._commonest > 0.25
        errors = np.hypot(0.4 / np.sqrt(self._counts), self._swing / (8 * unit[:, 0]))
        return Series(np.where(is_coarse, np.nan, distances), errors, excused=self._is_restless | is_of_a_tail)

    def _no_record(self, metric: Metric, highs: Floats) -> Flags:
        """An extreme is news only when it is far beyond those of the last months, apart from their highest tenth."""
        record = self._windows.quantile(metric.name, highs, _RECORD_DAYS, 0.9)
        margin = np.fmax(4 * np.abs(record), self._usual[:, 5] - self._usual[:, 1] + _FAR * self._swing)
        return np.asarray(highs <= record + margin)
