"""Finds the segment that explains a change in a sum or a ratio. It does no I/O.

A condition of such a segment holds the change by itself too. So a first look, at one column at a time, gives a
shortlist of values, and every set of up to three of those is then weighed from one table of their combinations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from headwater.model.arrays import Flags, Floats
from headwater.model.causes import Breakdown
from headwater.model.spec import Segment

MAX_CONDITIONS = 3
_BY_CHANGE, _BY_SIZE = 8, 3  # values on the shortlist, whose combinations are 2,048 at most
_SLIGHT = 0.02  # of the change, or of the rows: a value that stands out by less is not worth a second query
_SURE = 3  # standard errors between a segment and the rows that a condition leaves out
_NOISE = 2  # standard errors by which healthy rows may stray
_SPILL = 0.12  # for their size, those rows may have moved by this much of what the segment did, or else by noise
_OPPOSED = 0.25  # of the segment's change: where the rest has moved so far the other way, rows only changed their label
_ONSET = 0.25  # of the way to the bad buckets: one that had gone further was no longer healthy
_AS_GOOD = 0.75  # of a segment's share of the change: a shift in the mix that explains as much lies within it
_FORECAST_ERROR = 0.05  # of a total
_MOST = 0.5  # of the change, which a shift in the mix must explain; and of the rows, which a few values must not be
_A_CONDITION = 0.95  # what is left of a segment's score for each condition that it takes


@dataclass(frozen=True)
class Cell:
    """The sums over the rows with one value of one column, or with no column, over all rows."""

    column: str | None
    value: str
    numerator: float
    denominator: float
    healthy_numerator: float  # this and the next: in the healthy buckets before
    healthy_denominator: float


@dataclass(frozen=True)
class Cube:
    """The sums for each combination of some values: a row each, and a column a period, the bad one first."""

    values: Segment
    bad_buckets: int
    has: Flags  # which of the values a combination has
    rows: Floats
    numerator: Floats
    denominator: Floats
    scatter: Floats  # in the bad buckets: the squares of its rows' distances from its own ratio


@dataclass(frozen=True)
class Change:
    """What is to be explained."""

    sign: int = 1
    figure: str | None = None  # as in `Breakdown`
    is_total: bool = False  # a sum or a count, and not a ratio
    scale: float | None = None  # for a total: takes that of the healthy buckets to the one expected, if that is known
    usual_share: float | None = None  # only for a share of bad rows, which needs no healthy buckets


class Finding(NamedTuple):
    segment: Segment = ()
    mostly: Segment = ()  # failing that, a few values of one column that hold the change between them
    breakdown: Breakdown | None = None

    @property
    def is_mix_shift(self) -> bool:
        return self.breakdown is not None and self.breakdown.is_mix_shift


def shortlist(cells: Sequence[Cell], change: Change) -> Segment:
    """The values that hold more of the change than their size accounts for, and those whose size has changed most."""
    cells = sorted(cells, key=lambda cell: cell.column is not None)
    sums = np.array([(c.numerator, c.denominator, c.healthy_numerator, c.healthy_denominator) for c in cells], float)
    now, size, before, size_before = sums.T
    if not np.isfinite(sums).all() or not (size_before[0] or change.usual_share is not None):
        return ()
    moved = np.zeros(len(cells))
    if change.is_total:
        size = abs(before)
        excess = now - before * (change.scale or _ratio(size[0] + now[0] - before[0], size[0]))
    else:
        usual = before[0] / size_before[0] if size_before[0] else change.usual_share or 0
        excess = now - size * _ratio(before, size_before, usual)
        moved = abs(_ratio(size, size[0]) - _ratio(size_before, size_before[0])) * bool(size_before[0])
    beyond = change.sign * (excess - excess[0] * _ratio(size, size[0]))
    whole = abs(excess[0]) if change.scale or not change.is_total else 0
    places = [
        place
        for scores, least, most in ((beyond, _SLIGHT * whole, _BY_CHANGE), (moved, _SLIGHT, _BY_SIZE))
        for place in np.argsort(-scores, kind="stable")[:most]
        if place and scores[place] > least
    ]
    return tuple((cells[place].column or "", cells[place].value) for place in dict.fromkeys(places))


def search(cube: Cube, change: Change) -> Finding:
    """A segment whose own figure moved, unless a shift in the mix explains as much."""
    places = range(len(cube.values))
    sets = [each for count in range(1, MAX_CONDITIONS + 1) for each in combinations(places, count)]
    columns = {each: len({cube.values[place][0] for place in each}) for each in sets}
    segments = [each for each in sets if columns[each] == len(each)]
    alike = [each for each in sets if columns[each] == 1 < len(each)]
    evidence, named = _Evidence(cube, change), [*segments, *alike]
    inside = np.array([cube.has[:, s].all(axis=1) for s in segments] + [cube.has[:, s].any(axis=1) for s in alike])
    is_segment, lengths = np.arange(len(named)) < len(segments), np.array([len(each) for each in named])

    def best(scores: Floats) -> Finding:
        if scores[place := int((scores * _A_CONDITION**lengths).argmax())] <= 0:
            return Finding()
        values, breakdown = tuple(cube.values[each] for each in named[place]), evidence.breakdown(inside[place])
        return Finding(values, (), breakdown) if is_segment[place] else Finding((), values, breakdown)

    scores = evidence.scores(inside) * (is_segment | (evidence.weight(inside) < _MOST))
    for position in range(MAX_CONDITIONS):  # each condition must leave out rows that are as usual
        wider = np.array([cube.has[:, each[:position] + each[position + 1 :]].all(axis=1) for each in named])
        scores *= evidence.differ(inside, wider & ~inside) | (position >= lengths) | ~is_segment
    own, mix = best(scores), best(evidence.mix_scores(inside) * is_segment)
    rate_share = min(own.breakdown.rate_share, 1) if own.breakdown else 0
    return mix if mix.breakdown and mix.breakdown.mix_share >= _AS_GOOD * rate_share else own


@dataclass(frozen=True)
class _Excess:
    """What some sets of rows have beyond the expected, in the direction of the change."""

    amount: Floats
    size: Floats  # what a change that is everywhere would be in proportion to
    expected: Floats  # or else to this
    variance: Floats  # of the amount, in healthy rows
    leeway: Floats  # the amount that healthy rows may have


class _Evidence:
    """Its methods take sets of rows, each as a mask over the cube's combinations."""

    def __init__(self, cube: Cube, change: Change) -> None:
        self._change, self._cube = change, (cube := _without_onset(cube, change))
        self._numerator, self._denominator, self._error = cube.numerator, cube.denominator, 0.0
        if change.is_total:
            self._denominator, self._error = _expected_totals(cube, change)
        healthy, size = self._numerator[:, 1:], self._denominator[:, 1:]
        self._usual = float(_ratio(healthy.sum(), size.sum(), change.usual_share or 0))
        misses = healthy - size * _ratio(healthy.sum(axis=1), size.sum(axis=1))[:, None]
        # Both are variances for a unit of the denominator: between healthy buckets, and between the bad buckets' rows.
        self._usual_noise = float(_ratio((misses**2).sum(), size.sum() - _ratio((size**2).sum(1), size.sum(1)).sum()))
        now, rows = self._denominator[:, 0].sum(), cube.rows[:, 0]
        self._noise = float(_ratio(cube.scatter.sum() * rows.sum(), now * (rows.sum() - (rows > 0).sum())))
        if change.usual_share is not None:
            share = float(_ratio(cube.numerator[:, 0].sum(), now))
            self._noise = share * (1 - share)
        elif change.is_total and np.array_equal(cube.numerator, cube.rows):
            self._noise = 1  # a count's

    def _excess(self, sets: Flags) -> _Excess:
        numerator, denominator = sets @ self._numerator, sets @ self._denominator
        size, before = denominator[:, 0], denominator[:, 1:].sum(axis=1)
        usual = _ratio(numerator[:, 1:].sum(axis=1), before, self._usual)
        misses = _ratio((numerator - usual[:, None] * denominator) ** 2, denominator)[:, 1:]
        noise = np.maximum(misses.sum(axis=1) / max(misses.shape[1] - 1, 1), self._usual_noise)
        amount, expected = self._change.sign * (numerator[:, 0] - usual * size), abs(usual * size)
        uncertain = size * (1 + _ratio(size, before, 1))
        if self._change.usual_share is not None:  # rows that were bad already cannot turn bad
            size = expected = size - expected
            noise = np.maximum(noise, usual * (1 - usual))
        variance = uncertain * noise
        return _Excess(amount, size, expected, variance, _NOISE * (np.sqrt(variance) + self._error * expected))

    def weight(self, sets: Flags) -> Floats:
        return _ratio(sets @ self._denominator[:, 0], self._denominator[:, 0].sum())

    def differ(self, inside: Flags, outside: Flags) -> Flags:
        """Whether the one has surely moved more than the other, which is about as usual."""
        here, there = self._excess(inside), self._excess(outside)
        doubt = np.sqrt(there.variance)
        # How much the other would have moved for each unit here, had the change been everywhere.
        spread = np.minimum(_ratio(there.size, here.size), _ratio(there.expected + doubt, here.expected, np.inf))
        variances = [np.maximum(each.variance, self._noise * each.size) for each in (here, there)]
        is_sure = spread * here.amount - there.amount > _SURE * np.sqrt(spread**2 * variances[0] + variances[1])
        is_usual = there.amount <= np.maximum(there.leeway, _SPILL * spread * here.amount)
        return np.asarray((spread > 0) & is_sure & is_usual)

    def scores(self, inside: Flags) -> Floats:
        """The sum of squares that each explains, or 0 where it does not hold the change."""
        here, there = self._excess(inside), self._excess(~inside)
        opposed = -there.amount - there.leeway > _OPPOSED * here.amount
        holds = (here.amount > np.maximum(there.amount, 0)) & ~opposed & self.differ(inside, ~inside)
        contrast = _ratio(here.amount, here.size) - _ratio(there.amount, there.size)
        explained = contrast**2 * _ratio(here.size * there.size, here.size + there.size)
        return np.where(holds & ~self._is_one_row(inside, here), explained, 0)

    def _is_one_row(self, inside: Flags, here: _Excess) -> Flags:
        """A wild value lies in some segment, which says nothing. But in a table of totals, a row is a segment."""
        rows = self._cube.rows
        is_alone = (rows[:, 0] == 1) & ((rows != 1).any(axis=1) | (rows.shape[1] == 1))
        own = self._numerator[:, 0] - self._usual * self._denominator[:, 0]
        return np.asarray(here.amount < _NOISE * np.sqrt(inside @ np.where(is_alone, own**2, self._cube.scatter)))

    def _sides(self, inside: Flags) -> tuple[Floats, Floats, Floats, Floats]:
        """Each set's share of the denominator and its ratio, in the bad buckets and in the healthy ones."""
        numerator, denominator = (_pooled(inside @ each) for each in (self._cube.numerator, self._cube.denominator))
        weights = _ratio(denominator, _pooled(self._cube.denominator).sum(axis=0))
        whole = float(_ratio(self._cube.numerator[:, 1:].sum(), self._cube.denominator[:, 1:].sum()))
        before = _ratio(numerator[:, 1], denominator[:, 1], whole)  # one that is new should have been like the rest
        now = np.where(denominator[:, 0] != 0, _ratio(numerator[:, 0], denominator[:, 0]), before)
        return weights[:, 0], weights[:, 1], now, before

    def _shares(self, inside: Flags) -> tuple[Floats, Floats]:
        """Of the whole change: what is due to each set's own ratio, and to its size."""
        weight, weight_before, ratio, ratio_before = self._sides(inside)
        numerator, denominator = (_pooled(each).sum(axis=0) for each in (self._cube.numerator, self._cube.denominator))
        if self._change.is_total:
            own = weight * denominator[0] * (ratio - ratio_before)
            excess, rest = (self._change.sign * self._excess(each).amount for each in (inside, ~inside))
            return _ratio(own, excess + rest), _ratio(excess - own, excess + rest)
        whole = np.subtract(*_ratio(numerator, denominator))
        mix = (weight - weight_before) * (ratio_before - self._sides(~inside)[3])
        return _ratio(weight * (ratio - ratio_before), whole), _ratio(mix, whole)

    def mix_scores(self, inside: Flags) -> Floats:
        """How far each set's share of the denominator has moved, or 0 where that does not explain the change."""
        sizes, totals = inside @ self._cube.denominator, self._cube.denominator.sum(axis=0)
        if self._change.is_total or len(totals) < 2:
            return np.zeros(len(inside))
        angles = np.arcsin(np.sqrt(_ratio(sizes, totals).clip(0, 1)))  # on this scale, a share's noise is even
        moved = abs(angles[:, 0] - angles[:, 1:].mean(axis=1))
        rows = inside @ self._cube.rows
        by_chance = 0.5 / np.sqrt(self._cube.rows[:, 0].sum())  # that of a table of totals is far less
        is_regular = (rows[:, 1:] > 0).all(axis=1) & (len(totals) > 2)
        noise = np.maximum(angles[:, 1:].std(axis=1), np.where(is_regular, 0, by_chance))
        has_rest = (~inside @ _pooled(self._cube.rows)).all(axis=1)
        # Of two halves that trade places, the one to name is the one whose own size has changed.
        now, before = sizes[:, 0] / self._cube.bad_buckets, sizes[:, 1:].mean(axis=1)
        own = abs(_ratio(now - before, now + before))
        holds = (moved > _SURE * noise) & has_rest & (self._shares(inside)[1] >= _MOST)
        return np.where(holds, moved**2 * (1 + _SLIGHT * own), 0)

    def breakdown(self, inside: Flags) -> Breakdown | None:
        if self._cube.rows.shape[1] < 2:
            return None
        weight, weight_before, ratio, ratio_before = (float(each[0]) for each in self._sides(inside[None]))
        rate_share, mix_share = (float(each[0]) for each in self._shares(inside[None]))
        figure, is_total = self._change.figure, self._change.is_total
        return Breakdown(figure, rate_share, mix_share, ratio_before, ratio, weight_before, weight, is_total)


def _without_onset(cube: Cube, change: Change) -> Cube:
    """A fault often shows before its alarm. A bucket that is already well on the way is no baseline."""
    ratios = _ratio(cube.numerator.sum(axis=0), cube.denominator.sum(axis=0))
    if change.is_total or len(ratios) < 2:
        return cube
    signed = change.sign * ratios
    moved = signed - np.quantile(signed[1:], _ONSET)  # from a quartile, since most of them may have begun to
    kept = moved <= _ONSET * abs(moved[0])
    kept[0] = True
    return replace(
        cube, rows=cube.rows[:, kept], numerator=cube.numerator[:, kept], denominator=cube.denominator[:, kept]
    )


def _expected_totals(cube: Cube, change: Change) -> tuple[Floats, float]:
    """A total is judged as its ratio to these, which follow the whole table. With their relative error."""
    healthy = cube.numerator[:, 1:]
    levels = abs(healthy).sum(axis=0) / max(abs(healthy).sum(), 1e-300)
    half_a_row = abs(healthy).sum() / cube.rows[:, 1:].sum() / 2  # what a combination that is new might have had
    sizes = np.maximum(abs(healthy).sum(axis=1), half_a_row)
    scale = change.scale or cube.bad_buckets / len(levels)
    error = _FORECAST_ERROR if change.scale else max(_FORECAST_ERROR, float(levels.std() * len(levels)))
    return np.outer(sizes, [scale, *levels]), error


def _pooled(by_period: Floats) -> Floats:
    """The bad buckets, and all the healthy ones."""
    return np.stack([by_period[:, 0], by_period[:, 1:].sum(axis=1)], axis=1)


def _ratio(above: Floats | float, below: Floats | float, otherwise: float = 0) -> Floats:
    return np.asarray(np.where(below != 0, above / np.where(below != 0, below, 1), otherwise))
