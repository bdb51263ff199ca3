"""Finds, among the changes to a column, those that restate settled history."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from math import isnan, log, nan
from statistics import median, quantiles

from headwater.detect.bands.invariants import NEVER
from headwater.detect.spans import dense_spans
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.buckets import Bucket, Buckets
from headwater.model.history import History
from headwater.model.settling import CHECKSUM, RestatedPeriod, Restatement
from headwater.model.timeline import DAY
from headwater.model.units import is_gross
from headwater.settling.changes import Change, ColumnChanges, Pair
from headwater.settling.habits import Habit, anniversaries

_FEWEST_ROWS = 5  # fewer are corrections
_NEARLY_ALL = 0.8
_A_WEEK = 6.8  # days; scans do not run to the minute
# The shares of a period's rows that may change unremarked: with no habit known, after a night, and after a week.
_UNKNOWN_TRICKLE, _EARLY_TRICKLE, _TRICKLE = 0.05, 0.02, 0.01
_CONTRAST = 10  # times the share that changed in the other periods
_THROUGHOUT = 0.03  # of the rows, where there are no other periods to compare with
_WIPED, _SURELY_WIPED = 0.1, 0.3  # of the rows, in a column that has such values: with no habit known, and despite any
_YOUNG_DAYS, _YOUNG_SHARE = 14, 0.2  # in a first week, such rows may only now be seen to mature, unless so many change
# Log ratios of a total: the least worth quoting, the least in a column that is edited, the least with no habit known,
# and a clear change in every period.
_QUOTED, _EDITED, _UNWATCHED, _CLEAR = 0.005, 0.015, 0.03, 0.045
_OFF = 0.2  # and how far a typical size must move, or a period lie from its neighbours, to be out of line
_ALIKE, _ALIKE_PERIODS = 0.3, 10  # the spread of one factor among periods, and how many show that it is no chance
_GROSS_ROWS = 30
_NEIGHBOURS = 14

Span = list[int]


class Search:
    """`buckets` are the table's as they are now. Changes in the `spared` ones are repairs."""

    def __init__(
        self, column: ColumnChanges, history: History, buckets: Buckets, spared: Collection[int], clock: datetime
    ) -> None:
        assert history.spec
        self._column, self._history, self._buckets, self._clock = column, history, buckets, clock
        self._name, self._pairs, self._habit = column.name, column.pairs, Habit(history, column.name)
        self._is_snapshot = history.spec.kind.is_snapshot
        self._settled = [index for index, pair in column.pairs.items() if pair.is_settled]
        self._left = [index for index in self._settled if index not in spared]
        own = (each for each in history.settling.restatements if each.column == column.name and not each.is_throughout)
        self._odd = set(spared).union(*(each.buckets for each in own))
        maturity = history.settling.maturing.get(column.name)
        self._young_days = max(_YOUNG_DAYS, maturity.age * history.spec.timeline.grain.seconds / DAY if maturity else 0)

    def restatements(self) -> Iterator[Restatement]:
        """Each period is in one at most: the first of these that fits it."""
        for search in (self._renamed, self._made_wrong, self._resized, self._edited):
            for found in search() if self._left else ():
                taken = found.buckets
                self._left = [index for index in self._left if index not in taken]
                yield found

    def is_suspect(self) -> bool:
        """Whether the buckets that were not measured are needed to tell."""
        spans = self._dense(lambda change: max(change.weight, *change.wrong.values(), 0), self._allowed)
        return any(not self._is_towards_its_neighbours(span) for span in spans) or any(self.restatements())

    def _renamed(self) -> Iterator[Restatement]:
        """A value that is gone from every period, and a new one in about as many rows."""
        before, after = (self._values(buckets) for buckets in self._sides(self._left))
        still, already = self._values(self._buckets.unsaved.values()), self._values(self._sides(self._pairs)[0])
        gone = [value for value, rows in before.most_common() if value not in still and rows >= _FEWEST_ROWS]
        new = [value for value, _ in after.most_common() if value not in already]
        for old, value in zip(gone, new, strict=False):
            if _NEARLY_ALL <= after[value] / before[old] <= 1 / _NEARLY_ALL:
                renamed = self._moved(list(self._pairs), old, value)
                yield replace(renamed, is_rename=True, lapses=True, is_throughout=not self._is_snapshot)
                return

    def _made_wrong(self) -> Iterator[Restatement]:
        risen = {stat for change in self._column.changes.values() for stat in change.wrong}
        for metric in (each for each in self._column.metrics if each.stat in risen):
            yield from self._made(metric.stat)

    def _made(self, stat: str) -> Iterator[Restatement]:
        def amount(change: Change) -> float:
            return change.wrong.get(stat, 0)

        def allowed(pair: Pair) -> float:
            if is_new:
                return _TRICKLE
            return min(self._allowed(pair), _SURELY_WIPED) if self._habit.watched(pair) else _WIPED

        is_new = self._rate(self._sides(self._left)[0], stat) < NEVER
        for span in self._standing_out(amount, allowed):
            before, after = (self._rate(buckets, stat) for buckets in self._sides(span))
            # Rows that come to be like the older ones have matured, as a balance does that is paid off.
            if not after - (after - before) / 4 <= self._rate(self._neighbours(span), stat):
                yield self._restatement(self._with_the_young(span, amount), stat, amount)

    def _resized(self) -> Iterator[Restatement]:
        """A clear change of size is news in any column, even one that never settles."""
        if not (size := self._column.size):
            return
        least = _CLEAR if size is catalogue.MEAN else _OFF
        ratios = {index: self._ratio([index], size) for index in self._left}
        for way in (1, -1):
            moved = {index: way * ratio >= least and index in self._column.changes for index, ratio in ratios.items()}
            for run in dense_spans({index: is_moved - 0.5 for index, is_moved in moved.items()}, {}, 0, 0.5):
                span = [index for index in self._left if index in run and moved[index]]
                is_maturing = (
                    self._name in self._history.settling.maturing and self._pairs[span[0]].age < self._young_days
                )
                is_alike = not is_maturing and self._are_alike([ratios[index] for index in span])
                is_clear = is_alike or self._is_gross(span, size)
                if is_clear and not self._is_towards_its_neighbours(span):
                    yield self._restatement(self._with_the_young(span, _weight), size.stat, _edited)

    def _edited(self) -> Iterator[Restatement]:
        assert self._history.spec
        size, due = self._column.size, anniversaries(self._column, self._history.spec.timeline)
        self._left = [index for index in self._left if index not in due]
        for span in self._standing_out(_weight, self._allowed):
            watched = median(self._habit.watched(self._pairs[index]) for index in span)
            is_young = span[-1] == self._settled[-1] or self._pairs[span[-1]].age < self._young_days
            is_early = is_young and not self._is_snapshot and watched < _A_WEEK
            if (is_young and not watched) or (is_early and self._share(span, _weight) < _YOUNG_SHARE):
                continue
            # A few edits upstream reach many rows of a table of totals, and hardly move them.
            moved, least = abs(self._ratio(span, size)) if size else 0, _EDITED * bool(self._habit.edits)
            if size is catalogue.MEAN and moved < (least if watched else _UNWATCHED):
                continue
            if self._is_towards_its_neighbours(span):
                continue
            span = self._with_the_young(span, _weight)
            if size and moved >= (_QUOTED if size is catalogue.MEAN else _OFF):
                yield self._restatement(span, size.stat, _edited)
            elif move := self._chief_move(span):
                yield self._moved(span, *move)
            else:
                yield self._restatement(span, CHECKSUM, _edited)

    def _allowed(self, pair: Pair) -> float:
        watched = self._habit.watched(pair)
        return self._habit.usual(pair) + (
            _TRICKLE if watched >= _A_WEEK else _EARLY_TRICKLE if watched else _UNKNOWN_TRICKLE
        )

    def _amount(self, index: int, amount: Callable[[Change], float]) -> float:
        return amount(change) if (change := self._column.changes.get(index)) else 0

    def _share(self, span: Span, amount: Callable[[Change], float]) -> float:
        return sum(self._amount(index, amount) for index in span) / self._column.rows(span)

    def _dense(self, amount: Callable[[Change], float], allowed: Callable[[Pair], float]) -> list[Span]:
        """The runs of periods in which more rows changed than is allowed, without those in which fewer did."""
        pairs = {index: self._pairs[index] for index in self._left}
        excess = {index: self._amount(index, amount) - allowed(pair) * pair.rows for index, pair in pairs.items()}
        fewest = min(_FEWEST_ROWS, max(self._column.rows(pairs), _FEWEST_ROWS) / 2)
        if pairs and not self._is_snapshot:  # among many periods, one will have several times the usual edits
            fewest += 3 * median(
                min(self._habit.usual(pair), allowed(pair), _WIPED) * pair.rows for pair in pairs.values()
            )
        return [[i for i in pairs if i in run and excess[i] > 0] for run in dense_spans(excess, {}, 0, fewest)]

    def _standing_out(self, amount: Callable[[Change], float], allowed: Callable[[Pair], float]) -> Iterator[Span]:
        """Those of them that are not just the densest part of a trickle at every age."""
        spans = self._dense(amount, allowed)
        others = {
            i: pair for i in self._left if not any(s[0] <= i <= s[-1] for s in spans) and (pair := self._pairs[i])
        }
        unusual = sum(
            max(self._amount(i, amount) - self._habit.usual(pair) * pair.rows, 0) for i, pair in others.items()
        )
        trickle = unusual / self._column.rows(others) if others else 0
        for span in spans:
            least = _THROUGHOUT if len(others) < (1 - _NEARLY_ALL) * len(self._left) else _CONTRAST * trickle
            if self._share(span, amount) >= min(least, _NEARLY_ALL):
                yield span

    def _with_the_young(self, span: Span, amount: Callable[[Change], float]) -> Span:
        """With the periods that were too young to tell, if it reaches them, and the spared ones within it."""
        last = max(self._pairs) if span[-1] >= self._left[-1] else span[-1]
        unsearched = self._pairs.keys() - self._left
        return sorted({*span, *(i for i in unsearched if span[0] < i <= last and self._amount(i, amount))})

    def _are_alike(self, ratios: Sequence[float]) -> bool:
        if len(ratios) < min(_ALIKE_PERIODS, max(_NEARLY_ALL * len(self._settled), 3)):
            return False
        low, middle, high = quantiles(ratios)
        return high - low <= _ALIKE * abs(middle)

    def _is_gross(self, span: Span, size: Metric) -> bool:
        """And not by one wild value."""
        before, after = (self._level(buckets, size.stat) for buckets in self._sides(span))
        is_broad = self._column.rows(span) >= _GROSS_ROWS and self._share(span, _weight) >= _SURELY_WIPED
        return is_broad and is_gross(self._name, after, before)

    def _is_towards_its_neighbours(self, span: Span) -> bool:
        """Periods that were unlike the ones before them, and are now more like them, have matured or been repaired."""
        (before, after), others = self._sides(span), self._neighbours(span)
        if others and catalogue.SHARE in self._column.metrics:
            was, now, usual = (self._values(buckets) for buckets in (before, after, others))
            return 0 < _distance(was, now) / 2 <= _distance(was, usual) - _distance(now, usual)
        if not others or not (size := self._column.size):
            return False
        first, last, level = (self._level(buckets, size.stat) for buckets in (before, after, others))
        return abs(first - level) >= _OFF * abs(level) and abs(last - level) < abs(first - level)

    def _neighbours(self, span: Span) -> list[Bucket]:
        """The healthy periods before it, or for want of any, those after."""
        filled = [] if self._is_snapshot else [index for index in self._buckets.filled if index not in self._odd]
        older, younger = [i for i in filled if i < span[0]], [i for i in filled if span[-1] < i <= self._settled[-1]]
        return list(self._buckets.read(older[-_NEIGHBOURS:] or younger[:_NEIGHBOURS]).values())

    def _chief_move(self, span: Span) -> tuple[str, str] | None:
        """The value that most of the edited rows had, and the one that they have now."""
        moves = Counter[str]()
        for change in filter(None, map(self._column.changes.get, span)):
            moves.update(change.moves)
        least = _NEARLY_ALL * sum(self._amount(index, _edited) for index in span)
        old, new = (pick(moves, key=moves.__getitem__, default="") for pick in (min, max))
        return (old, new) if 0 < least <= min(-moves[old], moves[new]) else None

    def _moved(self, span: Span, old: str, new: str) -> Restatement:
        counts = (
            (i, *(each.values.get(self._name, {}).get(new, 0) for each in sides))
            for i in span
            for sides in [(self._pairs[i].before, self._pairs[i].after)]
        )
        periods = [RestatedPeriod(i, self._pairs[i].rows, now - was, was, now) for i, was, now in counts if now > was]
        return replace(self._over(periods, catalogue.SHARE.stat), values=(old, new))

    def _restatement(self, span: Span, stat: str, amount: Callable[[Change], float]) -> Restatement:
        def period(index: int, pair: Pair) -> RestatedPeriod:
            figures = (each.figure(self._name, stat) for each in (pair.before, pair.after))
            return RestatedPeriod(index, pair.rows, self._amount(index, amount), *figures)

        return self._over([period(index, self._pairs[index]) for index in span], stat)

    def _over(self, periods: Sequence[RestatedPeriod], stat: str) -> Restatement:
        first, last = periods[0].bucket, periods[-1].bucket
        covered = sum(first <= index <= last for index in self._pairs) / max(len(self._history.buckets.live), 1)
        is_throughout = not self._is_snapshot and covered >= _NEARLY_ALL and last >= self._settled[-1]
        pairs = [pair for each in periods if (pair := self._pairs[each.bucket]).is_settled]
        were_still = [self._habit.watched(each) >= _A_WEEK and self._habit.usual(each) < _TRICKLE for each in pairs]
        found = Restatement(self._name, stat, self._history.last_scan, self._clock, self._clock, tuple(periods))
        return replace(found, is_throughout=is_throughout, had_settled=2 * sum(were_still) > len(were_still))

    def _sides(self, span: Collection[int]) -> tuple[list[Bucket], list[Bucket]]:
        return [self._pairs[index].before for index in span], [self._pairs[index].after for index in span]

    def _values(self, buckets: Collection[Bucket]) -> Counter[str]:
        counts = Counter[str]()
        for bucket in buckets:
            counts.update(bucket.values.get(self._name, {}))
        return counts

    def _rate(self, buckets: Collection[Bucket], stat: str) -> float:
        known = [(count, each.rows) for each in buckets if not isnan(count := each.figure(self._name, stat))]
        return sum(count for count, _ in known) / sum(rows for _, rows in known) if known else nan

    def _level(self, buckets: Collection[Bucket], stat: str) -> float:
        known = [(level, each.rows) for each in buckets if not isnan(level := each.figure(self._name, stat))]
        return sum(level * rows for level, rows in known) / sum(rows for _, rows in known) if known else nan

    def _ratio(self, span: Span, size: Metric) -> float:
        """Its logarithm, or 0 where a ratio means nothing."""
        before, after = (self._level(buckets, size.stat) for buckets in self._sides(span))
        return log(after / before) if before * after > 0 else 0


def _weight(change: Change) -> float:
    return change.weight


def _edited(change: Change) -> float:
    return change.edited


def _distance(one: Counter[str], other: Counter[str]) -> float:
    """The share of rows that would have to change value, to turn one mix into the other."""
    sizes = one.total() or 1, other.total() or 1
    return sum(abs(one[value] / sizes[0] - other[value] / sizes[1]) for value in {*one, *other}) / 2
