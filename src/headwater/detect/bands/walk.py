"""Walks through a panel's buckets: forecast, band, verdict, and then learn from what was healthy."""

from dataclasses import dataclass, replace

import numpy as np

from headwater.detect import feedback
from headwater.detect.bands.cells import cells_of
from headwater.detect.bands.extremes import Extremes
from headwater.detect.bands.forecasts import Forecast
from headwater.detect.bands.gross import gross_breaks
from headwater.detect.bands.habits import Habits
from headwater.detect.bands.hindsight import early_faults
from headwater.detect.bands.laws import Laws
from headwater.detect.bands.noise import Noise
from headwater.detect.bands.policy import Chosen, policy_of
from headwater.detect.bands.scales import angle, share
from headwater.detect.bands.spells import Spells
from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.series import Flags, Floats, Panel
from headwater.model.timeline import Grain

_LEARNED_MISS = 0.7  # of the band: the most that one bucket can pull a forecast
_NEARLY = 0.8  # of the band: two buckets in a row this far out are as unlikely as one beyond it
_LEAST_ANGLE = 0.12  # the smallest change in any rate: from 0% to 1.5%, or from 40% to 52%
_RARE_RISE = 0.6  # of the smallest change in a mix: enough for a rare value, such as a fraud flag, if it quadruples
_SHORT_BUCKET = 0.25  # on the log scale: with this much missing, a pending bucket may still be filling
_LOADING_SLACK = 1.5  # part of a day need not look like the whole
_SPREAD = 3  # times its usual spread: the most that a bucket's own spread widens the learned noise
_WARM_UP_HOURS = 48
_STEADY_ERROR = 0.05  # of the Poisson noise, for a count that comes by schedule
_HINDSIGHT = 3  # times the buckets that go unjudged, after which they are looked at again


def judge(panel: Panel, context: DetectionContext) -> Verdicts:
    with np.errstate(all="ignore"):
        return _Walk(panel, context).run()


@dataclass(frozen=True)
class _Step:
    """One bucket beside its bands, on the scale. Each array is by series."""

    row: int
    index: int
    forecast: Forecast
    miss: Floats
    known: Flags
    ready: Flags  # it has enough history to be judged
    held: Flags  # it has always been zero
    partial: bool  # the bucket is still filling
    smallness: Floats
    reaches: Floats  # from the forecast to the band's edges: a row for below, and one for above
    reach: Floats  # on the side of the miss
    limit: Floats  # on that side too: beyond this it is gross, however wide the band
    strength: Floats


class _Walk:
    def __init__(self, panel: Panel, context: DetectionContext) -> None:
        self.panel, self.context = panel, context
        self.policy = policy = policy_of(panel, context)
        self.cells = cells_of(panel, context, policy)
        self.accepted, self.tolerated = feedback.lessons(panel, context, self.cells.scale)
        metrics, width = [key.metric for key in panel.keys], len(panel.keys)
        self.rates = np.flatnonzero(self.cells.scale.is_rate)
        self.is_mix = (np.array([metric.name == "share" for metric in metrics]) & ~policy.chosen_smallest)[self.rates]
        self.whole_bucket = np.array([metric.whole_bucket for metric in metrics])
        self.table_wide = np.array([metric.name in ("row_count", "duplicate_rate") for metric in metrics])
        self.columns = np.unique([key.column or "" for key in panel.keys], return_inverse=True)[1]
        self.warm_up = np.full(width, min(context.warm_up, _WARM_UP_HOURS))
        self.warm_up[0] = context.warm_up  # a count has to have seen a weekend
        self.excused = panel.excused & ~policy.chosen_smallest
        self.least_angle = _LEAST_ANGLE * np.sqrt(context.tuning.sensitivity.smallest_change) * ~policy.chosen_smallest
        self._begin()

    def _begin(self) -> None:
        """With nothing learned."""
        panel, context, policy = self.panel, self.context, self.policy
        grain, width = context.timeline.grain, len(panel.keys)
        self.forecaster, self.noise = Chosen(policy.monitors, grain), Noise(width, 24 if grain is Grain.HOUR else 7)
        self.spells, self.habits, self.laws = (
            Spells(width),
            Habits(context.timeline),
            Laws(panel, context.always_after),
        )
        self.extremes = Extremes(panel)
        self.first = np.full(width, np.inf)  # the bucket that each series began in
        self.last_strength = np.zeros(width)
        self.former = np.full(width, np.nan)  # the way back to the normal before the last one adopted
        self.tolerance = np.zeros((2, width))  # from false alarms
        self.out = Verdicts(panel, policy, self.forecaster.wordings)

    def run(self) -> Verdicts:
        rows, early = len(self.panel.indexes), max(self.context.warm_up, self.context.least_buckets)
        review = min(rows, _HINDSIGHT * early)
        self._walk(range(review))
        if review < rows:
            self._forget_early_faults(early, review)
            self._walk(range(review, rows))
        self.out.to_natural_units(self.panel, self.cells)
        self.out.apply_thresholds(self.panel, self.policy)
        return self.out

    def _forget_early_faults(self, early: int, now: int) -> None:
        """Learns the first weeks again without them. The verdicts on those weeks stand, as they were given live."""
        faults = early_faults(self.cells, early, now) & self.out.learned & ~self.policy.supporting
        spoilt = np.stack([np.bincount(self.columns, row)[self.columns] > 0 for row in faults])
        for place in np.flatnonzero(self.spells.hard):  # there the later weeks are the fault, until someone says not
            if not self._was_lived_with(place):
                spoilt[:, self.columns == self.columns[place]] = False
        if not spoilt.any():
            return
        values, verdicts = self.cells.values.copy(), self.out
        values[:early][spoilt] = np.nan
        self.cells = replace(self.cells, values=values)
        self._begin()
        self._walk(range(now))
        self.out = verdicts

    def _walk(self, rows: range) -> None:
        for row in rows:
            step = self._banded(row, int(self.panel.indexes[row]))
            odd, excused, habitual = self._judged(step)
            self._show(step, excused | habitual)
            if not step.partial:
                self._learn(step, step.known & ~odd & ~habitual, excused)
            self._move(row)

    def _banded(self, row: int, index: int) -> _Step:
        context, cells, noise = self.context, self.cells, self.noise
        value, error, deviations = cells.values[row], cells.errors[row], self.policy.deviations[row]
        forecast = self.forecaster.predict(index)
        expected = forecast.expected
        miss, known = value - expected, np.isfinite(value)
        count = 2 * np.sinh(expected[0] if self.first[0] < index else value[0])
        error[0] = max(1.0, count) ** -0.5 * (_STEADY_ERROR if cells.steady[row] else 1)  # Poisson, at what is expected
        is_short, is_loading = context.is_pending(index) and miss[0] < 0, context.is_loading(index)
        partial = is_loading or (is_short and miss[0] < -_SHORT_BUCKET)
        known[0] &= not is_short or (self.spells.length[0] > 0 and not is_loading)
        known &= ~(self.whole_bucket & partial)
        self.first = np.where(known, np.minimum(self.first, index), self.first)
        ready = (noise.seen >= context.least_buckets - 1) & (index - self.first >= self.warm_up)

        # A fault in a part of the rows spreads them out, which must not widen the band so far as to hide it.
        held, smallness = self.laws.held(noise.seen), np.fmin(noise.smallness(error), _SPREAD * cells.sparseness[row])
        width = noise.width(error, smallness, deviations) + forecast.doubt
        width *= np.sqrt(1 + np.minimum(self.spells.length, 7) * forecast.agility**2)  # held still, it grows stale
        width[0, 0] *= 1 + min(deviations[0] * error[0] / 3, 1)  # a small count falls further on a log scale
        if partial:
            width *= np.where(self.laws.possible, 1, _LOADING_SLACK)
        reaches = self._reaches(row, expected, width, held & (smallness < 2))
        limits = self.extremes.limits(expected, error, index - self.first >= context.timeline.buckets_in(1))
        limits[0] += np.inf if partial else cells.slacks.get(row, 0)  # a total is small while it fills
        reaches = np.where(ready | np.isinf(limits[1]), np.fmin(reaches, limits), limits)
        ready, limit = ready | np.isfinite(limits[1]), np.where(miss > 0, limits[1], limits[0])
        reach = np.where(miss > 0, reaches[1], reaches[0])
        beyond = np.where(miss > 0, cells.lows[row] - expected, expected - cells.highs[row]).clip(0)
        strength = np.where(known & ready, np.copysign(beyond / reach, miss), 0)
        return _Step(
            row, index, forecast, miss, known, ready, held, partial, smallness, reaches, reach, limit, strength
        )

    def _reaches(self, row: int, expected: Floats, width: Floats, lawful: Flags) -> Floats:
        """Noise and the smallest change that matters add up as errors do, so what is marginal on both counts passes."""
        smallest, rates = self.cells.smallest[row], self.rates
        least, rate = np.stack([smallest, smallest]), share(expected[rates])
        least[0, rates] = np.maximum(expected[rates] - angle(rate - smallest[rates]), self.least_angle[rates])
        rise = np.where(self.is_mix, np.clip(3 * rate, _RARE_RISE * smallest[rates], smallest[rates]), smallest[rates])
        least[1, rates] = np.maximum(angle(rate + rise) - expected[rates], self.least_angle[rates])
        reaches = np.sqrt(width**2 + least**2) + 1e-9
        small, few = self.laws.few_rows(row, lawful, self.noise.seen)
        reaches[1, small] = np.minimum(reaches[1, small], np.maximum(few - expected[small], 1.5 * least[1, small]))
        return np.asarray(reaches + self.cells.slacks.get(row, 0))

    def _judged(self, step: _Step) -> tuple[Flags, Flags, Flags]:
        """Which series are odd; far out but in their column's nature; or far out as they have been before."""
        row, miss, reach, spells, out = step.row, step.miss, step.reach, self.spells, self.out
        size, calm, up = np.abs(step.strength), spells.length == 0, miss > 0
        twice = (step.strength * self.last_strength > 0) & (np.minimum(size, np.abs(self.last_strength)) > _NEARLY)
        far = (size > 1) | twice
        restored = far & calm & (np.abs(miss - self.former) < np.minimum(reach, np.abs(self.former) / 2))
        excused = far & calm & self.excused[row]
        self.tolerance = np.maximum(self.tolerance, self.tolerated.get(row, 0))
        tolerated = (far | ~calm) & (np.abs(miss) < np.where(up, self.tolerance[1], self.tolerance[0]))
        offset = np.where(step.known, miss + step.forecast.expected - step.forecast.level, np.nan)
        habitual = restored | tolerated | self.habits.explain(step.index, offset, miss, reach, far, calm & ~step.held)
        odd = (far & ~excused & ~habitual) | (step.known & ~tolerated & spells.lingers(miss, reach))
        harmful = odd & np.where(up, self.policy.harms[1], self.policy.harms[0])

        self.last_strength = np.where(far | odd | self.excused[row], 0, step.strength)
        self.noise.add_spells(spells.advance(row, step.known, odd, miss, reach) / step.smallness)
        if harmful.any():
            spells.breaks_law |= harmful & step.held
            spells.is_gross |= self._gross(step, harmful & step.ready & ~spells.is_gross)
        out.adopted[row], out.restored[row] = (
            odd & (self._lasted(step, harmful) | self.accepted.get(row, False)),
            restored,
        )
        out.judged[row], out.outside[row], out.hard[row] = step.known, harmful, spells.hard
        out.outside[row - 1] |= twice & harmful
        return odd, excused, habitual

    def _gross(self, step: _Step, asked: Flags) -> Flags:
        """By the noise that a healthy bucket of this size has, without the smallest change that matters."""
        cells, row = self.cells, step.row
        noise = np.sqrt(np.fmax(step.reach**2 - cells.smallest[row] ** 2, 0))
        noise *= np.fmin(cells.sparseness[row] * self.noise.usual_error / cells.errors[row], 1)
        miss = np.where(asked, step.miss, 0)
        is_gross = gross_breaks(self.panel, self.context, cells, row, step.forecast.expected, noise, miss)
        return is_gross | (np.abs(miss) > step.limit)

    def _lasted(self, step: _Step, harmful: Flags) -> Flags:
        """The spells that become the new normal by themselves. One that blocks waits for a repair or a person."""
        context, spells = self.context, self.spells
        lasted = ~spells.breaks_law & (spells.length >= context.adopt_after)
        if not lasted.any():
            return np.asarray(lasted)
        may_adopt = context.may_adopt(context.timeline.start(step.index + 1))
        for place in np.flatnonzero(lasted & (spells.is_gross | (harmful & (not may_adopt)))):
            lasted[place] = self._was_lived_with(place)
        return np.asarray(lasted)

    def _was_lived_with(self, place: np.intp) -> bool:
        start = self.context.timeline.start(int(self.panel.indexes[self.spells.first_row[place]]))
        return self.context.was_lived_with(self.panel.keys[place].column, start)

    def _show(self, step: _Step, allowed: Flags) -> None:
        """The band is stretched to take in a value that was let pass."""
        row, expected, out = step.row, step.forecast.expected, self.out
        shown = step.ready & np.isfinite(self.panel.values[row]) & np.isfinite(step.reach)
        passed = np.where(allowed, expected + step.miss, np.nan)
        out.expected[row] = np.where(shown, expected, np.nan)
        out.lower[row] = np.where(shown, np.fmin(expected - step.reaches[0], passed), np.nan)
        out.upper[row] = np.where(shown, np.fmax(expected + step.reaches[1], passed), np.nan)
        out.strength[row], out.models[row] = step.strength, step.forecast.wording

    def _learn(self, step: _Step, usual: Flags, excused: Flags) -> None:
        row, miss, most = step.row, step.miss, _LEARNED_MISS * step.reach
        healthy = usual & np.isfinite(step.reach) & ~self._tainted(row)
        pull = np.where(step.ready & ~excused, np.clip(miss, -most, most), miss)
        self.forecaster.learn(step.forecast.expected + pull, healthy / step.smallness**2)
        self.noise.learn(miss / step.smallness, self.cells.errors[row], healthy, self.first < step.index)
        self.extremes.learn(row, self.cells.values[row], healthy)
        self.laws.learn(row, healthy & (self.cells.shifts.get(row, 0) == 0))

    def _tainted(self, row: int) -> Flags:
        """A fault in a column spoils its other series too, even those still in band; one in the rows spoils all."""
        fresh = self.out.outside[row] & ~self.policy.supporting & (self.spells.length <= self.context.adopt_after)
        if not fresh.any():
            return np.asarray(fresh)
        return np.asarray((np.bincount(self.columns, fresh) > 0)[self.columns] | (fresh & self.table_wide).any())

    def _move(self, row: int) -> None:
        """To a new normal, or back to the one before."""
        adopted, restored = self.out.adopted[row], self.out.restored[row]
        if not (moved := adopted | restored).any():
            return
        changes = np.select([adopted, restored], [self.spells.mean, self.former], 0)
        self.forecaster.shift(changes)
        self.former = np.where(moved, np.where(adopted, -changes, np.nan), self.former)
        self.noise.usual_error = np.where(moved, self.cells.errors[row], self.noise.usual_error)
        self.laws.restart(row, moved)
        self.spells.end(adopted)
