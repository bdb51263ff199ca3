"""Walks through a matrix's buckets: forecast, band, verdict, and then learn from what was healthy."""

from dataclasses import dataclass, replace

import numpy as np

from headwater.detect.bands import marks
from headwater.detect.bands.calendar_peaks import CalendarPeaks
from headwater.detect.bands.cells import cells_of
from headwater.detect.bands.extremes import Extremes
from headwater.detect.bands.forecasts import Forecast
from headwater.detect.bands.gross import gross_breaks
from headwater.detect.bands.hindsight import early_faults
from headwater.detect.bands.invariants import Invariants
from headwater.detect.bands.models import Models
from headwater.detect.bands.noise import Noise
from headwater.detect.bands.open_runs import OpenRuns
from headwater.detect.bands.policy import policy_of
from headwater.detect.bands.scales import angle, share
from headwater.detect.bands.totals import unfinished
from headwater.detect.bands.verdicts import NEARLY, Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import catalogue
from headwater.model.arrays import Flags, Floats

LIVED_WITH = "lived with"  # in the state: what was taken to be so, which a checkpoint is only good for
_LEARNED_RESIDUAL = 0.7  # of the band: the most that one bucket can pull a forecast
_LEAST_ANGLE = 0.12  # the smallest change in any rate: from 0% to 1.5%, or from 40% to 52%
_RARE_RISE = 0.6  # of the smallest change in a mix: enough for a rare value, such as a fraud flag, if it quadruples
_SHORT_BUCKET = 0.25  # on the log scale: with this much missing, a pending bucket may still be filling
_LOADING_SLACK = 1.5  # part of a day need not look like the whole
_SPREAD = 3  # times its usual spread: the most that a bucket's own spread widens the learned noise
_WARM_UP_DAYS = 2  # within a day, only the row count needs the whole week
_STEADY_ERROR = 0.05  # of the Poisson noise, for a count that comes by schedule
_HINDSIGHT = 3  # times the buckets that go unjudged, after which they are looked at again


def judge(matrix: SeriesMatrix, context: DetectionContext, state: State) -> Verdicts:
    with np.errstate(all="ignore"):
        return _Walk(matrix, context, state).run()


def reviewed_after(context: DetectionContext) -> int:
    """Rows, after which the first weeks are learned again. Until more have come, the state is not to be saved."""
    return _HINDSIGHT * max(context.warm_up, context.kind.least_buckets)


@dataclass(frozen=True)
class _Step:
    """One bucket beside its bands, on the scale. Each array is by series."""

    row: int
    index: int
    forecast: Forecast
    residual: Floats
    known: Flags
    ready: Flags  # it has enough history to be judged
    held: Flags  # it has always been zero
    partial: bool  # the bucket is still filling
    smallness: Floats
    widths: Floats  # from the forecast to the band's edges: a row for below, and one for above
    width: Floats  # on the side of the residual
    limit: Floats  # on that side too: beyond this it is gross, however wide the band
    strength: Floats


class _Walk:
    def __init__(self, matrix: SeriesMatrix, context: DetectionContext, state: State) -> None:
        self.matrix, self.context = matrix, context
        self.learned, self.lived_with = state.part("learned"), state.value(LIVED_WITH, {})
        self.policy = policy = policy_of(matrix, context)
        self.cells = cells_of(matrix, context, policy, state.part("cells"))
        self.accepted, self.tolerated = marks.lessons(matrix, context, self.cells)
        metrics, series = [key.metric for key in matrix.keys], len(matrix.keys)
        self.rates = np.flatnonzero(self.cells.scale.is_rate)
        self.maturing_rates = self.cells.scale.is_rate & [key.column in context.maturing for key in matrix.keys]
        self.is_mix = np.array([metric is catalogue.SHARE for metric in metrics]) & ~policy.chosen_smallest
        self.whole_bucket = np.array([metric.whole_bucket for metric in metrics])
        self.table_wide = np.array([metric.family.is_table_wide for metric in metrics])
        self.columns = np.unique([key.column or "" for key in matrix.keys], return_inverse=True)[1]
        self.warm_up = np.full(series, min(context.warm_up, context.timeline.buckets_in(_WARM_UP_DAYS, at_least=7)))
        self.warm_up[0] = context.warm_up  # a count has to have seen a weekend
        self.excused = matrix.excused & ~policy.chosen_smallest
        self.least_angle = _LEAST_ANGLE * np.sqrt(context.tuning.sensitivity.smallest_change) * ~policy.chosen_smallest
        self._begin()

    def _begin(self) -> None:
        """From what the state holds."""
        matrix, context, policy, series = self.matrix, self.context, self.policy, len(self.matrix.keys)
        grain, state = context.timeline.grain, self.learned.by_series("series", matrix.names)
        self.forecaster = Models(policy.monitors, grain, state)
        self.noise = Noise(series, grain.in_a_day if grain.in_a_day > 1 else 7, state.part("noise"))
        self.runs = OpenRuns(series, state.part("runs"))
        self.peaks = CalendarPeaks(context.timeline, state.part("peaks"))
        self.invariants = Invariants(matrix, context.always_after, state)
        self.extremes = Extremes(matrix, self.learned.part("extremes"))
        self.first = state.array("first", np.full(series, np.inf))  # the bucket that each series began in
        self.last_strength = state.array("last strength", np.zeros(series))
        self.former = state.array("former", np.full(series, np.nan))  # the way back to the normal before this one
        self.tolerance = np.zeros((2, series))  # from false alarms
        self.out = Verdicts(matrix, policy, self.cells.scale, self.forecaster.wordings)

    def run(self) -> Verdicts:
        rows, review = len(self.matrix.indexes), reviewed_after(self.context)
        if self.matrix.earlier or rows <= review:
            self._walk(range(rows))
        else:
            self._walk(range(review))
            self._forget_early_faults(review // _HINDSIGHT, review)
            self._walk(range(review, rows))
        for row, slack in self.cells.slacks.items():
            self.out.young[row] = slack > 0
        self.out.to_natural_units(self.matrix, self.cells)
        self.out.apply_thresholds(self.matrix, self.policy, self.learned)
        return self.out

    def _forget_early_faults(self, early: int, now: int) -> None:
        """Learns the first weeks again without them. The verdicts on those weeks stand, as they were given live."""
        faults = early_faults(self.cells, early, now) & self.out.learned & ~self.policy.supporting
        spoilt = np.stack([np.bincount(self.columns, row)[self.columns] > 0 for row in faults])
        for place in np.flatnonzero(self.runs.hard):  # there the later weeks are the fault, until someone says not
            if not self._was_lived_with(place):
                spoilt[:, self.columns == self.columns[place]] = False
        if not spoilt.any():
            return
        values, verdicts = self.cells.values.copy(), self.out
        values[:early][spoilt] = np.nan
        self.cells = replace(self.cells, values=values)
        self.learned.clear()
        self._begin()
        self._walk(range(now))
        self.out = verdicts

    def _walk(self, rows: range) -> None:
        for row in rows:
            step = self._banded(row, int(self.matrix.indexes[row]))
            odd, excused, familiar = self._judged(step)
            self._show(step, excused | familiar)
            if not step.partial:
                self._learn(step, step.known & ~odd & ~familiar, excused)
            self._move(row)

    def _banded(self, row: int, index: int) -> _Step:
        context, cells, noise = self.context, self.cells, self.noise
        value, error, deviations = cells.values[row], cells.errors[row], self.policy.deviations[row]
        forecast = self.forecaster.predict(index)
        expected = forecast.expected
        residual, known = value - expected, np.isfinite(value)
        count = 2 * np.sinh(expected[0] if self.first[0] < index else value[0])
        error[0] = max(1.0, count) ** -0.5 * (_STEADY_ERROR if cells.steady[row] else 1)  # Poisson, at what is expected
        is_short, is_loading = context.is_pending(index) and residual[0] < 0, context.is_loading(index)
        partial = is_loading or (is_short and residual[0] < -_SHORT_BUCKET)
        known[0] &= not is_short or (self.runs.length[0] > 0 and not is_loading)
        known &= ~((self.whole_bucket & partial) | unfinished(self.matrix, context, index, residual))
        if (slack := cells.slacks.get(row)) is not None:  # a rate that has yet to mature cannot show a fault to be over
            is_untouched = (self.runs.length > 0) & (self.matrix.values[row] % 1 == 0) & (np.abs(residual) < slack)
            known &= ~((np.isinf(slack) | is_untouched) & self.maturing_rates)
        np.minimum(self.first, index, out=self.first, where=known)
        ready = (noise.seen >= context.kind.least_buckets - 1) & (index - self.first >= self.warm_up)

        # A fault in a part of the rows spreads them out, which must not widen the band so far as to hide it.
        smallness = np.fmin(noise.smallness(error), _SPREAD * cells.sparseness[row])
        held = self.invariants.held(noise.seen)
        spread = noise.width(error, smallness, deviations) + forecast.doubt
        spread *= np.sqrt(1 + np.minimum(self.runs.length, 7) * forecast.agility**2)  # held still, it grows stale
        spread[0, 0] *= 1 + min(deviations[0] * error[0] / 3, 1)  # a small count falls further on a log scale
        if partial:
            spread *= np.where(self.invariants.possible, 1, _LOADING_SLACK)
        widths = self._widths(row, expected, spread, held & (smallness < 2))
        limits = self.extremes.limits(expected, error, index - self.first >= context.timeline.buckets_in(1))
        limits[0] += np.inf if partial else cells.slacks.get(row, 0)  # a total is small while it fills
        widths = np.where(ready | np.isinf(limits[1]), np.fmin(widths, limits), limits)
        ready, limit = ready | np.isfinite(limits[1]), np.where(residual > 0, limits[1], limits[0])
        width = np.where(residual > 0, widths[1], widths[0])
        beyond = np.where(residual > 0, cells.lows[row] - expected, expected - cells.highs[row]).clip(0)
        strength = np.where(known & ready, np.copysign(beyond / width, residual), 0)
        return _Step(
            row, index, forecast, residual, known, ready, held, partial, smallness, widths, width, limit, strength
        )

    def _widths(self, row: int, expected: Floats, spread: Floats, held: Flags) -> Floats:
        """Noise and the smallest change that matters add up as errors do, so what is marginal on both counts passes."""
        smallest, rates = self.cells.smallest[row], self.rates
        least, rate = np.stack([smallest, smallest]), share(expected[rates])
        least[0, rates] = np.maximum(expected[rates] - angle(rate - smallest[rates]), self.least_angle[rates])
        rise = np.clip(3 * rate, np.where(self.is_mix, _RARE_RISE * smallest, smallest)[rates], smallest[rates])
        least[1, rates] = np.maximum(angle(rate + rise) - expected[rates], self.least_angle[rates])
        widths = np.sqrt(spread**2 + least**2) + 1e-9
        small, few = self.invariants.few_rows(row, held, self.noise.seen)
        widths[1, small] = np.minimum(widths[1, small], np.maximum(few - expected[small], 1.5 * least[1, small]))
        return np.asarray(widths + self.cells.slacks.get(row, 0))

    def _judged(self, step: _Step) -> tuple[Flags, Flags, Flags]:
        """Which series are odd; far out but in their column's nature; or far out as they have been before."""
        row, residual, width, runs, out = step.row, step.residual, step.width, self.runs, self.out
        size, calm, up = np.abs(step.strength), runs.length == 0, residual > 0
        twice = (step.strength * self.last_strength > 0) & (np.minimum(size, np.abs(self.last_strength)) > NEARLY)
        far = (size > 1) | twice
        restored = far & calm & (np.abs(residual - self.former) < width)
        excused = far & calm & self.excused[row]
        self.tolerance = np.maximum(self.tolerance, self.tolerated.get(row, 0))
        tolerated = (far | ~calm) & (np.abs(residual) < np.where(up, self.tolerance[1], self.tolerance[0]))
        offset = np.where(step.known, residual + step.forecast.expected - step.forecast.level, np.nan)
        is_peak = self.peaks.explain(step.index, offset, residual, width, far, calm & ~step.held)
        familiar = restored | tolerated | is_peak
        odd = (far & ~excused & ~familiar) | (step.known & ~tolerated & runs.lingers(residual, width))
        harmful = odd & np.where(up, self.policy.harms[1], self.policy.harms[0])

        self.last_strength[:] = np.where(far | odd | self.excused[row], 0, step.strength)
        self.noise.add_runs(runs.advance(step.index, step.known, odd, residual, width) / step.smallness)
        if harmful.any():
            runs.breaks_invariant |= harmful & step.held
            runs.is_gross |= self._gross(step, harmful & step.ready & ~runs.is_gross)
        out.adopted[row] = odd & (self._lasted(step, harmful) | self.accepted.get(row, False))
        out.judged[row], out.outside[row], out.hard[row] = step.known, harmful, runs.hard
        out.paired[row], out.restored[row] = twice & harmful, restored
        return odd, excused, familiar

    def _gross(self, step: _Step, asked: Flags) -> Flags:
        """By the band's noise, without the smallest change that matters."""
        cells, row = self.cells, step.row
        noise = np.sqrt(np.fmax(step.width**2 - cells.smallest[row] ** 2, 0))
        is_gross = gross_breaks(self.matrix, self.context, cells, row, step.forecast.expected, noise, asked)
        return is_gross | (asked & (np.abs(step.residual) > step.limit))

    def _lasted(self, step: _Step, harmful: Flags) -> Flags:
        """The runs that become the new normal by themselves. One that blocks waits for a repair or a person."""
        context, runs = self.context, self.runs
        lasted = ~runs.breaks_invariant & (runs.length >= context.adopt_after)
        if not lasted.any():
            return np.asarray(lasted)
        may_adopt = context.may_adopt(context.timeline.start(step.index + 1))
        for place in np.flatnonzero(lasted & (runs.is_gross | (harmful & (not may_adopt)))):
            lasted[place] = self._was_lived_with(place)
        return np.asarray(lasted)

    def _was_lived_with(self, place: np.intp) -> bool:
        column, index = self.matrix.keys[place].column, int(self.runs.first[place])
        answer = self.context.was_lived_with(column, self.context.timeline.start(index))
        self.lived_with[f"{index} {column}"] = column, index, answer
        return answer

    def _show(self, step: _Step, allowed: Flags) -> None:
        """The band is stretched to take in a value that was let pass."""
        row, expected, out = step.row, step.forecast.expected, self.out
        shown = step.ready & np.isfinite(self.matrix.values[row]) & np.isfinite(step.width)
        passed = np.where(allowed, expected + step.residual, np.nan)
        out.expected[row] = np.where(shown, expected, np.nan)
        out.lower[row] = np.where(shown, np.fmin(expected - step.widths[0], passed), np.nan)
        out.upper[row] = np.where(shown, np.fmax(expected + step.widths[1], passed), np.nan)
        out.strength[row], out.models[row] = step.strength, step.forecast.wording

    def _learn(self, step: _Step, usual: Flags, excused: Flags) -> None:
        row, residual, most = step.row, step.residual, _LEARNED_RESIDUAL * step.width
        healthy = usual & np.isfinite(step.width) & ~self._tainted(row)
        pull = np.where(step.ready & ~excused, np.clip(residual, -most, most), residual)
        self.forecaster.learn(step.forecast.expected + pull, healthy / step.smallness**2)
        errors, was_forecast = self.cells.errors[row], self.first < step.index
        self.noise.learn(self.matrix.earlier + row, residual / step.smallness, errors, healthy, was_forecast)
        self.extremes.learn(row, self.cells.values[row], healthy)
        self.invariants.learn(row, healthy & (self.cells.shifts.get(row, 0) == 0))

    def _tainted(self, row: int) -> Flags:
        """A fault in a column spoils its other series too, even those still in band; one in the rows spoils all."""
        fresh = self.out.outside[row] & ~self.policy.supporting & (self.runs.length <= self.context.adopt_after)
        if not fresh.any():
            return np.asarray(fresh)
        return np.asarray((np.bincount(self.columns, fresh) > 0)[self.columns] | (fresh & self.table_wide).any())

    def _move(self, row: int) -> None:
        """To a new normal, or back to the one before."""
        adopted, restored = self.out.adopted[row], self.out.restored[row]
        if not (moved := adopted | restored).any():
            return
        changes = np.select([adopted, restored], [self.runs.mean, self.former], 0)
        self.forecaster.shift(changes)
        self.former[moved] = np.where(adopted, -changes, np.nan)[moved]
        self.invariants.restart(row, moved)
        self.runs.end(adopted)
