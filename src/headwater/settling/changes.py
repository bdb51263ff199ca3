"""What has changed in each column of a bucket between two measurements, beyond the rows that came or went."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose, isnan, nan
from statistics import median

from headwater.measure import checksums, updates
from headwater.metrics import catalogue, matching
from headwater.metrics.metric import Metric
from headwater.model.buckets import Bucket
from headwater.model.spec import Field, TableSpec
from headwater.model.timeline import DAY

_MEAN, _DEVIATION = catalogue.MEAN.stat, catalogue.MEAN.deviation or ""
_LATE_DAYS = 3  # until a bucket is this old, its rows are still arriving and being put right
_DOUBT = 4  # times the rows that came, went or were filled: the most that they add to a checksum's estimate
_REKEYED = 0.2  # of the rows: where so many have changed in every column, they have only been numbered anew
_VARIED = 0.5  # a column with one value in more of its rows than this shows little of that
_CENTRED = 0.25  # standard deviations: a total nearer to zero than this is no measure of size


@dataclass(frozen=True)
class Pair:
    """Two measurements of one bucket, or of a table that is watched as a whole."""

    before: Bucket
    after: Bucket
    age: float  # days from the bucket's end to the first of them; infinite for a whole table

    @property
    def rows(self) -> int:
        return self.after.rows

    @property
    def added(self) -> int:
        return self.after.rows - self.before.rows

    @property
    def days(self) -> float:
        return (self.after.measured_at - self.before.measured_at).total_seconds() / DAY

    @property
    def is_settled(self) -> bool:
        return self.age >= _LATE_DAYS

    def step(self, column: str, stat: str) -> float:
        """0 where either lacks the figure."""
        step = self.after.figure(column, stat) - self.before.figure(column, stat)
        return 0 if isnan(step) else step


@dataclass(frozen=True)
class Change:
    """Each figure is a number of rows."""

    edited: float  # from one value to another: an estimate, or the least that can have been
    weight: float  # the same, or the share by which the total moved where that is more
    filled: float  # that were null, zero or wrong in some other way, and are not now
    wrong: Mapping[str, float]  # that have become so, by statistic
    moves: Mapping[str, int]  # the rows that each value of a category has gained or lost


@dataclass(frozen=True)
class ColumnChanges:
    field: Field
    metrics: Sequence[Metric]
    pairs: Mapping[int, Pair]  # every bucket that was compared, oldest first
    changes: Mapping[int, Change]  # of those in which this column differs

    @property
    def name(self) -> str:
        return self.field.name

    def rows(self, indexes: Iterable[int]) -> int:
        return sum(self.pairs[index].rows for index in indexes)

    @cached_property
    def size(self) -> Metric | None:
        """What best says how large its values are."""
        sizes = (each for each in self.metrics if each.is_typical_size)
        if catalogue.MEAN not in self.metrics:
            return next(sizes, None)
        figures = (
            [pair.before.figure(self.name, stat) for stat in (_MEAN, _DEVIATION)] for pair in self.pairs.values()
        )
        is_centred = [abs(mean) < _CENTRED * deviation for mean, deviation in figures]
        return next(sizes) if 2 * sum(is_centred) > len(is_centred) else catalogue.MEAN


def by_column(pairs: Mapping[int, Pair], spec: TableSpec, fields: Sequence[Field]) -> Iterator[ColumnChanges]:
    """For those of these fields that differ anywhere."""
    differing = {index: pair for index, pair in pairs.items() if updates.differ(pair.before, pair.after)}
    estimates = {index: _estimates(pair, spec, fields) for index, pair in differing.items()}
    key = checksums.anchor(spec)
    for field in fields:
        metrics, changes = matching.metrics_of(spec, field), {}
        for index, pair in differing.items():
            replaced = max(abs(pair.added), estimates[index].get(key.name, 0) if key and key != field else 0)
            if change := _change(
                pair, field.name, metrics, estimates[index].get(field.name, nan), replaced, bool(spec.keys)
            ):
                changes[index] = change
        if changes:
            yield ColumnChanges(field, metrics, pairs, changes)


def _estimates(pair: Pair, spec: TableSpec, fields: Sequence[Field]) -> dict[str, float]:
    """By column, the rows that its checksum says have changed, where it can."""
    every = {field.name: checksums.changed_rows(pair.before, pair.after, spec, field.name) for field in fields}
    known = {name: rows for name, rows in every.items() if not isnan(rows)}
    keys, after = {field.name for field in spec.keys}, pair.after
    varied = [
        rows
        for name, rows in known.items()
        if name not in keys and after.figure(name, catalogue.COMMONEST.stat) <= _VARIED * after.figure(name, "sampled")
    ]
    is_rekeyed = keys and len(varied) > 1 and min(varied) > 0 and median(varied) >= _REKEYED * pair.rows
    return {} if is_rekeyed else known


def _change(
    pair: Pair, name: str, metrics: Sequence[Metric], estimate: float, replaced: float, has_key: bool
) -> Change | None:
    steps = {metric.stat: pair.step(name, metric.stat) for metric in metrics if metric.invariant}
    wrong = {stat: rise for stat, step in steps.items() if (rise := step - max(pair.added, 0)) > 0}
    filled = max(0, *(min(pair.added, 0) - step for step in steps.values()))
    moves, churn = _moves(pair, name), replaced + filled
    moved: float = min(sum(n for n in moves.values() if n > 0), -sum(n for n in moves.values() if n < 0))
    moved -= replaced - abs(pair.added)
    # With no key, rows that share a value move a checksum in step, and so by far more than their number.
    is_told = not isnan(estimate) and (has_key or not (churn or moves))
    is_counted = moved > 0 and not (is_told and estimate > _DOUBT * moved)
    edited = moved if is_counted else max(estimate - _DOUBT * churn, 0) if is_told else 0
    before, after = (each.figure(name, _MEAN) for each in (pair.before, pair.after))
    if is_told and not churn and not isnan(before + after) and not isclose(before, after, rel_tol=1e-6, abs_tol=1e-9):
        edited = max(edited, 1)
    weight = min(max(edited, pair.rows * _unexplained(pair, name, churn + max(wrong.values(), default=0))), pair.rows)
    has_lost = pair.added < 0 and (moves or any(steps.values()))  # deleting bad rows is one way to repair them
    return Change(edited, weight, filled, wrong, moves) if weight or filled or wrong or has_lost else None


def _moves(pair: Pair, name: str) -> dict[str, int]:
    """None are known where only the commonest values were kept."""
    before, after = (each.values.get(name, {}) for each in (pair.before, pair.after))
    if before == after or any(
        sum(b.values.get(name, {}).values()) < b.figure(name, "filled") for b in (pair.before, pair.after)
    ):
        return {}
    return {value: step for value in {**before, **after} if (step := after.get(value, 0) - before.get(value, 0))}


def _unexplained(pair: Pair, name: str, churn: float) -> float:
    """The share by which a total has moved, beyond what those rows and one corrected value can have done."""
    before, after = pair.before, pair.after
    low = min(each.figure(name, catalogue.MINIMUM.stat) for each in (before, after))
    high = max(each.figure(name, catalogue.MAXIMUM.stat) for each in (before, after))
    mean, count = before.figure(name, _MEAN), after.figure(name, "finite")
    moved = abs(pair.step(name, _MEAN)) * count - (churn + 1) * (high - low)
    size = max(abs(mean), _CENTRED * before.figure(name, _DEVIATION)) * count
    return moved / size if moved > 1e-6 * size > 0 else 0
