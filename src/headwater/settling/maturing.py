"""Learns which columns mature with the age of their rows, and by when they have settled.

A first scan can only tell from the history's shape, and assumes it where a fault would have another. Later scans see
the rows change, or stand still.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import ceil

import numpy as np

from headwater.detect.series.matrix import Stats
from headwater.metrics import catalogue, matching
from headwater.metrics.metric import Family, Metric
from headwater.model.arrays import Floats
from headwater.model.buckets import YOUNG_BUCKETS, Buckets
from headwater.model.names import words
from headwater.model.settling import SIGHTINGS_NEEDED, Maturity, Settling, window
from headwater.model.spec import Field, Role, TableSpec
from headwater.settling.changes import ColumnChanges
from headwater.settling.curves import Curve, curve_of

_VALUES = 8  # the commonest among the young rows, and among all
_MARGIN, _MARGIN_DAYS = 1.2, 3  # on the age by which it looks settled: a long tail, and a weekend
_WIDE_GAP = 0.15  # of the rows. A narrower one may be a fault that creeps in, unless the young have next to nothing
_HALF = 0.6  # of the settled figure
_UNFILLED = 0.4  # the same, where wrong values take weeks to go: with more filled at once, it is a drift
_NEXT_TO_NONE = 0.2  # the same, for an outcome that is less rare
_SAME_ROWS = 0.04  # between the gaps of two columns that are filled together
_TELLING = 14  # buckets of history, in which a column that matures would have shown it
_PLENTY = 30  # rows that are too young for a later step: if they all have its time, they came complete
_SOME_ROWS, _SOME_SHARE = 3, 0.01  # of a bucket, that must change for a scan to have seen it mature
_MANY_AGES = 0.05  # of the young buckets
_NEAR_THE_END = 0.6  # of the age, which has a margin
_UNBOUNDED = 1e150  # as a standard deviation that is not known, so that all the noise is put down to sampling
_STATUS = frozenset(("status", "state", "stage", "step", "phase"))
_UNDER_WAY = frozenset(("pending", "processing", "progress", "queued", "awaiting", "waiting", "provisional", "transit"))


@dataclass(frozen=True)
class _Figure:
    metric: Metric
    curve: Curve
    age: int  # in buckets: that of the oldest that differs
    value: str | None = None

    @property
    def gap(self) -> float:
        return abs(self.curve.young - self.curve.settled)

    @property
    def is_rare_outcome(self) -> bool:
        """Such as a refund, which young rows have not had. Too few rows have it to show its shape."""
        sides = (self.curve.young, self.curve.settled), (1 - self.curve.young, 1 - self.curve.settled)
        return self.metric.is_share and any(
            (young <= _HALF * old and old <= _WIDE_GAP) or (young <= _NEXT_TO_NONE * old and old <= _HALF)
            for young, old in sides
        )

    @property
    def is_maturing(self) -> bool:
        """By its shape alone."""
        young, settled = self.curve.young, self.curve.settled
        if not self.metric.is_share:
            return self.curve.is_gradual and abs(young) <= _HALF * abs(settled)
        if self.metric.invariant and young > settled and self.age > YOUNG_BUCKETS:
            return self.curve.is_gradual and 1 - young <= _UNFILLED * (1 - settled)
        is_from_nothing = young <= _HALF * settled or 1 - young <= _HALF * (1 - settled)
        return self.curve.is_gradual and (is_from_nothing or self.gap >= _WIDE_GAP)


class _Ages:
    """The newest buckets, youngest first."""

    def __init__(self, buckets: Buckets, spec: TableSpec, clock: datetime) -> None:
        self.spec, self.clock, newest = spec, clock, buckets.newest(spec.timeline.index(clock))
        self._stats = Stats(
            list(buckets.read(i for i in buckets.filled if i > newest - window(spec.timeline)).values())[::-1]
        )
        self._ages = np.array([newest - each.index for each in self._stats.buckets])

    def figures(self, field: Field) -> list[_Figure]:
        """Those in which the young rows differ."""
        metrics, stats, name = matching.metrics_of(self.spec, field), self._stats, field.name
        wrong = (each for each in metrics if each.invariant and each.family in (Family.MISSING, Family.INVALID))
        found = [self._figure(each, name, stats.values(name, each)) for each in wrong]
        if catalogue.SHARE in metrics:
            for value in {
                **dict(self.values(name, 3).most_common(_VALUES)),
                **dict(self.values(name).most_common(_VALUES)),
            }:
                counts = np.array([each.values.get(name, {}).get(value, 0) for each in stats.buckets])
                found.append(self._figure(catalogue.SHARE, name, counts / stats.of(name, "filled"), value))
        sizes = (each for each in metrics if each is catalogue.MEAN or each.is_typical_size)
        if field.role is Role.MEASURE and (size := next(sizes, None)):
            found.append(self._figure(size, name, stats.values(name, size)))
        return [each for each in found if each]

    def values(self, name: str, buckets: int | None = None) -> Counter[str]:
        counts = Counter[str]()
        for bucket in self._stats.buckets[:buckets]:
            counts.update(bucket.values.get(name, {}))
        return counts

    def rows_within(self, age: float) -> float:
        return float(self._stats.of("", "rows")[self._ages <= age].sum())

    def maturity(self, field: Field, figures: Sequence[_Figure], age: int = 0) -> Maturity:
        margin = self.spec.timeline.buckets_in(_MARGIN_DAYS)
        age = max([age, *(ceil(_MARGIN * each.age) + margin for each in figures)])
        rates = tuple(each.metric.name for each in figures if each.metric.invariant)
        sizes = (each.curve for each in figures if not each.metric.is_share)
        zeros = (each.curve for each in figures if each.metric is catalogue.ZERO_RATE)
        ways = [*(abs(each.settled) - abs(each.young) for each in sizes), *(e.young - e.settled for e in zeros), 0]
        growth = int(np.sign(ways[0]))
        if growth > 0 and catalogue.ZERO_RATE.name not in rates:  # a size that grows starts from nothing
            rates += (catalogue.ZERO_RATE.name,)
        return Maturity(field.name, age, self.clock, rates, tuple(sorted(self.values(field.name))), growth)

    def _figure(self, metric: Metric, name: str, values: Floats, value: str | None = None) -> _Figure | None:
        counts, known = self._stats.of(name, metric.over), np.isfinite(values)
        deviations = np.sort(self._stats.of(name, metric.deviation or "")[known])
        usual = float(np.nan_to_num(deviations[len(deviations) // 2], nan=_UNBOUNDED)) if known.any() else 0
        curve = curve_of(values[known], counts[known], None if metric.is_share else min(usual, _UNBOUNDED) ** 2)
        return _Figure(metric, curve, int(self._ages[known][curve.length - 1]), value) if curve else None


def learned(settling: Settling, buckets: Buckets, spec: TableSpec, clock: datetime) -> Settling:
    """From the history alone. After the first time, only a gradual shape counts, since a step was seen to begin."""
    ages, is_first = _Ages(buckets, spec, clock), not settling.learned_from
    known = {each.column: each for each in settling.maturities}
    fields = [each for each in spec.business_fields if each != spec.bucket_field and each.name not in spec.closing]
    with np.errstate(all="ignore"):
        figures = {field: ages.figures(field) for field in fields}
    # A column whose young rows have been like the old ones, and have not been seen to change, has gone wrong since.
    doubtful = {*known, *(each.column for each in settling.edits)}
    assumed = {
        name: each
        for name, each in _by_shape(ages, figures)
        if settling.learned_from < _TELLING or name in doubtful or any(f.name == name and f.fills_late for f in fields)
    }
    assumed |= _by_company(ages, figures, assumed) if is_first else {}
    for field, its in figures.items():
        if new := assumed.get(field.name):
            known[field.name] = _widened(known.get(field.name), replace(new, is_assumed=True))
        elif its and is_first:
            known[field.name] = replace(ages.maturity(field, its), sightings=SIGHTINGS_NEEDED - 1)
    return replace(settling, maturities=tuple(known.values()), learned_from=len(buckets.filled))


def _by_shape(ages: _Ages, figures: Mapping[Field, Sequence[_Figure]]) -> Iterator[tuple[str, Maturity]]:
    """Columns that mature by degrees, and the times of later steps."""
    for field, its in figures.items():
        if any(each.is_maturing for each in its):
            # A step in its wrong values is a fault all the same.
            yield field.name, ages.maturity(field, [e for e in its if e.curve.is_gradual or not _is_a_rise(e)])
        elif field.fills_late:
            lead, is_empty = ages.spec.timeline.buckets_in(field.lead_days), any(map(_is_a_rise, its))
            if is_empty or ages.rows_within(lead / 2) < _PLENTY:
                age = 2 * lead + ages.spec.timeline.buckets_in(_MARGIN_DAYS)
                yield field.name, replace(ages.maturity(field, (), age), rates=(catalogue.NULL_RATE.name,))


def _by_company(
    ages: _Ages, figures: Mapping[Field, Sequence[_Figure]], assumed: Mapping[str, Maturity]
) -> dict[str, Maturity]:
    """Where rows are known to be updated: statuses, rare outcomes, and what differs as a column that matures does."""
    known = [each for field, its in figures.items() if field.name in assumed for each in its]
    longest, found = max((each.age for each in assumed.values()), default=0), {}
    for field, its in ((field, its) for field, its in figures.items() if field.name not in assumed):
        is_status = field.role is Role.CATEGORY and not _STATUS.isdisjoint(words(field.name)[-1:])
        mixes = [each for each in its if each.value is not None]
        is_under_way = any(_is_a_rise(e) and not _UNDER_WAY.isdisjoint(words(e.value or "")) for e in mixes)
        if is_under_way or (is_status and (longest or (mixes and ages.spec.update_time))):
            found[field.name] = ages.maturity(field, mixes, 0 if mixes else longest)
        elif any(each.is_rare_outcome or _are_alike(each, other) for each in its for other in known):
            found[field.name] = ages.maturity(field, its)
    return found


def _are_alike(one: _Figure, other: _Figure) -> bool:
    is_as_long = max(one.age, other.age) <= _MARGIN * min(one.age, other.age) + 1
    return one.metric.is_share and other.metric.is_share and is_as_long and abs(one.gap - other.gap) < _SAME_ROWS


def _is_a_rise(figure: _Figure) -> bool:
    """In the young rows, of a wrong value or of one of a category's."""
    return figure.metric.is_share and figure.curve.young > figure.curve.settled


def _widened(old: Maturity | None, new: Maturity) -> Maturity:
    if not old:
        return new
    rates, values = tuple(sorted({*old.rates, *new.rates})), tuple(sorted({*old.values, *new.values}))
    return replace(
        old,
        age=max(old.age, new.age),
        rates=rates,
        values=values,
        growth=old.growth or new.growth,
        is_assumed=old.is_assumed or new.is_assumed,
    )


def _fits(changed: Mapping[int, float], age: float) -> bool:
    """Whether the rows that changed, by age, are maturing by about this age: at many ages before it, or at its end.

    A trend has the same shape, and an edit of a few of its periods must not leave all the rest unjudged.
    """
    young = {each: rows for each, rows in changed.items() if each <= 2 * age}  # a shape shows only the steepest part
    return sum(young.values()) >= _SOME_ROWS and (len(young) >= _MANY_AGES * age or max(young) >= _NEAR_THE_END * age)


def observed(
    settling: Settling, columns: Sequence[ColumnChanges], buckets: Buckets, spec: TableSpec, clock: datetime
) -> Settling:
    """From what this scan saw change. A repair is not maturing: after it, the youngest rows are like the rest.

    Nor is a fault that spreads, since rows that mature become more like the old ones.
    """
    known, ages = {each.column: each for each in settling.maturities}, None
    for column in columns:
        own = [each for each in settling.restatements if each.column == column.name]
        restated = set[int]().union(*(each.buckets for each in own if each.seen == clock and not each.is_rename))
        changed = {i: c.weight + c.filled for i, c in column.changes.items() if i not in restated}
        now, was = spec.timeline.index(clock), known.get(column.name)
        by_age = {now - i: rows for i, rows in changed.items() if rows >= _SOME_SHARE * column.pairs[i].rows}
        if was and (was.is_assumed or was.is_seen):
            drained = {value for index in changed for value, step in column.changes[index].moves.items() if step < 0}
            values = (*drained, *(each.values[1] for each in own if each.is_rename))
            oldest = min(_MARGIN * was.age + 1, window(spec.timeline))
            age = max((each for each, rows in by_age.items() if rows >= _SOME_ROWS and each <= oldest), default=0)
            sightings = SIGHTINGS_NEEDED if any(changed.values()) else was.sightings
            known[column.name] = replace(
                _widened(was, Maturity(column.name, age, clock, (), values)), sightings=sightings
            )
        elif _fits(by_age, was.age if was else spec.timeline.buckets_in(7, 2) / 2):
            ages = ages or _Ages(buckets, spec, clock)
            with np.errstate(all="ignore"):
                figures = ages.figures(column.field)
            worsened = {stat for change in column.changes.values() for stat in change.wrong}
            if not figures or any(_is_a_rise(each) and each.metric.stat in worsened for each in figures):
                known.pop(column.name, None)
            elif not was or spec.timeline.index(was.since) < now:  # or else no row has aged
                new = _widened(was, ages.maturity(column.field, figures))
                is_usual = bool(spec.update_time or settling.maturing)  # here, for rows to change after they arrive
                known[column.name] = replace(new, sightings=new.sightings + 1, since=clock, is_assumed=is_usual)
    return replace(settling, maturities=tuple(known.values()))
