"""What a numeric column's own past says about the noise in its series, and the change in its whole shape."""

from dataclasses import replace

import numpy as np

from headwater.detect.panel.stats import USUAL_WINDOW, Series, Stats
from headwater.detect.series import Flags, Floats, past_quantile
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric

_RECORD_WINDOW = 90
_NEAR, _FAR = 4, 10  # in swings: how far a wandering level often goes, and how far it hardly ever does
_RESTLESS = 0.18  # of the spread within a bucket: a level that swings this much from one to the next is like weather
_UNLIKE_CHANCE = 0.6  # in sampling errors. By chance, one step in four is beyond 1.6
_LEAST_STEPS, _LEAST_CHANCE = 10, 0.05
_FEW_ROWS = 100  # with more, the sampling error is too small to hide a fault


class Measure:
    def __init__(self, name: str, stats: Stats) -> None:
        self._name, self._stats = name, stats
        self._counts = stats.of(name, "sampled")
        self._grid = np.stack([stats.of(name, quantile) for quantile in catalogue.QUANTILES], axis=1)
        self._usual = past_quantile(self._grid, USUAL_WINDOW)
        self._spreads = self._grid[:, 4] - self._grid[:, 2]
        self._commonest = past_quantile(stats.of(name, catalogue.COMMONEST.stat) / self._counts, USUAL_WINDOW)
        # How far the whole column moves from one bucket to the next, beyond what sampling explains.
        steps = np.abs(np.diff(self._grid[:, 2:5].mean(axis=1), prepend=np.nan))
        sampled = (self._usual[:, 4] - self._usual[:, 2]) / np.sqrt(past_quantile(self._counts, USUAL_WINDOW))
        self._swing = np.sqrt(np.fmax(past_quantile(steps, USUAL_WINDOW) ** 2 - 2 * sampled**2, 0))
        self._is_restless = self._swing > _RESTLESS * (self._usual[:, 4] - self._usual[:, 2])
        nonzero = self._counts * (1 - self._stat("zero_rate") / self._stat("filled"))
        log_stddev = self._stat("log_stddev").round(12)  # engines differ in the noise that they give for a constant
        spread = np.fmax(log_stddev, past_quantile(log_stddev, USUAL_WINDOW, 0.65))
        self._log_error = spread / np.sqrt(nonzero) * (1 + 1 / nonzero)  # a few values understate their spread
        self._chance = self._share_of_chance()

    def refined(self, metric: Metric, plain: Series) -> Series:
        values, series = plain.values, replace(plain, spreads=self._spreads)
        match metric.name:
            case catalogue.SHAPE_CHANGE.name:
                return self._shape_change()
            case "negative_rate":
                return replace(series, excused=self._wanders_below_zero())
            case "mean":  # from the bucket's own spread, so one huge value widens the band as it moves the mean
                return replace(series, errors=self._chance * self._stat("stddev") / np.sqrt(self._stat("finite")))
            case "geometric_mean":
                errors = values * self._log_error * self._chance
                return replace(
                    series, errors=errors, excused=self._wanders_about_zero() | self._comes_in_bursts(values)
                )
            case "max" | "p99":
                return replace(series, errors=np.abs(values) * self._tail_index(), excused=self._no_record(values))
            case "min" | "p01":
                return replace(series, errors=self._swing, excused=self._no_record(-values))
        return series

    def _stat(self, stat: str) -> Floats:
        return self._stats.of(self._name, stat)

    def _share_of_chance(self) -> Floats:
        """Rows that are the same regions or products each time are no random sample, and their level is far steadier
        than their spread implies. It is compared with the bucket before and, for weekly patterns, with 5 and 7 before.
        """
        logs = np.log(self._stat("geometric_mean"))
        padded = np.concatenate([np.full(7, np.nan), logs])
        steps = np.stack([np.abs(logs - padded[7 - lag : -lag]) / self._log_error for lag in (1, 5, 7)], axis=1)
        usual = np.where(
            np.cumsum(np.isfinite(steps), axis=0) > _LEAST_STEPS, past_quantile(steps, USUAL_WINDOW, 0.75), np.inf
        )
        shares = np.fmin(np.fmin.reduce(usual, axis=1) / _UNLIKE_CHANCE, 1).clip(_LEAST_CHANCE)
        return np.where(self._counts <= _FEW_ROWS, shares, 1)

    def _wanders_below_zero(self) -> Flags:
        """A temperature or a balance. Never having been negative is no law, if it gets there in its usual steps."""
        return np.asarray(self._is_restless & (self._grid[:, 0] > self._usual[:, 0] - _FAR * self._swing))

    def _wanders_about_zero(self) -> Flags:
        """There a small move is a large ratio."""
        usual, near = self._usual[:, 3], _NEAR * self._swing
        return np.asarray(self._is_restless & (np.abs(usual) < near) & (np.abs(self._grid[:, 3] - usual) < 2 * near))

    def _comes_in_bursts(self, sizes: Floats) -> Flags:
        """Rain, or errors: mostly one value, and otherwise of any size. Its past range, taken three times, is usual."""
        low, high = (past_quantile(sizes, _RECORD_WINDOW, share) for share in (0.05, 0.95))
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
        distances = np.log1p(np.abs(now - usual).mean(axis=1) / (usual[:, 4] - usual[:, 0]))
        # In a column of few values, a quantile jumps by a whole step when a share moves a little.
        is_coarse = self._commonest > 0.25
        errors = np.hypot(0.4 / np.sqrt(self._counts), self._swing / (8 * unit[:, 0]))
        return Series(np.where(is_coarse, np.nan, distances), errors, excused=self._is_restless)

    def _no_record(self, highs: Floats) -> Flags:
        """An extreme is news only when it is far beyond those of the last months, apart from their highest tenth."""
        record = past_quantile(highs, _RECORD_WINDOW, 0.9)
        margin = np.fmax(4 * np.abs(record), self._usual[:, 5] - self._usual[:, 1] + _FAR * self._swing)
        return np.asarray(highs <= record + margin)
